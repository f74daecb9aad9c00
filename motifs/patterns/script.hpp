#pragma once

#include <coroutine>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "network/large_messages.hpp"
#include "network/matching.hpp"
#include "node/parallel.hpp"

namespace detour {

class Replay;
class Script;

/// One step of one rank.
struct Op {
    enum Kind : std::uint8_t {
        compute,
        send,
        receive,
        wait,
        leave_collective,
        end_iteration,
        output,
        /// Starts `script` beside the rank's own. `request` is complete when that has ended.
        background
    };

    /// When a send is complete: by its size, only once its receive is posted, or at once.
    enum class Mode : std::uint8_t { standard, synchronous, buffered };

    Kind kind = compute;
    Mode mode = Mode::standard;
    bool asynchronous = false;  ///< Of an output: whether the rank goes on while it is written.
    std::int64_t amount = 0;    ///< The work, or the bytes.
    Rank peer = 0;
    std::int64_t tag = 0;
    std::int32_t context = 0;
    /// A small number that names a send or a receive until it is waited for. -1: never.
    std::int32_t request = -1;
    std::int64_t line = 0;                ///< In the file that it came from.
    const Parallel* how = &in_one_piece;  ///< Of a computation.
    Traffic traffic{};                    ///< Of a send.
    /// The engine takes it over. It only sends, receives and waits, and all its messages have this
    /// op's context and tag, as do those of the scripts that it talks to and no others.
    Script* script = nullptr;
};

/// Whether a send is complete only once its receiver has come to it.
inline bool waits_for_receiver(Op::Mode mode, bool is_large) {
    return mode == Op::Mode::standard ? is_large : mode == Op::Mode::synchronous;
}

/// Scripts in the background have the negative contexts.
inline bool is_background(std::int32_t context) { return context < 0; }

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
    double ops = 1;  ///< About how many there are in all, for the progress.
    /// Why the ranks must act in the order of time, as a clause. Empty if they need not.
    std::string why_ordered{};
    large::Rule large_sends = large::Rule::until_received;
    /// For a deadlock, or a message that nobody receives.
    std::string remedy =
        "Check that all files are from one run. If the program relies on buffering, raise S.";
    /// If the scripts do nothing but replay these in turn, an engine may read them instead.
    std::vector<std::shared_ptr<const Replay>> traces{};

    [[nodiscard]] bool ordered() const { return !why_ordered.empty(); }
};

}  // namespace detour
