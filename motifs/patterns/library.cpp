// The thresholds are those of Open MPI's ompi/mca/coll/tuned/coll_tuned_decision_fixed.c (8efebee)
// and of MPICH's maint/tuning/coll/mpir/generic.json (6a79bf6), for commutative operations.
// docs/models/collectives.md says which of our algorithms stands for which of theirs.
#include "motifs/patterns/library.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <vector>

namespace detour {
namespace {

constexpr Bytes K = 1024;
constexpr Bytes M = K * K;
constexpr std::int64_t rest = never;

/// Both libraries count a reduction's elements. OSU's and Intel's benchmarks reduce floats.
constexpr Bytes element = 4;

constexpr Choice binary{"k-ary", 2};
constexpr Choice binomial{"binomial"};
constexpr Choice bruck{"bruck"};
constexpr Choice dissemination{"dissemination"};
constexpr Choice doubling{"recursive-doubling"};
constexpr Choice in_order{"k-nomial", 2};
constexpr Choice linear{"linear"};
constexpr Choice neighbour{"neighbour-exchange"};
constexpr Choice pairwise{"pairwise"};
constexpr Choice pipeline{"pipeline"};
constexpr Choice quadnomial{"k-nomial", 4};
constexpr Choice rabenseifner{"rabenseifner"};
constexpr Choice reduce_broadcast{"reduce-broadcast"};
constexpr Choice ring{"ring"};
constexpr Choice scatter_doubling{"scatter-doubling"};
constexpr Choice scatter_ring{"scatter-ring"};
constexpr Choice scattered{"scattered"};

/// Each entry holds below its limit, and from the limit before it on.
template <class Value>
using Below = std::vector<std::pair<std::int64_t, Value>>;

template <class Value>
const Value& look_up(const Below<Value>& table, std::int64_t number) {
    return std::ranges::find_if(table, [=](const auto& row) { return number < row.first; })->second;
}

/// By operation, ranks and bytes.
const std::map<std::string_view, Below<Below<Choice>>>& open_mpi_rules() {
    // clang-format off
    static const std::map<std::string_view, Below<Below<Choice>>> rules{
        {"barrier", {
            {4, {{rest, doubling}}},
            {8, {{rest, {"k-ary", 8}}}},
            {64, {{rest, doubling}}},
            {256, {{rest, dissemination}}},
            {512, {{rest, in_order}}},
            {1024, {{rest, dissemination}}},
            {4096, {{rest, in_order}}},
            {rest, {{rest, dissemination}}}}},
        {"allreduce", {
            {4, {{8, ring}, {4 * K, doubling}, {8 * K, ring}, {16 * K, doubling}, {256 * K, ring},
                 {rest, rabenseifner}}},
            {8, {{16, ring}, {8 * K, doubling}, {rest, rabenseifner}}},
            {16, {{8 * K, doubling}, {rest, rabenseifner}}},
            {32, {{64, ring}, {4 * K, doubling}, {rest, rabenseifner}}},
            {64, {{128, ring}, {rest, rabenseifner}}},
            {128, {{256 * K, doubling}, {rest, rabenseifner}}},
            {256, {{128 * K, reduce_broadcast}, {256 * K, doubling}, {rest, rabenseifner}}},
            {512, {{4 * K, reduce_broadcast}, {rest, rabenseifner}}},
            {2048, {{2 * K, reduce_broadcast}, {16 * K, doubling}, {rest, rabenseifner}}},
            {4096, {{2 * K, reduce_broadcast}, {4 * K, ring}, {16 * K, doubling},
                    {rest, rabenseifner}}},
            {rest, {{2 * K, reduce_broadcast}, {16 * K, ring}, {32 * K, doubling},
                    {rest, rabenseifner}}}}},
        {"broadcast", {
            {4, {{32, pipeline}, {256, binary}, {512, pipeline}, {rest, linear}}},
            {8, {{64, binary}, {128, binomial}, {2 * K, binary}, {8 * K, binomial}, {M, linear},
                 {rest, quadnomial}}},
            {16, {{8, quadnomial}, {64, binary}, {4 * K, quadnomial}, {16 * K, binary},
                  {32 * K, binomial}, {rest, linear}}},
            {32, {{4 * K, quadnomial}, {M, binomial}, {rest, scatter_doubling}}},
            {64, {{2 * K, binomial}, {rest, quadnomial}}},
            {128, {{rest, quadnomial}}},
            {256, {{2, binomial}, {16 * K, binary}, {32 * K, linear}, {64 * K, binary},
                   {rest, quadnomial}}},
            {1024, {{16 * K, quadnomial}, {32 * K, binary}, {rest, quadnomial}}},
            {2048, {{512 * K, quadnomial}, {rest, scatter_doubling}}},
            {4096, {{256 * K, quadnomial}, {rest, scatter_doubling}}},
            {rest, {{8 * K, quadnomial}, {16 * K, binary}, {256 * K, quadnomial},
                    {rest, scatter_doubling}}}}},
        {"reduce", {
            {4, {{16, binary}, {32, pipeline}, {256 * K, linear}, {rest, pipeline}}},
            {8, {{64 * K, binary}, {256 * K, in_order}, {512 * K, linear}, {M, in_order},
                 {rest, linear}}},
            {16, {{8 * K, binary}, {rest, in_order}}},
            {32, {{4 * K, binary}, {rest, in_order}}},
            {rest, {{rest, in_order}}}}},
        {"scatter", {
            {4, {{rest, linear}}},
            {8, {{2 * K, binomial}, {4 * K, linear}, {8 * K, binomial}, {rest, linear}}},
            {32, {{16 * K, binomial}, {rest, linear}}},
            {64, {{512, binomial}, {8 * K, linear}, {16 * K, binomial}, {rest, linear}}},
            {rest, {{512, binomial}, {rest, linear}}}}},
        {"gather", {
            {4, {{rest, linear}}},
            {8, {{K, binomial}, {8 * K, linear}, {32 * K, binomial}, {rest, linear}}},
            {256, {{rest, binomial}}},
            {512, {{2 * K, binomial}, {8 * K, linear}, {rest, binomial}}},
            {rest, {{rest, binomial}}}}},
        {"allgather", {
            {32, {{rest, doubling}}},
            {64, {{K, doubling}, {64 * K, neighbour}, {rest, ring}}},
            {128, {{512, doubling}, {64 * K, neighbour}, {rest, ring}}},
            {256, {{512, doubling}, {128 * K, neighbour}, {512 * K, ring}, {M, neighbour},
                   {rest, ring}}},
            {512, {{32, doubling}, {128, bruck}, {K, doubling}, {128 * K, neighbour},
                   {512 * K, ring}, {M, neighbour}, {rest, ring}}},
            {1024, {{64, doubling}, {256, bruck}, {2 * K, doubling}, {rest, neighbour}}},
            {2048, {{4, doubling}, {8, bruck}, {16, doubling}, {32, bruck}, {256, doubling},
                    {512, bruck}, {4 * K, doubling}, {rest, neighbour}}},
            {4096, {{32, bruck}, {128, doubling}, {512, bruck}, {4 * K, doubling},
                    {rest, neighbour}}},
            {rest, {{2, doubling}, {8, bruck}, {16, doubling}, {512, bruck}, {4 * K, doubling},
                    {rest, neighbour}}}}},
        {"alltoall", {
            {8, {{512 * K, scattered}, {M, pairwise}, {rest, scattered}}},
            {16, {{rest, scattered}}},
            {32, {{4, scattered}, {512, bruck}, {rest, scattered}}},
            {64, {{512, bruck}, {rest, scattered}}},
            {256, {{K, bruck}, {256 * K, scattered}, {rest, pairwise}}},
            {512, {{K, bruck}, {32 * K, scattered}, {rest, pairwise}}},
            {1024, {{512, bruck}, {256 * K, scattered}, {rest, pairwise}}},
            {2048, {{512, bruck}, {rest, scattered}}},
            {4096, {{K, bruck}, {rest, scattered}}},
            {rest, {{2 * K, bruck}, {rest, scattered}}}}},
    };
    // clang-format on
    return rules;
}

bool is_power_of_two(Rank ranks) { return std::has_single_bit(static_cast<std::uint64_t>(ranks)); }

Choice open_mpi(std::string_view operation, Rank ranks, Bytes size) {
    const Choice choice = look_up(look_up(open_mpi_rules().at(operation), ranks), size);
    // These algorithms hand what they cannot do to another.
    if (operation == "allreduce" && choice.algorithm == ring.algorithm && size / element < ranks)
        return doubling;
    if (operation == "allgather" && choice.algorithm == doubling.algorithm &&
        !is_power_of_two(ranks))
        return bruck;
    return choice;
}

Choice mpich(std::string_view operation, Rank ranks, Bytes size) {
    const bool even = is_power_of_two(ranks);
    const bool splits =
        size / element >= static_cast<Rank>(std::bit_floor(static_cast<std::uint64_t>(ranks)));
    if (operation == "barrier") return dissemination;
    if (operation == "allreduce") return size > 8 && splits ? rabenseifner : doubling;
    if (operation == "reduce") return size > 2 * K && splits ? rabenseifner : in_order;
    if (operation == "broadcast") {
        if (ranks < 8 || size <= 12 * K) return in_order;
        return even && size <= 512 * K ? scatter_doubling : scatter_ring;
    }
    if (operation == "allgather") {
        if (Wide{size} * ranks >= Wide{even ? 512 : 80} * K) return ring;
        return even ? doubling : bruck;
    }
    if (operation == "alltoall") {
        if (size <= 256 && ranks >= 8) return bruck;
        return size <= 32 * K ? scattered : pairwise;
    }
    return binomial;
}

}  // namespace

Choice choice_of(const Library& library, std::string_view operation, Rank ranks, Bytes size) {
    require(library.name == "openmpi" || library.name == "mpich",
            "library: there is no '" + library.name + "'. Give openmpi or mpich.");
    if (operation == "allreduce" && size > 0 && size <= library.short_allreduce) return doubling;
    return (library.name == "mpich" ? mpich : open_mpi)(operation, ranks, size);
}

bool prefers_node_aware(const Library& library, Rank ranks, Rank per_node) {
    // On a single node MPICH keeps to its trees in shared memory, and Open MPI to its usual rules.
    return library.node_aware && per_node > 1 && (ranks > per_node || library.name == "mpich");
}

}  // namespace detour
