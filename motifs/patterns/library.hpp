#pragma once

#include <string>
#include <string_view>

#include "core/time.hpp"

namespace detour {

/// An MPI library, as far as it chooses the algorithms of collectives.
struct Library {
    std::string name = "openmpi";  ///< Or "mpich".
    /// Whether it first gathers a node's ranks, so that only one of them uses the network.
    bool node_aware = true;
    /// An allreduce of up to so many bytes uses recursive doubling, whatever the rules say.
    Bytes short_allreduce = 0;
};

/// What a program's collectives depend on, beside the program.
struct Lowering {
    Library library;
    Rank ranks_per_node = 1;
    bool chooses = false;      ///< Whether a collective without an algorithm takes the library's.
    bool knows_nodes = false;  ///< Whether the network tells which ranks share a node.
};

struct Choice {
    std::string_view algorithm;
    std::int64_t radix = 2;
};

/// The algorithm that a library takes where it pays no heed to nodes.
Choice choice_of(const Library& library, std::string_view operation, Rank ranks, Bytes size);

/// Whether it takes the algorithm "node-aware" instead.
bool prefers_node_aware(const Library& library, Rank ranks, Rank per_node);

}  // namespace detour
