#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "engine/shards/cut.hpp"

namespace detour {

/// The mail from one shard to another. It may go to another process, so it holds no pointers.
using Bag = std::vector<std::int64_t>;

/// Carries the mail between the shards of a run, which are threads or SST's MPI ranks.
class Post {
  public:
    static constexpr std::size_t any_amount = SIZE_MAX;

    Post(Cut cut, int here, std::size_t most_words = any_amount)
        : cut_(cut), here_(here), most_words_(most_words) {}
    Post(const Post&) = delete;
    Post& operator=(const Post&) = delete;
    virtual ~Post() = default;

    [[nodiscard]] const Cut& cut() const { return cut_; }
    [[nodiscard]] int shards() const { return cut_.shards(); }
    [[nodiscard]] int here() const { return here_; }

    /// Mail that can be divided should go in exchanges of at most so many words from each shard.
    /// More is carried too, but takes memory.
    [[nodiscard]] std::size_t most_words() const { return most_words_; }

    /// What goes to a shard, this one included, at the next exchange.
    virtual Bag& to(int shard) = 0;

    /// What the last exchange brought. It is the caller's until the next one.
    virtual Bag& from(int shard) = 0;

    /// All shards must call this equally often. It waits for the others, hands the bags over, and
    /// returns the least of all their bids, by which they can agree on what comes next.
    virtual std::int64_t exchange(std::int64_t bid) = 0;

  protected:
    /// Among many shards the large bags go to another one in each round, so they give up their
    /// room.
    void empty(Bag& bag) const {
        if (bag.capacity() > 4096 && shards() > 2) bag = Bag();
        bag.clear();
    }

  private:
    Cut cut_;
    int here_;
    std::size_t most_words_;
};

/// The words that a record of plain numbers takes in a bag.
template <class Record>
inline constexpr std::size_t words_of = (sizeof(Record) + 7) / 8;

template <class Record>
void put(Bag& bag, const Record& record) {
    static_assert(std::is_trivially_copyable_v<Record>);
    bag.resize(bag.size() + words_of<Record>);
    std::memcpy(&bag[bag.size() - words_of<Record>], &record, sizeof record);
}

/// The record at `place`, which moves on past it.
template <class Record>
Record take(const Bag& bag, std::size_t& place) {
    Record record;
    std::memcpy(static_cast<void*>(&record), &bag[place], sizeof record);
    place += words_of<Record>;
    return record;
}

}  // namespace detour
