#include "node/layout.hpp"

#include <algorithm>
#include <string>

namespace detour {
namespace {

constexpr std::int64_t most_cores = 1 << 16;

using Counts = std::vector<std::int64_t>;

std::string counted(std::int64_t count, const std::string& noun) {
    return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

/// Hands out each domain's cores from its lowest on.
class FreeCores {
  public:
    explicit FreeCores(const Layout& layout) {
        for (std::int64_t domain = 0; domain < layout.domains; ++domain) {
            next_.push_back(((domain * layout.cores) + layout.domains - 1) / layout.domains);
        }
        ends_.assign(next_.begin() + 1, next_.end());
        ends_.push_back(layout.cores);
    }

    [[nodiscard]] std::int64_t in(std::size_t domain) const {
        return ends_[domain] - next_[domain];
    }

    /// Takes `groups` of `size` cores, as evenly from the domains in [first, last) as they have
    /// room. False if they have not.
    bool take(std::size_t first, std::size_t last, std::int64_t groups, std::int64_t size,
              Counts& taken) {
        Counts dealt(last);
        for (std::int64_t before = -1; groups > 0 && groups != before;) {
            before = groups;
            for (std::size_t domain = first; domain < last && groups > 0; ++domain) {
                if (dealt[domain] + size > in(domain)) continue;
                dealt[domain] += size;
                --groups;
            }
        }
        for (std::size_t domain = first; domain < last; ++domain) {
            while (dealt[domain]-- > 0) taken.push_back(next_[domain]++);
        }
        return groups == 0;
    }

  private:
    Counts next_;
    Counts ends_;
};

bool seat_ranks(Layout& layout, FreeCores& free) {
    const auto domains = static_cast<std::size_t>(layout.domains);
    const auto ranks = static_cast<std::size_t>(layout.ranks);
    Counts& seats = layout.thread_cores;
    if (ranks >= domains) return free.take(0, domains, layout.ranks, layout.threads, seats);
    // Each rank has some domains to itself, and spreads over them if one is too small.
    for (std::size_t rank = 0; rank < ranks; ++rank) {
        const std::size_t first = rank * domains / ranks;
        const std::size_t last = (rank + 1) * domains / ranks;
        if (!free.take(first, last, 1, layout.threads, seats) &&
            !free.take(first, last, layout.threads, 1, seats))
            return false;
    }
    return true;
}

void place(Layout& layout, std::int64_t reserved) {
    const std::string ranks =
        counted(layout.ranks, "rank") + " of " + counted(layout.threads, "thread");
    const std::int64_t needed = layout.ranks * layout.threads;
    require(needed + reserved <= layout.cores, "ranks_per_node",
            "a node has " + counted(layout.cores, "core") +
                (reserved > 0 ? " and reserves " + std::to_string(reserved) : "") +
                ", which is too few for " + ranks +
                ". Lower ranks_per_node or threads_per_rank, or give a node with " +
                std::to_string(needed + reserved) + " cores.");
    FreeCores free(layout);
    for (std::int64_t core = 0; core < reserved; ++core) {
        const auto domain = static_cast<std::size_t>(core * layout.domains / reserved);
        if (!free.take(domain, domain + 1, 1, 1, layout.reserved))
            free.take(0, static_cast<std::size_t>(layout.domains), 1, 1, layout.reserved);
    }
    std::ranges::sort(layout.reserved);
    const std::int64_t room = free.in(0);
    layout.thread_cores.clear();
    require(
        seat_ranks(layout, free), "ranks_per_node",
        ranks + " cannot be spread over " + counted(layout.domains, "domain") + " of about " +
            counted(room, "free core") +
            ", since a rank spans domains only if it has them to itself. Choose "
            "threads_per_rank so that whole ranks fill a domain, or give the node fewer domains.");
}

}  // namespace

const std::vector<Parameter>& layout_parameters() {
    static const std::vector<Parameter> parameters{
        {"ranks_per_node", Type::whole, "The application's ranks in a node.", "1"},
        {"threads_per_rank", Type::whole, "The threads of each rank.", "1"},
        {"cores_per_node", Type::whole, "Without it, as many as are in use.", Parameter::optional},
        {"smt", Type::whole, "The hardware threads of each core.", "1"},
        {"domains", Type::whole, "The groups of cores that share a memory.", "1"},
        {"domain_bandwidth", Type::real, "Of each domain's memory, in bytes a second.", "0"},
        {"switch", Type::time, "What the application loses after an enclave has run.", "0"},
        {"reserved_cores", Type::whole, "The cores that take the movable noise.", "0"},
        {"sibling_speed", Type::share, "Moves that noise to an idle hardware thread.",
         Parameter::optional}};
    return parameters;
}

Layout lay_out(const Texts& parameters) {
    const Values given(layout_parameters(), parameters);
    const auto count = [&](const std::string& name, std::int64_t least, std::int64_t most) {
        require(given.whole(name) >= least && given.whole(name) <= most, name,
                "it is out of range. Give " + std::to_string(least) + " to " +
                    std::to_string(most) + ".");
        return given.whole(name);
    };
    Layout layout;
    layout.ranks = count("ranks_per_node", 1, most_cores);
    layout.threads =
        count("threads_per_rank", 1, std::min<std::int64_t>(4096, most_cores / layout.ranks));
    const std::int64_t reserved = count("reserved_cores", 0, most_cores);
    layout.cores = given.has("cores_per_node") ? count("cores_per_node", 1, most_cores)
                                               : (layout.ranks * layout.threads) + reserved;
    layout.domains = count("domains", 1, std::min<std::int64_t>(layout.cores, 1024));
    layout.bandwidth = given.real("domain_bandwidth");
    layout.switch_cost = given.time("switch");
    require(layout.bandwidth >= 0, "domain_bandwidth", "it is negative. Give 0 for no limit.");
    require(layout.switch_cost <= second, "switch", "it is over a second. Check its unit.");
    if (given.has("sibling_speed")) {
        const double speed = given.real("sibling_speed");
        require(speed >= 0.01 && speed <= 1 && reserved == 0, "system",
                "a sibling needs a speed from 1% to 100%, and no reserved cores. Correct that.");
        require(given.whole("smt") >= 2, "system",
                "a core has no idle hardware thread to take the noise. Give a node with smt=2 or "
                "more, or reserve cores instead.");
        layout.sibling = speed;
    }
    place(layout, reserved);
    return layout;
}

}  // namespace detour
