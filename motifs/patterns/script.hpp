#pragma once

#include <coroutine>
#include <functional>
#include <string>
#include <utility>

#include "network/large_messages.hpp"
#include "network/matching.hpp"
#include "node/parallel.hpp"

namespace detour {

/// One step of one rank.
struct Op {
    enum Kind : std::uint8_t {
        compute,
        send,
        receive,
        wait,
        leave_collective,
        end_iteration,
        output
    };

    Kind kind = compute;
    std::int64_t amount = 0;  ///< The work, or the bytes.
    Rank peer = 0;
    std::int64_t tag = 0;
    std::int32_t context = 0;
    /// A small number that names a send or a receive until it is waited for. -1: never.
    std::int32_t request = -1;
    std::int64_t line = 0;                ///< In the file that it came from.
    const Parallel* how = &in_one_piece;  ///< Of a computation.
    Traffic traffic{};                    ///< Of a send.
};

/// A rank's steps, made as they are asked for. What it does never depends on how long that takes.
class Script {
  public:
    struct promise_type {
        const Op* op = nullptr;  ///< What is yielded lasts until the script goes on.

        Script get_return_object() { return Script(Handle::from_promise(*this)); }
        static std::suspend_always initial_suspend() { return {}; }
        static std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(const Op& next) {
            op = &next;
            return {};
        }
        static void return_void() {}
        static void unhandled_exception() { throw; }
    };

    Script() = default;
    Script(Script&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
    Script& operator=(Script&& other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~Script() {
        if (handle_) handle_.destroy();
    }

    /// Valid until the next call. Null at the end.
    const Op* next() {
        handle_.resume();
        return handle_.done() ? nullptr : handle_.promise().op;
    }

  private:
    using Handle = std::coroutine_handle<promise_type>;
    explicit Script(Handle handle) : handle_(handle) {}

    Handle handle_;
};

/// The scripts of all ranks. This must outlive them.
struct Scripts {
    Rank ranks = 0;
    std::function<Script(Rank)> of;
    /// Names a rank's line for a message.
    std::function<std::string(Rank, std::int64_t)> place;
    double ops = 1;          ///< About how many there are in all, for the progress.
    bool wildcards = false;  ///< Whether any receive takes any source.
    large::Rule large_sends = large::Rule::until_received;
};

}  // namespace detour
