#include "storage/io_pattern_profile.hpp"

#include <cmath>

namespace detour {
namespace {

constexpr double profile_rounding = 1e-12;
/// What a search of the tree costs, beside a step to the next stretch.
constexpr std::int64_t steps_of_a_search = 5;

void append(std::vector<IoPiece>& pieces, const IoPiece& piece) {
    if (!pieces.empty() && pieces.back().end == piece.start &&
        pieces.back().bandwidth == piece.bandwidth) {
        pieces.back().end = piece.end;
    } else {
        pieces.push_back(piece);
    }
}

}  // namespace

IoProfile::IoProfile(Seconds period, double bandwidth, double interference)
    : period_(period),
      bandwidth_(bandwidth),
      interference_(interference),
      slack_(period * profile_rounding),
      negligible_(bandwidth * profile_rounding),
      free_{{0, {.free = bandwidth}}} {}

Seconds IoProfile::end_of(const Cursor& cursor) const {
    const auto next = std::next(cursor.stretch);
    return next == free_.end() ? period_ : next->first;
}

IoProfile::Cursor IoProfile::seek(Seconds time) {
    steps_ += steps_of_a_search;
    const Seconds at = time < period_ ? time : std::fmod(time, period_);
    Cursor cursor{.lap = time - at, .at = at, .stretch = std::prev(free_.upper_bound(at))};
    while (end_of(cursor) - at <= slack_ && cursor.lap == time - at) advance(cursor);
    // A sliver that rounding left free would count as a moment to start at.
    if (cursor.at - cursor.stretch->first <= slack_) cursor.at = cursor.stretch->first;
    return cursor;
}

void IoProfile::advance(Cursor& cursor) {
    ++steps_;
    if (++cursor.stretch == free_.end()) {
        cursor.stretch = free_.begin();
        cursor.lap += period_;
    }
    cursor.at = cursor.stretch->first;
}

void IoProfile::advance_over_full(Cursor& cursor) {
    if (cursor.at < first_free_) {
        steps_ += steps_of_a_search;
        cursor.stretch = std::prev(free_.lower_bound(first_free_));
    }
    advance(cursor);
}

std::optional<Seconds> IoProfile::end_within(const Cursor& cursor, Seconds length) const {
    const Seconds end = cursor.at + length;
    const Seconds limit = end_of(cursor);
    if (end > limit + slack_) return std::nullopt;
    return end < limit - slack_ ? end : limit;
}

bool IoProfile::fit_greedily(const IoNeed& need, IoFit& fit) {
    Cursor cursor = seek(need.earliest);
    fit.pieces.clear();
    if (need.volume == 0) {
        fit.start = fit.end = cursor.time();
        fit.pieces.push_back({.start = cursor.at, .end = cursor.at, .bandwidth = 0});
        return fit.end <= need.deadline + slack_;
    }
    for (double left = need.volume; cursor.time() <= need.deadline + slack_;
         advance_over_full(cursor)) {
        const double bandwidth = std::min(need.cap, cursor.free());
        if (bandwidth == 0) continue;
        if (fit.pieces.empty()) fit.start = cursor.time();
        const auto done = end_within(cursor, left / bandwidth);
        const Seconds end = done.value_or(end_of(cursor));
        append(fit.pieces, {.start = cursor.at, .end = end, .bandwidth = bandwidth});
        if (done) {
            fit.end = cursor.lap + end;
            return fit.end <= need.deadline + slack_;
        }
        left -= (end - cursor.at) * bandwidth;
    }
    return false;
}

bool IoProfile::fit_steadily(const IoNeed& need, IoFit& fit) {
    if (need.volume == 0) return fit_greedily(need, fit);
    const Cursor first = seek(need.earliest);
    fit.start = first.time();
    double bandwidth = need.cap;
    for (Cursor cursor = first;; advance(cursor)) {
        bandwidth = std::min(bandwidth, cursor.free());
        if (bandwidth == 0) return false;
        const Seconds length = need.volume / bandwidth;
        if (fit.start + length > need.deadline + slack_) return false;
        const auto end = end_within(cursor, length - (cursor.time() - fit.start));
        if (!end) continue;
        fit.end = cursor.lap + *end;
        if (cursor.lap == first.lap) {
            fit.pieces = {{.start = first.at, .end = *end, .bandwidth = bandwidth}};
        } else {
            fit.pieces = {{.start = first.at, .end = period_, .bandwidth = bandwidth},
                          {.start = 0, .end = std::min(*end, first.at), .bandwidth = bandwidth}};
        }
        return true;
    }
}

IoProfile::Stretches::iterator IoProfile::split(Seconds at) {
    if (at >= period_) return free_.end();
    steps_ += steps_of_a_search;
    const auto next = free_.upper_bound(at);
    return free_.try_emplace(next, at, std::prev(next)->second);
}

void IoProfile::take(const IoPiece& piece) {
    if (piece.end <= piece.start) return;
    const auto last = split(piece.end);
    for (auto stretch = split(piece.start); stretch != last; ++stretch, ++steps_) {
        auto& [free, jobs] = stretch->second;
        ++jobs;
        const double lost = shared_among(bandwidth_, interference_, jobs) -
                            shared_among(bandwidth_, interference_, jobs + 1);
        const double left = free - piece.bandwidth - lost;
        free = left > negligible_ ? left : 0;
    }
    if (piece.start > first_free_) return;
    auto open = free_.lower_bound(first_free_);
    for (; open != free_.end() && open->second.free == 0; ++steps_) ++open;
    first_free_ = open == free_.end() ? period_ : open->first;
}

std::optional<Seconds> IoProfile::next_rise(Seconds after, Seconds limit) {
    for (Cursor cursor = seek(after);;) {
        const double before = cursor.free();
        advance_over_full(cursor);
        if (cursor.time() >= limit) return std::nullopt;
        if (cursor.free() > before) return cursor.time();
    }
}

Seconds IoProfile::next_change(Seconds after) {
    Cursor cursor = seek(after);
    advance(cursor);
    return cursor.time();
}

}  // namespace detour
