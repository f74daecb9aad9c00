#include "node/stepped_core.hpp"

#include <algorithm>
#include <utility>

namespace detour {

SteppedCore::SteppedCore(std::vector<Stream> noise, Picoseconds idle, Dispatcher dispatcher,
                         bool listens, SourcePtr own)
    : own_(std::move(own)),
      noise_(std::move(noise)),
      timeline_(noise_),
      dispatcher_(std::move(dispatcher)),
      listens_(listens),
      gap_(timeline_.advance(idle, dispatcher_.now())),
      level_(gap_.level(dispatcher_.now())) {
    advance(0);
    spare_ = 0;
    dispatcher_.clear_figures();
}

void SteppedCore::pass(Picoseconds time) {
    if (time > gap_.until) gap_ = timeline_.advance(gap_, time);
    const Picoseconds free = gap_.level(time) - level_;
    const Picoseconds paid = std::min(debt_, free);
    level_ += free;
    debt_ -= paid;
    spare_ += free - paid;
}

void SteppedCore::advance(Picoseconds time) {
    if (time <= dispatcher_.now()) return;
    while (const auto slice = dispatcher_.next(time)) {
        pass(slice->start);
        debt_ += slice->duration;
        if (slice->ends_piece && slice->enclave < done_at_.size()) {
            done_at_[slice->enclave] = level_ + debt_;
        }
    }
    pass(time);
}

Picoseconds SteppedCore::time_of(Picoseconds level) const {
    return level + timeline_.reach(gap_, level).taken;
}

void SteppedCore::hear(AppEvent event, Picoseconds time) {
    if (!listens_) return;
    advance(time);
    dispatcher_.hear(event);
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

Picoseconds SteppedCore::earliest_end(Picoseconds time, Picoseconds work) {
    const Decision decision = dispatcher_.outlook();
    const Picoseconds promised = decision.enclave ? decision.until - time : dispatcher_.owed();
    return time_of(later(later(level_ + debt_, promised), work));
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
    return left <= 0 ? end(time) : earliest_end(time, left);
}

Served SteppedCore::serve(Picoseconds time) {
    advance(time);
    return {.time = spare_ - std::exchange(begun_, spare_), .back = earliest_end(time, 1) - 1};
}

Picoseconds SteppedCore::poll_free(Picoseconds time) {
    advance(time);
    const Picoseconds free = earliest_end(time, 1) - 1;
    return free == time ? end(time) : free;
}

Picoseconds SteppedCore::finish(Picoseconds start, Picoseconds work) {
    if (work == 0) return start;
    begin(start);
    Picoseconds time = start;
    for (Picoseconds end = poll(time, work); end != time; end = poll(time, work)) time = end;
    return time;
}

Picoseconds SteppedCore::free_until() {
    const Decision decision = dispatcher_.outlook();
    if (listens_ || debt_ + dispatcher_.owed() > 0 || decision.enclave) return dispatcher_.now();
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
