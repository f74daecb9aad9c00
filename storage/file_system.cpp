#include "storage/file_system.hpp"

#include <limits>
#include <tuple>

#include "core/progress.hpp"

namespace detour {
namespace {

constexpr Seconds infinite = std::numeric_limits<double>::infinity();
/// Moments and bandwidths that differ by this share are one: only rounding set them apart.
constexpr double rounding = 1e-13;

double of_instance(const std::vector<double>& values, std::int64_t instance) {
    return values[values.size() == 1 ? 0 : static_cast<std::size_t>(instance)];
}

void require_sound(const IoJob& job) {
    const auto fits = [&](const std::vector<double>& values) {
        return (values.size() == 1 || std::ssize(values) == job.instances) &&
               std::ranges::all_of(values, [](double x) { return x >= 0 && x < infinite; });
    };
    require(job.nodes >= 1 && job.instances >= 0 && job.release >= 0 && fits(job.compute) &&
                fits(job.volume),
            "jobs: one has no nodes, a negative value, or a list that is not as long as its "
            "instances. Correct it.");
}

}  // namespace

FileSystem::FileSystem(IoPlatform platform, std::vector<IoJob> jobs, IoPolicy policy,
                       std::size_t most_grants)
    : platform_(platform),
      jobs_(std::move(jobs)),
      policy_(policy),
      most_grants_(most_grants),
      states_(jobs_.size()),
      next_change_(infinite) {
    require(platform.node_bandwidth > 0 && platform.bandwidth > 0 &&
                platform.intake >= platform.bandwidth,
            "platform: a bandwidth is 0, or the buffer's is below the file system's. Raise it.");
    require(platform.interference >= 0 && platform.interference <= 1,
            "platform: its interference is not from 0 to 1. Give a share such as 0.05.");
    for (std::size_t index = 0; index < jobs_.size(); ++index) {
        const IoJob& job = jobs_[index];
        require_sound(job);
        states_[index].history = {.nodes = static_cast<double>(job.nodes),
                                  .release = job.release,
                                  .last_end = job.release};
        start_instance(index, job.release);
    }
    record_buffer();
}

void FileSystem::start_instance(std::size_t job, Seconds time) {
    State& state = states_[job];
    if (state.done >= jobs_[job].instances) return;
    state.computing = of_instance(jobs_[job].compute, state.done);
    state.volume = of_instance(jobs_[job].volume, state.done);
    requests_.emplace(time + state.computing, static_cast<std::uint32_t>(job));
}

void FileSystem::request(std::size_t job, const IoRequest& request) {
    State& state = states_[job];
    const Seconds time = static_cast<double>(request.time) / second;
    state.computing = std::max(time - state.history.last_end, 0.0);
    state.hidden = 0;
    if (state.asynchronous) {
        // With the file system to itself, the job would have waited less by the transfer's delay.
        const Seconds waited = static_cast<double>(request.waited) / second;
        const Seconds delay = state.history.last_end - state.asked - time_alone(job);
        state.computing = std::max(time - state.asked - waited, 0.0);
        state.hidden = time_alone(job) - std::max(waited - delay, 0.0);
    }
    state.asked = time;
    state.asynchronous = request.asynchronous;
    state.volume = request.bytes;
    state.waits = true;
    requests_.emplace(std::max(time, now_), static_cast<std::uint32_t>(job));
}

Seconds FileSystem::next_event() const {
    return requests_.empty() ? next_change_ : std::min(next_change_, requests_.top().first);
}

void FileSystem::step() {
    advance(next_event());
    const std::size_t before = transfers_.size();
    while (!requests_.empty() && requests_.top().first <= now_ * (1 + rounding)) {
        const std::uint32_t job = requests_.top().second;
        requests_.pop();
        Transfer transfer{.place = {},
                          .job = job,
                          .cap = platform_.cap(jobs_[job].nodes),
                          .left = states_[job].volume};
        if (transfer.left > 0) {
            transfers_.push_back(transfer);
        } else {
            stop_if_asked();  // All of a job's instances may fall into this moment.
            end_transfer(transfer);
        }
    }
    deal_out(transfers_.size() - before);
    if (recording_ && report_.grants.size() / 4 >= most_grants_) {
        for (Transfer copy : transfers_) set_rate(copy, 0);
        recording_ = false;
    }
}

void FileSystem::advance(Seconds time) {
    const Seconds passed = time - now_;
    const Seconds slack = time * rounding;
    now_ = time;
    if (recording_) report_.recorded_until = now_;
    if (platform_.buffer_capacity > 0) {
        if (buffered_ > 0) report_.drained = now_;
        buffered_ += filling_ * passed;
        if (buffered_ + (filling_ * slack) >= platform_.buffer_capacity) {
            buffered_ = platform_.buffer_capacity;
        } else if (buffered_ + (filling_ * slack) <= 0) {
            buffered_ = 0;
        }
        record_buffer();
    }
    bool any_ended = false;
    for (Transfer& transfer : transfers_) {
        if (transfer.rate == 0) continue;
        transfer.left -= transfer.rate * passed;
        transfer.begun = transfer.begun || passed > 0;
        if (transfer.left > transfer.rate * slack) continue;
        end_transfer(transfer);
        any_ended = true;
    }
    if (any_ended) std::erase_if(transfers_, [](const Transfer& each) { return each.left == 0; });
}

void FileSystem::end_transfer(Transfer& transfer) {
    set_rate(transfer, 0);
    State& state = states_[transfer.job];
    state.moved += state.volume;
    transfer.left = 0;
    state.history.work += state.computing;
    state.history.ideal += state.computing + (state.volume / transfer.cap) - state.hidden;
    state.history.last_end = now_;
    state.waits = false;
    report_.drained = now_;
    ++state.done;
    start_instance(transfer.job, now_);
}

void FileSystem::sort_transfers(std::size_t newcomers) {
    for (Transfer& transfer : transfers_) {
        transfer.place = policy_.place(states_[transfer.job].history, transfer.begun, now_);
    }
    const auto ahead = [](const Transfer& a, const Transfer& b) {
        if (a.place.group != b.place.group) return a.place.group < b.place.group;
        return a.place.key != b.place.key ? a.place.key < b.place.key : a.job < b.job;
    };
    constexpr std::size_t few = 8;
    if (newcomers > few) {
        std::ranges::sort(transfers_, ahead);
        return;
    }
    // The order of the last event still holds but for a few.
    for (auto next = transfers_.begin() + 1; next < transfers_.end(); ++next) {
        if (!ahead(*next, *(next - 1))) continue;
        const Transfer moved = *next;
        const auto place = std::upper_bound(transfers_.begin(), next, moved, ahead);
        std::move_backward(place, next, next + 1);
        *place = moved;
    }
}

void FileSystem::deal_out(std::size_t newcomers) {
    const bool full = buffered_ >= platform_.buffer_capacity;
    const auto offered = [&](std::size_t jobs) {
        return full ? platform_.takes(jobs) : platform_.intake;
    };
    const double available = offered(transfers_.size());
    double nodes = 0;
    for (const Transfer& transfer : transfers_) nodes += states_[transfer.job].history.nodes;
    const bool congested = nodes * platform_.node_bandwidth > available;
    const bool fair = policy_.order == IoPolicy::fair;
    if (congested && !fair) sort_transfers(newcomers);

    const double share = congested ? available / nodes : platform_.node_bandwidth;
    double spare = offered(1);  // What one more job could get.
    Seconds soonest = infinite;
    double inflow = 0;
    std::size_t granted = 0;
    for (Transfer& transfer : transfers_) {
        double rate = 0;
        if (fair || !congested) {
            rate = share * states_[transfer.job].history.nodes;
        } else if (spare > available * rounding) {
            rate = std::min(transfer.cap, spare);
            spare = spare - rate - (offered(granted + 1) - offered(granted + 2));
        }
        if (rate != transfer.rate) set_rate(transfer, rate);
        if (rate == 0) continue;
        inflow += rate;
        ++granted;
        soonest = std::min(soonest, transfer.left / rate);
    }
    if (!transfers_.empty() && now_ + soonest == infinite) {
        throw Error("platform: a bandwidth is so low that a transfer never ends. Raise it.");
    }
    // A full buffer stays so for as long as a job gets less than it wants.
    filling_ = (congested ? offered(granted) : inflow) - platform_.takes(granted);
    if (filling_ > 0 && !full) {
        soonest = std::min(soonest, (platform_.buffer_capacity - buffered_) / filling_);
    } else if (filling_ < 0 && buffered_ > 0) {
        soonest = std::min(soonest, buffered_ / -filling_);
    }
    next_change_ = now_ + soonest;
}

void FileSystem::set_rate(Transfer& transfer, double rate) {
    if (recording_ && transfer.rate > 0 && now_ > transfer.since) {
        report_.grants.insert(report_.grants.end(), {static_cast<double>(transfer.job),
                                                     transfer.since, now_, transfer.rate});
    }
    transfer.rate = rate;
    transfer.since = now_;
}

void FileSystem::record_buffer() {
    if (recording_ && platform_.buffer_capacity > 0) {
        report_.buffer.insert(report_.buffer.end(), {now_, buffered_});
    }
}

Picoseconds FileSystem::transfer(std::size_t job, const IoRequest& request) {
    this->request(job, request);
    while (waits(job)) {
        stop_if_asked();
        step();
    }
    return within_limit(std::max(round_time(now_ * second), request.time));
}

IoReport FileSystem::finish() {
    while (next_event() < infinite) {
        stop_if_asked();
        step();
    }
    for (std::size_t index = 0; index < states_.size(); ++index) {
        const State& state = states_[index];
        if (state.asynchronous) {
            report_.overlapping.insert(report_.overlapping.end(), {static_cast<double>(index),
                                                                   state.asked, time_alone(index)});
        }
        const IoHistory& job = state.history;
        report_.jobs.insert(report_.jobs.end(), {job.nodes, job.release, job.last_end, job.work,
                                                 job.ideal, state.moved});
    }
    return std::move(report_);
}

}  // namespace detour
