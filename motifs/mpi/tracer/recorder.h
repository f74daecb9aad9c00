// Writes the lines of one rank's trace. It must be the first include.
#pragma once
#define _GNU_SOURCE
// Libraries disagree on what is const in these two, so their declarations are set aside.
#define MPI_Psend_init declared_Psend_init
#define PMPI_Psend_init declared_PPsend_init
#define MPI_Pready_list declared_Pready_list
#define PMPI_Pready_list declared_PPready_list
#include <mpi.h>
#undef MPI_Psend_init
#undef PMPI_Psend_init
#undef MPI_Pready_list
#undef PMPI_Pready_list
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
// Copies of these in hundreds of wrappers would only make each recording wait for the compiler.
#define OUT_OF_LINE static __attribute__((noinline))

enum { kAny = -1, kNobody = -2, kBlocking = 0, kUnmodelled = -1, kBufferBytes = 1 << 22 };

static FILE* out;  // NULL while nothing is recorded
static char buffer[kBufferBytes];
static size_t filled;
static int64_t origin;
static int threaded;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

// Set during a wrapped call. What the library or the tracer calls meanwhile is not the program's.
PER_THREAD int inside;
enum { kDuplicating = 2 };  // its value while the program duplicates a communicator

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec - origin;
}

static void* allocate(size_t count, size_t size) {
    void* memory = calloc(count + 1, size);
    if (!memory) PMPI_Abort(MPI_COMM_WORLD, 1);
    return memory;
}

static void flush(void) {
    fwrite(buffer, 1, filled, out);
    filled = 0;
}

OUT_OF_LINE void text(const char* word) {
    size_t length = strlen(word);
    if (filled + length > kBufferBytes) flush();
    memcpy(buffer + filled, word, length);  // NOLINT(bugprone-not-null-terminated-result)
    filled += length;
}

// printf would cost more than a short message does.
OUT_OF_LINE void number(int64_t value) {
    char digits[24], *first = digits + sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    *--first = 0;
    do *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0) *--first = '-';
    *--first = ' ';
    text(first);
}

static void begin_line(const char* word) {
    if (threaded) pthread_mutex_lock(&mutex);
    text(word);
}

static void end_line(void) {
    text("\n");
    if (threaded) pthread_mutex_unlock(&mutex);
}

// Calls that are only counted, such as the tests of a polling loop, write no line of their own.
typedef struct Tally {
    const char *sort, *name;
    int64_t count;
    struct Tally* next;
} Tally;
static Tally* tallies;

OUT_OF_LINE void tally(Tally* entry) {
    if (threaded ? __atomic_fetch_add(&entry->count, 1, __ATOMIC_RELAXED) : entry->count++) return;
    pthread_mutex_lock(&mutex);
    entry->next = tallies, tallies = entry;
    pthread_mutex_unlock(&mutex);
}

#define TALLY(sort, name)                                      \
    do {                                                       \
        static Tally entry = {sort " ", "MPI_" name, 0, NULL}; \
        tally(&entry);                                         \
    } while (0)
