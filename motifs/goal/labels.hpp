#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

namespace detour {

/// Numbers the labels of one block: a hash table that is cheap to empty.
class Labels {
  public:
    struct Label {
        std::string name;
        std::uint64_t key;
        std::int64_t op = -1;
    };

    std::uint32_t number(std::string_view name) {
        std::uint64_t key = 0;
        for (const char c : name) key = (key * 257) + static_cast<unsigned char>(c);
        if (2 * labels_.size() >= slots_.size()) grow();
        std::size_t slot = home(key);
        for (; slots_[slot] != empty; slot = (slot + 1) & (slots_.size() - 1)) {
            const Label& known = labels_[slots_[slot]];
            // Up to seven bytes, the key is the name.
            if (known.key == key && known.name.size() == name.size() &&
                (name.size() <= 7 || known.name == name))
                return slots_[slot];
        }
        labels_.push_back({std::string(name), key});
        return slots_[slot] = static_cast<std::uint32_t>(labels_.size() - 1);
    }

    Label& operator[](std::uint32_t number) { return labels_[number]; }

    void clear() {
        slots_.assign(std::bit_ceil(std::max<std::size_t>(4 * labels_.size(), 16)), empty);
        labels_.clear();
    }

  private:
    static constexpr std::uint32_t empty = ~0U;

    [[nodiscard]] std::size_t home(std::uint64_t key) const {
        return ((key * 0x9e3779b97f4a7c15) >> 32U) & (slots_.size() - 1);
    }

    void grow() {
        slots_.assign(std::max<std::size_t>(4 * slots_.size(), 16), empty);
        for (std::uint32_t i = 0; i < labels_.size(); ++i) {
            std::size_t slot = home(labels_[i].key);
            while (slots_[slot] != empty) slot = (slot + 1) & (slots_.size() - 1);
            slots_[slot] = i;
        }
    }

    std::vector<Label> labels_;
    std::vector<std::uint32_t> slots_;
};

}  // namespace detour
