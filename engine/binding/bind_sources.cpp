#include "engine/binding/binding.hpp"
#include "noise-models/kind.hpp"
#include "noise-models/readers/file.hpp"

namespace detour::binding {
namespace {

using Rows = nb::ndarray<const Picoseconds, nb::shape<-1, 2>, nb::c_contig, nb::device::cpu>;

std::string_view view(const nb::bytes& text) { return {text.c_str(), text.size()}; }

nb::object read_trace(const nb::bytes& text, const std::string& name, std::optional<int> run,
                      const std::string& unit, const std::string& format,
                      std::optional<std::int64_t> cpu, const std::string& process,
                      const std::optional<std::vector<std::string>>& exclude,
                      std::optional<std::int64_t> frequency, const std::string& counts_name,
                      const nb::bytes& counts) {
    const std::string_view content = view(text);
    std::vector<Picoseconds> interrupts;
    const TraceOptions options{.name = name,
                               .run = run,
                               .unit = unit,
                               .format = format,
                               .cpu = cpu,
                               .process = process,
                               .exclude = exclude,
                               .frequency = frequency,
                               .counts_name = counts_name,
                               .counts = view(counts),
                               .interrupts = &interrupts};
    std::vector<Picoseconds> rows;
    watch(nb::none(), [&](Progress&) {
        const std::vector<Detour> detours = parse_trace(content, options);
        rows.reserve(2 * detours.size());
        for (const Detour& detour : detours)
            rows.insert(rows.end(), {detour.start, detour.duration});
    });
    return nb::make_tuple(to_array(std::move(rows), 2), to_array(std::move(interrupts)));
}

nb::bytes rows_as_text(const Rows& rows, Picoseconds unit, char separator) {
    const std::string text = trace_rows({rows.data(), rows.size()}, unit, separator);
    return nb::bytes(text.data(), text.size());
}

SourcePtr source_from(const std::string& kind, const Texts& parameters,
                      std::vector<SourcePtr> sources, const std::optional<Rows>& rows,
                      const std::optional<Numbers>& interrupts) {
    std::vector<Detour> samples(rows ? rows->shape(0) : 0);
    for (std::size_t i = 0; rows && i < samples.size(); ++i)
        samples[i] = {(*rows)(i, 0), (*rows)(i, 1)};
    return make_source(kind, parameters, std::move(sources), samples,
                       interrupts ? std::span(interrupts->data(), interrupts->size())
                                  : std::span<const Picoseconds>());
}

}  // namespace

void bind_sources(nb::module_& module) {
    nb::class_<Source>(module, "Source")
        .def_prop_ro("period", &Source::period)
        .def_prop_ro("share", [](const Source& source) { return source.load().share; })
        .def_prop_ro("rate", [](const Source& source) { return source.load().pieces; })
        .def_prop_ro("repeats", [](const Source& source) { return source.cycle() != nullptr; })
        .def_prop_ro("endless", &Source::endless)
        .def_prop_ro("steady", &Source::steady)
        .def_prop_ro("permanent", &Source::permanent);
    module.def("make_source", &source_from, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
               nb::arg().none());
    module.def("read_trace", &read_trace);
    module.def("trace_format", [](const nb::bytes& text) { return trace_format(view(text)); });
    module.def("trace_rows", &rows_as_text);
}

}  // namespace detour::binding
