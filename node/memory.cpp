#include "node/memory.hpp"

namespace detour {
namespace {

std::vector<double> by_domain(const Layout& layout, const std::vector<std::int64_t>& cores) {
    std::vector<double> counts(static_cast<std::size_t>(layout.domains));
    for (const std::int64_t core : cores)
        ++counts[static_cast<std::size_t>(layout.domain_of(core))];
    return counts;
}

Speed sharing(double bandwidth, double demand) {
    if (bandwidth == 0 || demand <= bandwidth) return full_speed;
    return std::max<Speed>(std::llround(bandwidth / demand * static_cast<double>(full_speed)), 1);
}

}  // namespace

Memory::Memory(const NodeSpec& spec, const std::vector<CoreSet>& used,
               const std::vector<CoreSet>& spare)
    : spec_(&spec),
      threads_(by_domain(spec.layout, spec.layout.thread_cores)),
      most_threads_(std::ranges::max(threads_)) {
    fewest_threads_ = most_threads_;
    for (const double threads : threads_) {
        if (threads > 0) fewest_threads_ = std::min(fewest_threads_, threads);
    }
    if (spec.layout.bandwidth == 0) return;
    const auto is_hungry = [&](const CoreSet& set) {
        return std::ranges::any_of(set.plan.enclaves(),
                                   [&](std::size_t i) { return spec.enclaves[i].memory > 0; });
    };
    const auto has_source = [&](std::size_t i) { return spec.enclaves[i].work != nullptr; };
    for (const CoreSet& set : spare) {
        if (is_hungry(set)) hungry_.push_back({&set.plan, by_domain(spec.layout, set.cores)});
    }
    for (const CoreSet& set : used) {
        if (!is_hungry(set)) continue;
        require(!spec.scheduler->partition(), "enclaves",
                "space sharing does not say in which domains an enclave draws on memory. Give it "
                "cores that the application does not use, or leave memory out.");
        require(!spec.scheduler->listens() && std::ranges::all_of(set.plan.enclaves(), has_source),
                "enclaves",
                "one draws on memory at times that follow the application, which detour does not "
                "model. Choose a scheduler that does not listen, give it cores of its own, or "
                "leave memory out.");
        // While an enclave holds all the application's cores, there is no work to slow.
        if (used.size() > 1) hungry_.push_back({&set.plan, by_domain(spec.layout, set.cores)});
    }
}

Speed Memory::speed(std::size_t domain, double memory, double others) const {
    return memory == 0 ? full_speed
                       : sharing(spec_->layout.bandwidth, (threads_[domain] * memory) + others);
}

std::optional<Speed> Memory::even_speed(double memory) const {
    if (memory == 0) return full_speed;
    const Speed slowest = sharing(spec_->layout.bandwidth, most_threads_ * memory);
    if (contested() || slowest != sharing(spec_->layout.bandwidth, fewest_threads_ * memory))
        return std::nullopt;
    return slowest;
}

Memory::Neighbours::Neighbours(const Memory& memory, std::int64_t node)
    : memory_(&memory), demands_(memory.threads_.size()) {
    for (const Hungry& hungry : memory.hungry_)
        dispatchers_.push_back(hungry.plan->dispatcher(node, 0));
}

Picoseconds Memory::Neighbours::advance(Picoseconds time) {
    if (time < until_) return until_;
    until_ = never;
    std::ranges::fill(demands_, 0);
    for (std::size_t i = 0; i < dispatchers_.size(); ++i) {
        while (dispatchers_[i].next(time)) {
        }
        const Decision decision = dispatchers_[i].outlook();
        until_ = std::min(until_, decision.until);
        if (!decision.enclave) continue;
        const auto& [plan, cores] = memory_->hungry_[i];
        const double each = memory_->spec_->enclaves[plan->enclaves()[*decision.enclave]].memory;
        for (std::size_t domain = 0; domain < cores.size(); ++domain)
            demands_[domain] += cores[domain] * each;
    }
    return until_;
}

}  // namespace detour
