#include "motifs/mpi/reading/builder.hpp"

#include <limits>
#include <numeric>

namespace detour::reading {
namespace {

bool is_in_range(Wide number) { return number >= 0 && number < Wide{1} << 62; }

std::string as_tuple(const std::vector<Wide>& numbers) {
    std::string text;
    for (const Wide number : numbers) text += (text.empty() ? "" : ", ") + written(number);
    return "(" + text + (numbers.size() == 1 ? ",)" : ")");
}

}  // namespace

std::int32_t Communicator::check(Wide place) const {
    if (place < 0 || place >= size()) {
        throw Mistake("it names rank " + written(place) + " of a communicator of " +
                      written(size()) + ". Check that all the files come from one run.");
    }
    return static_cast<std::int32_t>(place);
}

TraceBuilder::TraceBuilder(std::int32_t ranks) {
    std::vector<std::int32_t> all(static_cast<std::size_t>(ranks));
    std::iota(all.begin(), all.end(), 0);
    communicators.push_back({0, std::move(all)});
}

const Communicator& TraceBuilder::communicator(const std::vector<std::int32_t>& members,
                                               const std::string& key) {
    const Communicator*& known = by_key_[{key, members}];
    if (known == nullptr) {
        communicators.push_back({static_cast<std::int32_t>(communicators.size()), members});
        known = &communicators.back();
    }
    return *known;
}

const Communicator& TraceBuilder::beside(const Communicator& on, const std::string& purpose) {
    const Communicator& other = communicator(on.members, purpose + " on " + written(on.index));
    if (of_nodes.contains(on.index)) of_nodes.insert(other.index);
    return other;
}

void TraceBuilder::cartesian(const Communicator& on, const std::vector<Wide>& sides,
                             const std::vector<Wide>& periodic) {
    Wide left = on.size();
    for (const Wide side : sides) left = side > 0 && left % side == 0 ? left / side : 0;
    if (left != 1 || sides.size() != periodic.size()) {
        throw Mistake("a grid with the sides " + as_tuple(sides) + " does not fit its " +
                      written(on.size()) + " ranks. Record the trace again.");
    }
    const Cartesian grid{sides, {periodic.begin(), periodic.end()}};
    if (!sides.empty() && cartesians.try_emplace(on.index, grid).first->second != grid) {
        throw Mistake(
            "another rank gives this communicator another grid. "
            "Check that all the files come from one run.");
    }
}

void TraceBuilder::add(Counts& to, std::string_view name, Wide calls) {
    auto found = to.find(name);
    if (found == to.end()) found = to.emplace(name, 0).first;
    found->second = sum(found->second, calls);
}

void RankBuilder::enter(std::string_view name, Wide start, Wide end, Wide thread) {
    if (start < 0 || start > end || !is_in_range(end)) {
        throw Mistake("the times of " + std::string(name) +
                      " run backwards or span over 50 days. Record the trace again with a steady "
                      "clock.");
    }
    if (!is_in_range(thread)) damaged();
    visit_ = {.start = static_cast<Picoseconds>(start),
              .end = static_cast<Picoseconds>(end),
              .thread = threads_.try_emplace(thread, threads_.size()).first->second};
    trace.count(name);
}

void RankBuilder::after_polling(Wide time) {
    if (time < 0 || time > visit_.start) damaged();
    visit_.polled = static_cast<Picoseconds>(time);
}

Row RankBuilder::add(Cell cell) {
    const std::size_t row = cells.rows.size();
    if (row > std::numeric_limits<Row>::max() / 2)
        throw Mistake("the rank has too many calls. Record a shorter run.");
    visit_.line = line;
    if (cells.visits.empty() || cells.visits.back() != visit_) cells.visits.push_back(visit_);
    cell.visit = static_cast<std::uint32_t>(cells.visits.size() - 1);
    cells.rows.push_back(cell);
    return static_cast<Row>(row);
}

Row RankBuilder::add(Cell cell, Wide tag, Wide size) {
    if (!is_in_range(size) || tag < wildcard || tag > std::numeric_limits<std::int32_t>::max()) {
        throw Mistake("size " + written(size) + " or tag " + written(tag) +
                      " is out of range. Record the trace again.");
    }
    cell.tag = static_cast<std::int32_t>(tag);
    cell.size = static_cast<std::int64_t>(size);
    return add(cell);
}

Row RankBuilder::send(const Communicator& on, Wide peer, Wide tag, Wide size, Mode mode) {
    if (tag < 0) throw Mistake("a send has the tag " + written(tag) + ". Record the trace again.");
    return add(
        {.peer = on.member(peer), .communicator = on.index, .kind = Kind::isend, .mode = mode}, tag,
        size);
}

Row RankBuilder::receive(const Communicator& on, Wide peer, Wide tag, Wide size) {
    const std::int32_t source = peer == wildcard ? wildcard : on.member(peer);
    return add({.peer = source, .communicator = on.index, .kind = Kind::irecv}, tag, size);
}

void RankBuilder::probe(const Communicator* on, Wide peer, Wide tag) {
    constexpr Cell open{
        .peer = wildcard, .tag = wildcard, .communicator = wildcard, .kind = Kind::irecv};
    const Row row = on != nullptr ? receive(*on, peer, tag, 0) : add(open);
    cast(row, Role::probe);
    wait(row);
}

Row RankBuilder::collective(Kind kind, const Communicator& on, Wide root, Wide size,
                            bool is_varying) {
    const Row row = add({.peer = on.check(root), .communicator = on.index, .kind = kind}, 0, size);
    if (is_varying) varying.push_back(row);
    return row;
}

void RankBuilder::move_last(Row row) {
    Cell& earlier = cells.rows.at(row);
    Cell described = cells.rows.back();
    described.visit = earlier.visit;
    described.mode = earlier.mode;
    described.role = Role::kept;
    earlier = described;
    cells.rows.pop_back();
}

void RankBuilder::resize(Row row, Wide size) {
    if (!is_in_range(size))
        throw Mistake("size " + written(size) + " is out of range. Record the trace again.");
    cells.rows.at(row).size = static_cast<std::int64_t>(size);
}

std::span<const Row> RankBuilder::wait(std::span<const Row> requests) {
    waits_.resize(requests.size());
    for (const bool receives : {true, false}) {
        for (std::size_t i = 0; i < requests.size(); ++i) {
            if (is_receive(requests[i]) == receives)
                waits_[i] = add({.request = requests[i], .kind = Kind::wait});
        }
    }
    return waits_;
}

void RankBuilder::finalize(Wide start) {
    enter("MPI_Finalize", start, start);
    add({});
    wall_time = static_cast<double>(start) / 1e12;
    finished = true;
}

}  // namespace detour::reading
