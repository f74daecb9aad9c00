#include "sst-components/shards/relayed_post.hpp"

#include <utility>

namespace detour::sst {
namespace {

/// SST copies an event three times on its way, so a part should stay in the cache. Each part costs
/// an event on every link, so they are larger among more shards.
std::size_t words_in_a_part(int shards) {
    return std::size_t{32'768} * static_cast<std::size_t>(std::clamp(shards - 1, 1, 512));
}

}  // namespace

RelayedPost::RelayedPost(Cut cut, int here, std::function<void(Post&, Progress&)> engine)
    : Post(cut, here, words_in_a_part(cut.shards())),
      outgoing_(static_cast<std::size_t>(shards())),
      incoming_(outgoing_.size()),
      thread_([this, engine = std::move(engine)] {
          watched_by = &progress_;
          try {
              wait_for_turn();
              engine(*this, progress_);
          } catch (...) {
              failure_ = std::current_exception();
          }
          hand_over(Turn::ended);
      }) {}

// After a signal, SST ends the simulation while the engine still waits.
RelayedPost::~RelayedPost() {
    progress_.stop = true;
    hand_over(Turn::engine);
}

void RelayedPost::hand_over(Turn turn) {
    {
        const std::scoped_lock lock(mutex_);
        turn_ = turn;
    }
    changed_.notify_one();
}

void RelayedPost::wait_for_turn() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return turn_ == Turn::engine; });
    stop_if_asked();
}

std::int64_t RelayedPost::exchange(std::int64_t bid) {
    bid_ = bid;
    for (Bag& bag : incoming_) empty(bag);
    std::swap(from(here()), to(here()));
    if (shards() == 1) return bid;
    hand_over(Turn::sst);
    wait_for_turn();
    for (Bag& bag : outgoing_) empty(bag);
    return bid_;
}

bool RelayedPost::resume(const std::function<void(double)>& watch) {
    hand_over(Turn::engine);
    std::unique_lock lock(mutex_);
    do {
        if (const auto now = std::chrono::steady_clock::now(); now >= next_look_) {
            next_look_ = now + std::chrono::milliseconds(200);
            watch(progress_.fraction);
        }
    } while (!changed_.wait_until(lock, next_look_, [this] { return turn_ != Turn::engine; }));
    if (failure_) std::rethrow_exception(failure_);
    return turn_ == Turn::sst;
}

Bag RelayedPost::take_part(int shard, std::size_t first, std::size_t end) {
    Bag& whole = to(shard);
    if (first > 0 || end < whole.size())
        return {whole.data() + std::min(first, whole.size()),
                whole.data() + std::min(end, whole.size())};
    // The bag itself leaves. The next is filled in the room of the one that has been read.
    return std::exchange(whole, std::exchange(from(shard), {}));
}

void RelayedPost::deliver(int shard, Bag part, std::size_t in_all, std::int64_t bid) {
    bid_ = std::min(bid_, bid);
    Bag& whole = from(shard);
    if (whole.empty() && part.size() == in_all) {
        whole = std::move(part);
        return;
    }
    whole.reserve(in_all);
    whole.insert(whole.end(), part.begin(), part.end());
}

}  // namespace detour::sst
