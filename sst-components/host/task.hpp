#pragma once

#include "sst-components/support.hpp"

#include <coroutine>
#include <utility>

namespace detour::sst {

/// A coroutine that waits for simulated events. It starts when it is awaited or `start`ed. An
/// empty one has nothing to wait for.
class [[nodiscard]] Task {
  public:
    struct promise_type;
    using Handle = std::coroutine_handle<promise_type>;

    struct promise_type {
        std::coroutine_handle<> caller;

        struct Return : std::suspend_always {
            static std::coroutine_handle<> await_suspend(Handle self) noexcept {
                const std::coroutine_handle<> caller = self.promise().caller;
                return caller ? caller : std::noop_coroutine();
            }
        };

        Task get_return_object() { return Task(Handle::from_promise(*this)); }
        static std::suspend_always initial_suspend() { return {}; }
        static Return final_suspend() noexcept { return {}; }
        static void return_void() {}
        static void unhandled_exception() {
            guarded("during the run", [] { throw; });
        }
    };

    Task() = default;
    Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
    Task& operator=(Task&& other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~Task() {
        if (handle_) handle_.destroy();
    }

    void start() const { handle_.resume(); }

    /// Runs the task here and now. One that ends without waiting thus returns like a function, and
    /// a long loop of those does not grow the stack.
    [[nodiscard]] bool await_ready() const {
        if (!handle_) return true;
        start();
        return handle_.done();
    }
    void await_suspend(std::coroutine_handle<> caller) const { handle_.promise().caller = caller; }
    static void await_resume() {}

  private:
    explicit Task(Handle handle) : handle_(handle) {}

    Handle handle_;
};

/// Suspends a coroutine and hands it to `park`, which sees to it that it is resumed later.
template <class Park>
struct Suspend : std::suspend_always {
    explicit Suspend(Park its_park) : park(std::move(its_park)) {}
    void await_suspend(std::coroutine_handle<> handle) { park(handle); }

    Park park;
};

}  // namespace detour::sst
