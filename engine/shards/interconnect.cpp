#include "engine/shards/interconnect.hpp"

#include <ranges>

#include "engine/shards/post.hpp"

namespace detour {
namespace {

/// Names every field, so that a new one cannot be forgotten here.
template <class Whole, class Visit>
void for_each_field(Whole& interconnect, const Visit& visit) {
    auto& [between, within, extra_between, extra_within, nic_byte, nic_message, memory_byte,
           reduction, S, per_node, extra_latencies] = interconnect.network;
    auto& [library, ranks_per_node, chooses, knows_nodes] = interconnect.lowering;
    auto& [name, node_aware, short_allreduce] = library;
    [&](auto&... fields) { (visit(fields), ...); }(
        between, within, extra_between, extra_within, nic_byte, nic_message, memory_byte, reduction,
        S, per_node, extra_latencies, ranks_per_node, chooses, knows_nodes, name, node_aware,
        short_allreduce);
}

}  // namespace

std::vector<std::int64_t> Interconnect::packed() const {
    Bag words;
    for_each_field(*this, [&]<class Field>(const Field& field) {
        if constexpr (std::ranges::range<Field>) {
            put(words, field.size());
            for (const auto& item : field) put(words, item);
        } else {
            put(words, field);
        }
    });
    return words;
}

Interconnect Interconnect::unpack(const std::vector<std::int64_t>& words) {
    std::size_t place = 0;
    const auto next = [&]<class Item>(Item& item) {
        require(place + words_of<Item> <= words.size(),
                "the network's file is cut short. Export the study again.");
        item = take<Item>(words, place);
    };
    Interconnect interconnect;
    for_each_field(interconnect, [&]<class Field>(Field& field) {
        if constexpr (std::ranges::range<Field>) {
            std::size_t count = 0;
            next(count);
            field.resize(std::min(count, words.size()));
            for (auto& item : field) next(item);
        } else {
            next(field);
        }
    });
    return interconnect;
}

}  // namespace detour
