#include "core/team.hpp"

#include <exception>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "core/error.hpp"

namespace detour {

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
        meetings_.store(meeting + 1, std::memory_order_release);
        return;
    }
    constexpr int spins_before_yielding = 20'000;
    for (int spins = 0; meetings_.load(std::memory_order_acquire) == meeting;) {
        if (spins < spins_before_yielding) {
            ++spins;
        } else {
            stop_if_asked();
            std::this_thread::yield();
        }
    }
}

}  // namespace detour
