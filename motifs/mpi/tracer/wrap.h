// Makes the wrapper of an MPI function from the types of its parameters, which it names a, b, c...
#pragma once
#include "actions.h"
#include "polling.h"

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

// Fortran's bindings call the C function under either of its names, so a wrapper has both. SUFFIX
// is _c for the forms with large counts, which are recorded under the plain name.
#define SUFFIX
#define PASTED(prefix, name, suffix) prefix##name##suffix
#define JOINED(prefix, name, suffix) PASTED(prefix, name, suffix)
#define SYMBOL(prefix, name) JOINED(prefix, name, SUFFIX)
#define QUOTED(word) #word
#define STRING(word) QUOTED(word)
#define DEFINE(name, ...)                                                                     \
    int SYMBOL(PMPI_, name)(__VA_ARGS__) __attribute__((alias(STRING(SYMBOL(MPI_, name)))));  \
    int SYMBOL(MPI_, name)(__VA_ARGS__)
// Declares `real`, the library's own function.
#define REAL(name)                                   \
    static __typeof__(&SYMBOL(PMPI_, name)) real;    \
    if (!real) real = (__typeof__(real))function_named(STRING(SYMBOL(PMPI_, name)))
// It is undone even if an error handler throws.
#define ENTER __attribute__((cleanup(leave), unused)) int entered = inside = 1

// `before` runs ahead of the call. If `happened`, `actions` fill its line; `id` is that of `comm`.
// Otherwise the call was a poll that found nothing.
#define WRAP(name, comm, before, happened, actions, ...)           \
    DEFINE(name, PARAMETERS(__VA_ARGS__)) {                        \
        REAL(name);                                                \
        if (!out || inside) return real(ARGUMENTS(__VA_ARGS__));   \
        ENTER;                                                     \
        int64_t start = begin_timing();                            \
        before;                                                    \
        int result = real(ARGUMENTS(__VA_ARGS__));                 \
        if (result != MPI_SUCCESS) {                               \
            TALLY("unmodelled", #name);                            \
        } else if (happened) {                                     \
            int id = identify(comm);                               \
            begin_call("MPI_" #name, start);                       \
            if (id == kUnmodelled) text(" u"); else actions;       \
            end_line();                                            \
        } else {                                                   \
            TALLY("local", #name);                                 \
            found_nothing(start);                                  \
        }                                                          \
        return result;                                             \
    }

#define COUNT(sort, name, before, ...)                             \
    DEFINE(name, PARAMETERS(__VA_ARGS__)) {                        \
        REAL(name);                                                \
        if (!out || inside) return real(ARGUMENTS(__VA_ARGS__));   \
        before;                                                    \
        TALLY(sort, #name);                                        \
        return real(ARGUMENTS(__VA_ARGS__));                       \
    }
// A local call may run a callback of the program, whose calls are recorded as usual.
#define LOCAL(name, ...) COUNT("local", name, , __VA_ARGS__)
#define OTHER(name, ...) COUNT("unmodelled", name, ENTER, __VA_ARGS__)

#define KEEP(status) MPI_Status own = {0}; if (status == MPI_STATUS_IGNORE) status = &own
// clang-format on

static int threads;
PER_THREAD int thread_number;  // from 1, which is the thread that called MPI_Init

static void* function_named(const char* name) {
    void* function = dlsym(RTLD_NEXT, name);
    if (!function) fprintf(stderr, "detour trace: this MPI has no %s.\n", name), _exit(1);
    return function;
}

static void leave(const int* entered) { (void)entered, inside = 0; }

static void begin_call(const char* name, int64_t start) {
    int64_t end = now();
    begin_line(name), number(start), number(end);
    if (threaded && !thread_number) thread_number = ++threads;
    if (thread_number > 1) text(" t"), number(thread_number - 1);
    end_polling();
}
