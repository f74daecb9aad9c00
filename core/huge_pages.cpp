#include "core/huge_pages.hpp"

#include <sys/mman.h>

#include <new>

namespace detour {
namespace {

class HugePages final : public std::pmr::memory_resource {
    static constexpr std::size_t page = std::size_t{1} << 21;

    static std::align_val_t aligned(std::size_t bytes, std::size_t alignment) {
        return std::align_val_t{bytes < page ? alignment : page};
    }

    void* do_allocate(std::size_t bytes, std::size_t alignment) override {
        void* const memory = ::operator new(bytes, aligned(bytes, alignment));
#ifdef MADV_HUGEPAGE
        if (bytes >= page) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
        return memory;
    }

    void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override {
        ::operator delete(memory, aligned(bytes, alignment));
    }

    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
        return this == &other;
    }
};

}  // namespace

std::pmr::memory_resource* huge_pages() {
    static HugePages pages;
    return &pages;
}

}  // namespace detour
