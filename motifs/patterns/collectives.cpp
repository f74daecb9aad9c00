#include "motifs/patterns/collectives.hpp"

#include <array>

#include "motifs/patterns/algorithms.hpp"
#include "motifs/patterns/sparse.hpp"

namespace detour {
namespace {

using namespace algorithms;
using Lower = Pattern (*)(const Collective&, Rank);

template <Lower outward>
Pattern gathering(const Collective& call, Rank ranks) {
    return reversed(outward(call, ranks));
}

template <Lower broadcast>
Pattern inward(const Collective& call, Rank ranks) {
    return reducing(reversed(broadcast(call, ranks)));
}

template <Lower broadcast>
Pattern in_and_out(const Collective& call, Rank ranks) {
    return then(inward<broadcast>(call, ranks), broadcast(call, ranks));
}

Pattern linear_reduce(const Collective& call, Rank ranks) {
    return reducing(linear_gather(call, ranks));
}

/// The root deals out the parts of its data, and then all collect them.
template <Lower allgather>
Pattern scatter_and(const Collective& call, Rank ranks) {
    Collective part = call;
    part.size = ceil_divide(call.size, ranks);
    return then(binomial_scatter(part, ranks), allgather(part, ranks));
}

/// Another operation on the same data, as the library does it where it pays no heed to nodes.
Pattern delegated(Collective call, std::string operation, Rank ranks) {
    call.operation = std::move(operation);
    call.algorithm = "auto";
    call.per_node = 1;
    return lower(call, ranks);
}

Pattern reduce_and_broadcast(const Collective& call, Rank ranks) {
    return then(delegated(call, "reduce", ranks), delegated(call, "broadcast", ranks));
}

/// A tree within each node leads to and from its first rank, and those ranks run the collective.
Pattern node_aware(const Collective& call, Rank ranks) {
    Collective local = call;
    local.radix = 4;
    const Pattern tree =
        made_once(on_each_node(k_nomial_broadcast(local, call.per_node), call.per_node, ranks));
    Pattern pattern = delegated(call, call.operation, ranks / call.per_node);
    if (call.per_node == 1) return pattern;
    pattern = among_leaders(pattern, call.per_node);
    if (call.operation != "broadcast") pattern = then(reducing(reversed(tree)), pattern);
    return call.operation == "reduce" ? pattern : then(pattern, tree);
}

struct Algorithm {
    std::string_view operation;
    std::string_view name;
    Lower lower;
};

constexpr auto table = std::to_array<Algorithm>({
    {"barrier", "dissemination", dissemination},
    {"barrier", "recursive-doubling", recursive_doubling},
    {"barrier", "binomial", in_and_out<binomial_broadcast>},
    {"barrier", "k-ary", in_and_out<k_ary_broadcast>},
    {"barrier", "k-nomial", in_and_out<k_nomial_broadcast>},
    {"barrier", "node-aware", node_aware},
    {"allreduce", "dissemination", dissemination},
    {"allreduce", "recursive-doubling", recursive_doubling},
    {"allreduce", "binomial", in_and_out<binomial_broadcast>},
    {"allreduce", "k-ary", in_and_out<k_ary_broadcast>},
    {"allreduce", "k-nomial", in_and_out<k_nomial_broadcast>},
    {"allreduce", "ring", ring_allreduce},
    {"allreduce", "rabenseifner", rabenseifner},
    {"allreduce", "reduce-broadcast", reduce_and_broadcast},
    {"allreduce", "node-aware", node_aware},
    {"broadcast", "binomial", binomial_broadcast},
    {"broadcast", "k-ary", k_ary_broadcast},
    {"broadcast", "k-nomial", k_nomial_broadcast},
    {"broadcast", "pipeline", pipeline_broadcast},
    {"broadcast", "linear", linear_scatter},
    {"broadcast", "scatter-doubling", scatter_and<doubling_allgather>},
    {"broadcast", "scatter-ring", scatter_and<ring_allgather>},
    {"broadcast", "node-aware", node_aware},
    {"reduce", "binomial", inward<binomial_broadcast>},
    {"reduce", "k-ary", inward<k_ary_broadcast>},
    {"reduce", "k-nomial", inward<k_nomial_broadcast>},
    {"reduce", "pipeline", inward<pipeline_broadcast>},
    {"reduce", "linear", linear_reduce},
    {"reduce", "rabenseifner", rabenseifner_reduce},
    {"reduce", "node-aware", node_aware},
    {"scatter", "binomial", binomial_scatter},
    {"scatter", "linear", linear_scatter},
    {"gather", "binomial", gathering<binomial_scatter>},
    {"gather", "linear", linear_gather},
    {"allgather", "bruck", bruck_allgather},
    {"allgather", "recursive-doubling", doubling_allgather},
    {"allgather", "ring", ring_allgather},
    {"allgather", "neighbour-exchange", neighbour_allgather},
    {"alltoall", "bruck", bruck_alltoall},
    {"alltoall", "pairwise", pairwise_alltoall},
    {"alltoall", "scattered", scattered_alltoall},
});

Lower find(std::string_view operation, std::string_view name) {
    for (const Algorithm& algorithm : table) {
        if (algorithm.operation == operation && algorithm.name == name) return algorithm.lower;
    }
    return nullptr;
}

}  // namespace

std::vector<std::string> algorithms_of(std::string_view operation) {
    std::vector<std::string> names;
    for (const Algorithm& algorithm : table) {
        if (algorithm.operation == operation) names.emplace_back(algorithm.name);
    }
    if (!names.empty()) names.emplace_back("auto");
    return names;
}

Collective chosen(Collective call, Rank ranks) {
    if (call.algorithm != "auto" || algorithms_of(call.operation).empty()) return call;
    if (find(call.operation, "node-aware") != nullptr &&
        prefers_node_aware(call.library, ranks, call.per_node)) {
        call.algorithm = "node-aware";
        return call;
    }
    const Choice choice =
        choice_of(call.library, call.operation, ranks, call.agreed_size.value_or(call.size));
    call.algorithm = choice.algorithm;
    call.radix = choice.radix;
    call.pairs_neighbours = call.pairs_neighbours || call.per_node > 1;
    // Open MPI's rules leave a pipeline's data in one piece.
    call.segment = std::max<Bytes>(call.size, 1);
    return call;
}

Pattern lower(const Collective& collective, Rank ranks) {
    const Collective call = chosen(collective, ranks);
    if (const Lower found = find(call.operation, call.algorithm)) {
        return marked(found(call, ranks), &Traffic::collective);
    }
    std::string known;
    for (const std::string& name : algorithms_of(call.operation)) {
        known += (known.empty() ? "" : ", ") + name;
    }
    require(!known.empty(), "there is no collective '" + call.operation +
                                "'. Check its spelling against the manual's list.");
    throw Error(call.operation + " has no algorithm '" + call.algorithm +
                "'. Use one of: " + known + ".");
}

}  // namespace detour
