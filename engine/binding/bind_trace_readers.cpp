#include <nanobind/stl/set.h>
#include <nanobind/stl/unique_ptr.h>

#include "engine/binding/binding.hpp"
#include "motifs/mpi/reading/liballprof.hpp"
#include "motifs/mpi/reading/table.hpp"

namespace nanobind::detail {

template <>
struct type_caster<detour::Wide> {
    NB_TYPE_CASTER(detour::Wide, const_name("int"))

    bool from_python(handle source, std::uint8_t flags, cleanup_list* cleanup) noexcept {
        make_caster<std::int64_t> narrow;
        if (narrow.from_python(source, flags, cleanup)) {
            value = narrow.value;
            return true;
        }
        try {
            const auto high = cast<std::int64_t>(source >> int_(64));
            value = (Value{high} << 64) + PyLong_AsUnsignedLongLongMask(source.ptr());
            return true;
        } catch (const std::exception&) {
            return false;
        }
    }

    static handle from_cpp(Value number, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
        return PyLong_FromString(detour::reading::written(number).c_str(), nullptr, 10);
    }
};

}  // namespace nanobind::detail

namespace detour::binding {
namespace {

using namespace nb::literals;
using reading::CallNames;
using reading::Communicator;
using reading::RankBuilder;
using reading::Row;
using reading::TextReader;
using reading::TraceBuilder;

constexpr auto internal = nb::rv_policy::reference_internal;

void bind_trace_builder(nb::module_& module) {
    nb::class_<Communicator>(module, "Communicator")
        .def_ro("index", &Communicator::index)
        .def_prop_ro("size", &Communicator::size)
        .def("members", [](const Communicator& self) { return self.members; })
        .def("member", &Communicator::member);
    nb::class_<TraceBuilder>(module, "TraceBuilder")
        .def(nb::init<std::int32_t>())
        .def_prop_ro("world", &TraceBuilder::world)
        .def("communicator", &TraceBuilder::communicator, internal)
        .def("cartesian", &TraceBuilder::cartesian)
        .def("count", &TraceBuilder::count, nb::arg(), "calls"_a = 1)
        .def("count_unmodelled", &TraceBuilder::count_unmodelled, nb::arg(), "calls"_a = 1)
        .def("communicators",
             [](const TraceBuilder& self) {
                 nb::list all;
                 for (const Communicator& each : self.communicators) all.append(each.members);
                 return all;
             })
        .def_ro("cartesians", &TraceBuilder::cartesians)
        .def_ro("of_nodes", &TraceBuilder::of_nodes)
        .def_ro("counts", &TraceBuilder::counts)
        .def_ro("unmodelled", &TraceBuilder::unmodelled)
        .def_ro("unsized", &TraceBuilder::unsized);
}

void bind_rank_builder(nb::module_& module) {
    nb::class_<RankBuilder>(module, "RankBuilder")
        .def(nb::init<TraceBuilder&, std::int32_t>(), nb::keep_alive<1, 2>())
        .def_prop_ro(
            "trace", [](const RankBuilder& self) { return &self.trace; }, nb::rv_policy::reference)
        .def_ro("rank", &RankBuilder::rank)
        .def_rw("line", &RankBuilder::line)
        .def_ro("finished", &RankBuilder::finished)
        .def_ro("wall_time", &RankBuilder::wall_time)
        .def("enter", &RankBuilder::enter)
        .def("send",
             [](RankBuilder& self, const Communicator& on, Wide peer, Wide tag, Wide size,
                int mode) {
                 return self.send(on, peer, tag, size, static_cast<reading::Mode>(mode));
             })
        .def("receive", &RankBuilder::receive)
        .def("probe", &RankBuilder::probe, "on"_a.none(), "peer"_a = reading::wildcard,
             "tag"_a = reading::wildcard)
        .def("poll", &RankBuilder::poll)
        .def("take_matched", &RankBuilder::take_matched)
        .def("collective",
             [](RankBuilder& self, int kind, const Communicator& on, Wide root, Wide size) {
                 return self.collective(static_cast<reading::Kind>(kind), on, root, size, false);
             })
        .def("reserve", &RankBuilder::reserve)
        .def("move_last", &RankBuilder::move_last)
        .def("resize", &RankBuilder::resize)
        .def("drop", &RankBuilder::drop)
        .def("wait", [](RankBuilder& self, const std::vector<Row>& rows) { self.wait(rows); })
        .def("doubt", [](RankBuilder& self, Row row, std::int64_t plain,
                         std::int64_t in_place) { self.doubts.push_back({row, plain, in_place}); })
        .def("finalize", &RankBuilder::finalize);
    module.def("table_of", [](const std::vector<RankBuilder*>& ranks) {
        reading::Table table = interruptibly([&] { return reading::table_of(ranks); });
        return nb::make_tuple(to_array(std::move(table.cells), reading::Table::columns),
                              to_array(std::move(table.starts)),
                              to_array(std::move(table.doubts), 3));
    });
}

reading::CallName call_name(const nb::object& name) {
    const auto flag = [&](const char* field) { return nb::cast<bool>(name.attr(field)); };
    return {.text = nb::cast<std::string>(name.attr("text")),
            .is_init = flag("is_init"),
            .is_local = flag("is_local"),
            .is_poll = flag("is_poll"),
            .mode = static_cast<reading::Mode>(nb::cast<int>(name.attr("mode"))),
            .collective = static_cast<reading::Kind>(nb::cast<int>(name.attr("collective"))),
            .is_rooted = flag("is_rooted"),
            .is_varying = flag("is_varying"),
            .layout = nb::cast<std::string>(name.attr("layout"))};
}

/// The reader keeps all its arguments alive, and the text is not copied.
template <class... Shared>
void bind_reader(nb::module_& module, const char* name,
                 std::unique_ptr<TextReader> (*make)(RankBuilder&, reading::RankText, Shared&...)) {
    module.def(
        name,
        [make](RankBuilder& rank, const nb::bytes& text, std::uint32_t titles, Shared&... shared) {
            return make(rank, {{text.c_str(), text.size()}, titles}, shared...);
        },
        nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>(), nb::keep_alive<0, 4>(),
        nb::keep_alive<0, 3 + sizeof...(Shared)>());
}

void bind_text_readers(nb::module_& module) {
    nb::class_<CallNames>(module, "CallNames")
        .def("__init__", [](CallNames* self, const nb::callable& describe) {
            new (self) CallNames(
                [describe](std::string_view spelling) { return call_name(describe(spelling)); });
        });
    nb::class_<reading::Splits>(module, "Splits")
        .def(nb::init<>())
        .def_ro("arrivals", &reading::Splits::arrivals);
    nb::enum_<TextReader::State>(module, "ReaderState")
        .value("READING", TextReader::State::reading)
        .value("YIELDING", TextReader::State::yielding)
        .value("BLOCKED", TextReader::State::blocked)
        .value("DONE", TextReader::State::done);
    nb::class_<TextReader>(module, "TextReader").def("advance", &TextReader::advance);
    bind_reader(module, "recorded_reader", &reading::recorded_reader);
    bind_reader(module, "liballprof1_reader", &reading::liballprof1_reader);
    bind_reader(module, "liballprof2_reader", &reading::liballprof2_reader);
}

}  // namespace

void bind_trace_readers(nb::module_& module) {
    const nb::exception<reading::Mistake> mistake(module, "Mistake");
    bind_trace_builder(module);
    bind_rank_builder(module);
    bind_text_readers(module);
}

}  // namespace detour::binding
