#include "node/stepped_core.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace detour {

SteppedCore::SteppedCore(std::vector<Stream> noise, Picoseconds idle, Dispatcher dispatcher,
                         bool listens, SourcePtr own, std::optional<Picoseconds> fills_waits)
    : handback_(fills_waits.value_or(0)),
      listens_(listens),
      fills_waits_(fills_waits.has_value()),
      dispatcher_(std::move(dispatcher)),
      own_(std::move(own)),
      noise_(std::move(noise)),
      timeline_(noise_) {
    gap_ = timeline_.advance(idle, dispatcher_.now());
    level_ = gap_.level(dispatcher_.now());
    advance(0);
    spare_ = 0;
    dispatcher_.clear_figures();
}

SteppedCore::~SteppedCore() = default;

void SteppedCore::pass(Picoseconds time) {
    if (time > gap_.until) gap_ = timeline_.advance(gap_, time);
    const Picoseconds free = gap_.level(time) - level_;
    const Picoseconds paid = std::min(debt_, free);
    level_ += free;
    debt_ -= paid;
    spare_ += free - paid;
}

void SteppedCore::play(Picoseconds time) {
    dispatcher_.play(time, [this](const Dispatcher::Slice& slice) {
        pass(slice.start);
        debt_ += slice.duration;
        if (slice.ends_piece && slice.enclave < done_at_.size()) {
            done_at_[slice.enclave] = level_ + debt_;
        }
    });
}

void SteppedCore::advance(Picoseconds time) {
    if (time <= dispatcher_.now()) return;
    play(time);
    pass(time);
}

Picoseconds SteppedCore::time_of(Picoseconds level) const {
    return level + timeline_.reach(gap_, level).taken;
}

void SteppedCore::hear(AppEvent event, Picoseconds time) {
    if (!listens_ ||
        (event == AppEvent::leaves_collective && fills_waits_ && time <= unheard_until()))
        return;
    advance(time);
    dispatcher_.hear(event);
    if (event != AppEvent::leaves_collective) waits_ = event == AppEvent::waits;
}

void SteppedCore::begin(Picoseconds start) {
    advance(start);
    begun_ = spare_;
    hear(AppEvent::computes, start);
    if (!listens_) return;
    if (const auto cost = dispatcher_.handback(debt_ > 0 && start > waits_since_)) {
        put_off_ += std::exchange(debt_, *cost);
    }
}

Picoseconds SteppedCore::least_level(Picoseconds work) {
    return later(later(level_ + debt_, dispatcher_.promised()), work);
}

Picoseconds SteppedCore::end(Picoseconds time) {
    hear(AppEvent::waits, time);
    debt_ += std::exchange(put_off_, 0);
    waits_since_ = time;
    return time;
}

Picoseconds SteppedCore::poll(Picoseconds time, Picoseconds work) {
    advance(time);
    const Picoseconds left = work - (spare_ - begun_);
    return left <= 0 ? end(time) : time_of(least_level(left));
}

Served SteppedCore::serve(Picoseconds time) {
    advance(time);
    return {.time = spare_ - std::exchange(begun_, spare_), .back = time_of(least_level(1)) - 1};
}

Picoseconds SteppedCore::poll_free(Picoseconds time) {
    advance(time);
    const Picoseconds free = time_of(least_level(1)) - 1;
    return free == time ? end(time) : free;
}

/// The core is never idle before the work ends, so only the sum of the slices until then matters.
Picoseconds SteppedCore::finish_in_bulk(Picoseconds work) {
    level_ = later(level_ + std::exchange(debt_, 0), work);
    spare_ += work;
    while (true) {
        const Picoseconds sure = dispatcher_.promised();
        gap_ = timeline_.reach(gap_, later(level_, sure));
        const Picoseconds end = level_ + sure + gap_.taken;
        const Picoseconds slices = dispatcher_.let_through(end);
        level_ = later(level_, slices);
        if (slices == sure) return end;
    }
}

/// Takes a whole wait in one step without the policy, if the scheduler and the queues allow that.
inline bool SteppedCore::fill_wait(Picoseconds start) {
    if (!fills_waits_ || !waits_ || dispatcher_.now() != waits_since_) return false;
    if (start <= waits_since_) return start == waits_since_;
    if (!dispatcher_.run_oldest(start)) return false;
    debt_ += dispatcher_.is_held() ? start - waits_since_ : 0;
    pass(start);
    return true;
}

/// No slice runs during the work, and those that are late wait for its end.
inline Picoseconds SteppedCore::finish_after_wait(Picoseconds start, Picoseconds work) {
    const bool takes_back = start > waits_since_ && (dispatcher_.is_held() || debt_ > 0);
    level_ = later(level_ + (takes_back ? handback_ : 0), work);
    gap_ = timeline_.reach(gap_, level_);
    spare_ += work;
    waits_since_ = level_ + gap_.taken;
    dispatcher_.hold_back(waits_since_);
    return waits_since_;
}

[[gnu::flatten]] Picoseconds SteppedCore::finish(Picoseconds start, Picoseconds work) {
    if (work == 0) return start;
    return fill_wait(start) ? finish_after_wait(start, work) : finish_in_steps(start, work);
}

[[gnu::flatten, gnu::noinline]] Picoseconds SteppedCore::finish_in_steps(Picoseconds start,
                                                                         Picoseconds work) {
    begin(start);
    if (!dispatcher_.keeps_figures()) return finish_in_bulk(work);
    Picoseconds time = start;
    // As `poll` until the end, but the gap in which each step ends is looked up only once.
    while (spare_ - begun_ < work) {
        const Picoseconds level = least_level(work - (spare_ - begun_));
        const Gap gap = timeline_.reach(gap_, level);
        time = level + gap.taken;
        play(time);
        gap_ = gap;
        pass(time);
    }
    return end(time);
}

void SteppedCore::prefetch() const {
    constexpr std::size_t line = 64;
    constexpr std::size_t lines_in_use = 4;
    const auto* bytes = std::as_bytes(std::span(this, 1)).data();
    for (std::size_t i = 0; i < lines_in_use; ++i) prefetch_line(bytes + (i * line));
}

void SteppedCore::prefetch_noise(std::span<SteppedCore* const> cores,
                                 std::span<const Picoseconds> starts, Picoseconds work,
                                 const Cycle& noise) {
    std::array<Picoseconds, Source::most_at_once> untils;
    for (std::size_t i = 0; i < cores.size(); ++i) untils[i] = cores[i]->gap_.until;
    std::array<std::size_t, Source::most_at_once> hit;
    std::size_t hits = 0;
    for (std::size_t i = 0; i < cores.size(); ++i) {
        hit[hits] = i;
        hits += starts[i] + work > untils[i] ? 1 : 0;
    }
    std::array<Picoseconds, Source::most_at_once> times;
    std::array<Picoseconds, Source::most_at_once> levels;
    std::size_t late = 0;
    std::size_t crossing = 0;
    for (const std::size_t i : std::span(hit).first(hits)) {
        const Gap gap = cores[i]->gap_;
        times[late] = starts[i] - cores[i]->noise_.front().shift;
        levels[crossing] = times[late] - gap.taken + work;
        late += starts[i] > gap.until ? 1 : 0;
        crossing += starts[i] <= gap.until ? 1 : 0;
    }
    noise.prefetch(std::span(times).first(late), std::span(levels).first(crossing));
}

[[gnu::flatten]] void SteppedCore::finish_all(std::span<SteppedCore* const> cores,
                                              std::span<Picoseconds> times,
                                              std::span<Picoseconds> free_until, Picoseconds work,
                                              const Cycle* noise) {
    constexpr std::size_t ahead = 4;
    if (noise != nullptr) prefetch_noise(cores, times, work, *noise);
    for (std::size_t i = 0; i < cores.size(); ++i) {
        if (i + (2 * ahead) < cores.size()) cores[i + (2 * ahead)]->prefetch();
        if (i + ahead < cores.size()) cores[i + ahead]->dispatcher_.prefetch();
        times[i] = cores[i]->finish(times[i], work);
        free_until[i] = cores[i]->free_until();
    }
}

/// Up to this moment a policy that listens need not hear the application, as it has nothing to run.
Picoseconds SteppedCore::unheard_until() const {
    // The figures' sums of time are exact up to here, so it does not matter how they are cut.
    constexpr Picoseconds exact_in_a_double = Picoseconds{1} << 53;
    const Picoseconds now = dispatcher_.now();
    if (!fills_waits_ || !waits_ || debt_ > 0) return now;
    const Picoseconds release = dispatcher_.empty_until();
    return release <= exact_in_a_double ? std::clamp(gap_.until, now, release) : now;
}

Picoseconds SteppedCore::free_until() {
    if (listens_) return unheard_until();
    const Decision decision = dispatcher_.outlook();
    if (debt_ + dispatcher_.owed() > 0 || decision.enclave) return dispatcher_.now();
    return std::min({gap_.until, decision.until, time_limit});
}

Picoseconds SteppedCore::stolen(Picoseconds time) {
    advance(time);
    return dispatcher_.now() - spare_;
}

void SteppedCore::release(std::size_t enclave, Picoseconds time, Picoseconds work) {
    advance(time);
    if (done_at_.size() <= enclave) done_at_.resize(enclave + 1);
    done_at_[enclave] = level_;
    dispatcher_.release(enclave, work);
}

Picoseconds SteppedCore::poll_enclave(std::size_t enclave, Picoseconds time) {
    advance(time);
    const Picoseconds left = dispatcher_.backlog(enclave);
    if (left == 0) return done_at_[enclave] <= level_ ? time : time_of(done_at_[enclave]);
    // Only the application can end a refusal early, and only if the policy listens.
    const Decision decision = dispatcher_.outlook();
    const bool refused = decision.enclave != enclave && !listens_;
    return within_limit(later(refused ? decision.until : time, left));
}

}  // namespace detour
