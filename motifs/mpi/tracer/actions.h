// Writes the actions on a call's line: messages, their sizes, and completed requests.
#pragma once
#include "communicators.h"

static int has_cancelled;

static int64_t bytes(int64_t count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0) PMPI_Type_size_x(type, &size);
    return count * size;
}

// What a collective sends to each peer, or receives. A step of 0 gives all peers the same.
typedef struct {
    const void* counts;
    size_t count_width, count_step;
    const MPI_Datatype* types;
    size_t type_step;
} Blocks;
#define EQUAL(count, type) ((Blocks){&count, sizeof count, 0, &type, 0})
#define VARYING(counts, type) ((Blocks){counts, sizeof *counts, 1, &type, 0})
#define TYPED(counts, types) ((Blocks){counts, sizeof *counts, 1, types, 1})

static int64_t block(Blocks blocks, size_t peer) {
    size_t at = peer * blocks.count_step;
    int64_t count = blocks.count_width == sizeof(int) ? ((const int*)blocks.counts)[at]
                                                      : ((const MPI_Count*)blocks.counts)[at];
    return bytes(count, blocks.types[peer * blocks.type_step]);
}

static int64_t mean(Blocks blocks, MPI_Comm comm) {
    int size;
    int64_t sum = 0;
    PMPI_Comm_size(comm, &size);
    for (int i = 0; i < size; ++i) sum += block(blocks, i);
    return sum / size;
}

static int64_t received(const MPI_Status* status) {
    MPI_Count size = 0;
    PMPI_Get_elements_x(status, MPI_BYTE, &size);
    return size < 0 ? 0 : size;
}

static int64_t handle(MPI_Request request) { return (int64_t)(intptr_t)request; }
static int peer_of(int rank) {
    return rank == MPI_PROC_NULL ? kNobody : rank == MPI_ANY_SOURCE ? kAny : rank;
}
static int tag_of(int tag) { return tag == MPI_ANY_TAG ? kAny : tag; }

static void message(const char* action, int id, int peer, int tag, int64_t size, int64_t request) {
    text(action), number(id), number(peer_of(peer)), number(tag_of(tag)), number(size),
        number(request);
}

static void arrival(const char* action, int id, const MPI_Status* status) {
    message(action, id, status->MPI_SOURCE, status->MPI_TAG, received(status), kBlocking);
}

static int was_cancelled(const MPI_Status* status) {
    int cancelled = 0;
    if (has_cancelled) PMPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

static void outcome(const char* action, MPI_Request request, const MPI_Status* status) {
    text(action), number(handle(request)), number(peer_of(status->MPI_SOURCE));
    number(tag_of(status->MPI_TAG)), number(received(status));
}

static void completion(MPI_Request request, const MPI_Status* status) {
    if (request == MPI_REQUEST_NULL) return;
    if (was_cancelled(status))
        text(" x"), number(handle(request));
    else
        outcome(" w", request, status);
}

// The peers of a neighbourhood collective, in the order of its blocks.
typedef struct {
    int sources, targets, on_grid;
    int* ranks;  // the sources, and then the targets
} Neighbours;

static Neighbours neighbours_in(MPI_Comm comm) {
    int topology, sources = 0, targets, weighted;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_DIST_GRAPH) {
        PMPI_Dist_graph_neighbors_count(comm, &sources, &targets, &weighted);
        int* ranks = allocate(2 * ((size_t)sources + targets), sizeof *ranks);
        int* weights = ranks + sources + targets;
        PMPI_Dist_graph_neighbors(comm, sources, ranks, weights, targets, ranks + sources,
                                  weights + sources);
        return (Neighbours){sources, targets, 0, ranks};
    }
    if (topology == MPI_CART)
        PMPI_Cartdim_get(comm, &sources), sources *= 2;
    else
        PMPI_Graph_neighbors_count(comm, place(comm), &sources);
    int* ranks = allocate(2 * (size_t)sources, sizeof *ranks);
    if (topology == MPI_CART) {
        for (int i = 0; i < sources; i += 2)
            PMPI_Cart_shift(comm, i / 2, 1, ranks + i, ranks + i + 1);
    } else {
        PMPI_Graph_neighbors(comm, place(comm), sources, ranks);
    }
    memcpy(ranks + sources, ranks, sources * sizeof *ranks);
    return (Neighbours){sources, sources, topology == MPI_CART, ranks};
}

// On a grid the tag is the direction of travel, since both neighbours may be one rank.
static void exchange(const char* send, const char* receive, int id, MPI_Comm comm, Blocks sent,
                     Blocks taken, int64_t request) {
    Neighbours near = neighbours_in(comm);
    int messages = 0;
    for (int i = 0; i < near.sources + near.targets; ++i) {
        int peer = near.ranks[i], target = i - near.sources;
        if (peer == MPI_PROC_NULL) continue;
        ++messages;
        if (target < 0)
            message(receive, id, peer, near.on_grid ? i ^ 1 : 0, block(taken, i), request);
        else
            message(send, id, peer, near.on_grid ? target : 0, block(sent, target), request);
    }
    if (!messages) message(send, id, MPI_PROC_NULL, 0, 0, request);
    free(near.ranks);
}
