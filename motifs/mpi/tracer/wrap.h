// Makes the wrapper of an MPI function from the types of its parameters, which it names a, b, c...
#pragma once
#include "recorder.h"

// clang-format off
#define P1(A) A a
#define P2(A, B) P1(A), B b
#define P3(A, B, C) P2(A, B), C c
#define P4(A, B, C, D) P3(A, B, C), D d
#define P5(A, B, C, D, E) P4(A, B, C, D), E e
#define P6(A, B, C, D, E, F) P5(A, B, C, D, E), F f
#define P7(A, B, C, D, E, F, G) P6(A, B, C, D, E, F), G g
#define P8(A, B, C, D, E, F, G, H) P7(A, B, C, D, E, F, G), H h
#define P9(A, B, C, D, E, F, G, H, I) P8(A, B, C, D, E, F, G, H), I i
#define P10(A, B, C, D, E, F, G, H, I, J) P9(A, B, C, D, E, F, G, H, I), J j
#define P11(A, B, C, D, E, F, G, H, I, J, K) P10(A, B, C, D, E, F, G, H, I, J), K k
#define P12(A, B, C, D, E, F, G, H, I, J, K, L) P11(A, B, C, D, E, F, G, H, I, J, K), L l
#define P13(A, B, C, D, E, F, G, H, I, J, K, L, M) P12(A, B, C, D, E, F, G, H, I, J, K, L), M m
#define A1 a
#define A2 A1, b
#define A3 A2, c
#define A4 A3, d
#define A5 A4, e
#define A6 A5, f
#define A7 A6, g
#define A8 A7, h
#define A9 A8, i
#define A10 A9, j
#define A11 A10, k
#define A12 A11, l
#define A13 A12, m
#define PICK(a, b, c, d, e, f, g, h, i, j, k, l, m, chosen, ...) chosen
#define PARAMETERS(...) \
    PICK(__VA_ARGS__, P13, P12, P11, P10, P9, P8, P7, P6, P5, P4, P3, P2, P1, )(__VA_ARGS__)
#define ARGUMENTS(...) PICK(__VA_ARGS__, A13, A12, A11, A10, A9, A8, A7, A6, A5, A4, A3, A2, A1, )

typedef const void* In;
typedef void* Out;
typedef const int* Ints;
typedef MPI_Datatype Type;
typedef MPI_Comm Comm;
typedef MPI_Request* Request;
typedef MPI_Status* Status;

// `before` runs ahead of the call. If `happened`, `actions` fill its line; `id` is that of `comm`.
#define WRAP(name, comm, before, happened, actions, ...)       \
    int MPI_##name(PARAMETERS(__VA_ARGS__)) {                  \
        if (!out) return PMPI_##name(ARGUMENTS(__VA_ARGS__));  \
        int64_t start = now();                                 \
        before;                                                \
        int result = PMPI_##name(ARGUMENTS(__VA_ARGS__));      \
        if (result != MPI_SUCCESS) {                           \
            TALLY("unmodelled");                               \
        } else if (happened) {                                 \
            int id = identify(comm);                           \
            begin_call(__func__, start);                       \
            if (id == kUnmodelled) text(" u"); else actions;   \
            end_line();                                        \
        } else {                                               \
            TALLY("local");                                    \
        }                                                      \
        return result;                                         \
    }
// clang-format on
