#include "core/team.hpp"

#include <chrono>
#include <exception>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "core/error.hpp"

namespace detour {
namespace {

constexpr int spins_before_yielding = 20'000;
constexpr std::chrono::microseconds longest_yielding{500};

/// Whether `is_over` came true while this thread yielded its core for a while. On a busy computer
/// a yield gives another program a whole time slice. Once that happens, the thread does not yield
/// again until a `pause` has passed.
template <class IsOver>
bool yield_until(const IsOver& is_over) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds like_a_slice{1};
    constexpr std::chrono::milliseconds pause{100};
    thread_local Clock::time_point next_try;
    const Clock::time_point start = Clock::now();
    if (start < next_try) return false;
    Clock::time_point now = start;
    while (!is_over() && now < start + longest_yielding) {
        std::this_thread::yield();
        now = Clock::now();
    }
    if (now > start + longest_yielding + like_a_slice) next_try = now + pause;
    return is_over();
}

}  // namespace

void Team::run(const std::function<void(int worker)>& work) {
    std::mutex mutex;
    std::exception_ptr failure;
    const auto guarded = [&](int worker) {
        watched_by = progress_;
        try {
            work(worker);
        } catch (...) {
            const std::scoped_lock lock(mutex);
            if (!failure) failure = std::current_exception();
            progress_->stop = true;
        }
    };
    {
        std::vector<std::jthread> threads;
        try {
            for (int worker = 1; worker < workers_; ++worker) threads.emplace_back(guarded, worker);
        } catch (const std::system_error&) {
            progress_->stop = true;
            throw Error("workers: the system refuses to start " + std::to_string(workers_) +
                        " threads. Ask for fewer.");
        }
        guarded(0);
    }
    if (failure) std::rethrow_exception(failure);
}

void Team::meet() {
    if (workers_ == 1) return;
    const unsigned meeting = meetings_.load(std::memory_order_relaxed);
    if (arrived_.fetch_add(1, std::memory_order_acq_rel) + 1 == workers_) {
        arrived_.store(0, std::memory_order_relaxed);
        meetings_ = meeting + 1;
        if (sleepers_ == 0) return;
        const std::scoped_lock lock(mutex_);
        met_.notify_all();
        return;
    }
    const auto is_over = [&] { return meetings_ != meeting; };
    for (int spins = 0; spins < spins_before_yielding; ++spins) {
        if (is_over()) return;
    }
    if (yield_until(is_over)) return;
    ++sleepers_;
    std::unique_lock lock(mutex_);
    while (!met_.wait_for(lock, std::chrono::milliseconds(10), is_over)) stop_if_asked();
    --sleepers_;
}

}  // namespace detour
