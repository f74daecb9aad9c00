#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <set>
#include <vector>

#include "core/time.hpp"

namespace detour {

inline constexpr std::int32_t any = -1;

/// What a message is matched by. In a receive, the source and the tag may be `any`.
struct Envelope {
    std::int32_t context = 0;
    std::int32_t source = 0;
    std::int64_t tag = 0;

    auto operator<=>(const Envelope&) const = default;

    [[nodiscard]] bool takes(const Envelope& message) const {
        return context == message.context && (source == any || source == message.source) &&
               (tag == any || tag == message.tag);
    }

    /// The receives that take this message.
    [[nodiscard]] std::array<Envelope, 4> takers() const {
        return {*this, {context, any, tag}, {context, source, any}, {context, any, any}};
    }
};

/// Posted receives, or unexpected messages, from which the oldest that fits is taken. A short queue
/// is searched; a long one gets an index, so that an incast does not take quadratic time.
template <class Item, bool of_receives>
class MatchQueue {
  public:
    // The long queue's code is kept out of line. Inlined, it makes the short queue's pass their
    // arguments through memory.

    void push(Envelope envelope, const Item& item) {
        if (!index_ && few_.size() < std::min(few_.capacity(), longest_searched)) [[likely]] {
            Entry& entry = few_.emplace_back();
            entry.envelope = envelope;
            entry.item = item;
        } else {
            push_slowly(envelope, item);
        }
    }

    std::optional<Item> take(Envelope other) {
        if (index_) [[unlikely]] {
            const std::int64_t age = oldest_fitting(other);
            if (age == never) return std::nullopt;
            return take_indexed(age);
        }
        for (auto entry = few_.begin(); entry != few_.end(); ++entry) {
            if (!(of_receives ? entry->envelope.takes(other) : other.takes(entry->envelope)))
                continue;
            const Item item = entry->item;
            few_.erase(entry);
            return item;
        }
        return std::nullopt;
    }

    /// To prefetch.
    [[nodiscard]] const void* front() const { return few_.data(); }

    [[nodiscard]] std::optional<Item> oldest() const {
        if (index_) return index_->entries.begin()->second.item;
        return few_.empty() ? std::nullopt : std::optional(few_.front().item);
    }

    /// From the oldest on.
    [[nodiscard]] std::vector<Item> all() const {
        std::vector<Item> items;
        items.reserve(few_.size());
        for (const Entry& entry : few_) items.push_back(entry.item);
        if (index_) {
            for (const auto& [age, entry] : index_->entries) items.push_back(entry.item);
        }
        return items;
    }

  private:
    static constexpr std::size_t longest_searched = 48;

    struct Entry {
        Envelope envelope;
        Item item;
    };

    /// Each entry is listed under every receive's envelope that it could be matched through.
    struct Index {
        std::pmr::unsynchronized_pool_resource nodes{{.largest_required_pool_block = 128}};
        std::pmr::map<std::int64_t, Entry> entries{&nodes};
        std::pmr::set<std::pair<Envelope, std::int64_t>> ages{&nodes};
        std::int64_t next_age = 0;
    };

    template <bool one>
    static auto keys(Envelope envelope) {
        if constexpr (one) {
            return std::array{envelope};
        } else {
            return envelope.takers();
        }
    }

    void add(const Entry& entry) {
        const std::int64_t age = index_->next_age++;
        index_->entries.emplace_hint(index_->entries.end(), age, entry);
        for (const Envelope& key : keys<of_receives>(entry.envelope))
            index_->ages.insert({key, age});
    }

    [[gnu::noinline]] void push_slowly(Envelope envelope, Item item) {
        if (!index_ && few_.size() < longest_searched) return few_.push_back({envelope, item});
        if (!index_) index_ = std::make_unique<Index>();
        for (const Entry& entry : few_) add(entry);
        few_.clear();
        add({envelope, item});
    }

    /// Its age, or `never`.
    [[nodiscard, gnu::noinline]] std::int64_t oldest_fitting(Envelope other) const {
        std::int64_t oldest = never;
        for (const Envelope& key : keys<!of_receives>(other)) {
            const auto first = index_->ages.lower_bound({key, 0});
            if (first != index_->ages.end() && first->first == key)
                oldest = std::min(oldest, first->second);
        }
        return oldest;
    }

    [[gnu::noinline]] Item take_indexed(std::int64_t oldest) {
        const Entry entry = index_->entries.extract(oldest).mapped();
        for (const Envelope& key : keys<of_receives>(entry.envelope))
            index_->ages.erase({key, oldest});
        if (index_->entries.empty()) index_.reset();
        return entry.item;
    }

    std::vector<Entry> few_;
    std::unique_ptr<Index> index_;
};

/// One rank's two queues.
template <class Receive, class Message>
struct Matcher {
    MatchQueue<Receive, true> posted;
    MatchQueue<Message, false> unexpected;

    /// The message that this receive takes; without one, the receive waits.
    std::optional<Message> post(Envelope envelope, Receive receive) {
        std::optional<Message> message = unexpected.take(envelope);
        if (!message) posted.push(envelope, receive);
        return message;
    }

    /// The receive that takes this message; without one, the message waits.
    std::optional<Receive> arrive(Envelope envelope, Message message) {
        std::optional<Receive> receive = posted.take(envelope);
        if (!receive) unexpected.push(envelope, message);
        return receive;
    }
};

}  // namespace detour
