// Writes one rank's trace, from MPI_Init to MPI_Finalize. It must be the first include.
#pragma once
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kAny = -1, kNobody = -2, kBlocking = 0, kUnmodelled = -1, kBufferBytes = 1 << 22 };

static FILE* out;  // NULL while nothing is recorded
static char path[4200], buffer[kBufferBytes];
static size_t filled;
static int64_t origin;
static int threaded, keyval, communicators = 1;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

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

static void text(const char* word) {
    size_t length = strlen(word);
    if (filled + length > kBufferBytes) flush();
    memcpy(buffer + filled, word, length);  // NOLINT(bugprone-not-null-terminated-result)
    filled += length;
}

// printf would cost more than a short message does.
static void number(int64_t value) {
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

static void begin_call(const char* name, int64_t start) {
    int64_t end = now();
    begin_line(name);
    number(start);
    number(end);
}

// Calls that are only counted, such as the tests of a polling loop, write no line of their own.
typedef struct Tally {
    const char *sort, *name;
    int64_t count;
    struct Tally* next;
} Tally;
static Tally* tallies;

static void tally(Tally* entry) {
    if (threaded) pthread_mutex_lock(&mutex);
    if (entry->count++ == 0) entry->next = tallies, tallies = entry;
    if (threaded) pthread_mutex_unlock(&mutex);
}

#define TALLY(sort)                                         \
    do {                                                    \
        static Tally entry = {sort " ", __func__, 0, NULL}; \
        tally(&entry);                                      \
    } while (0)

// Writes a communicator's members and returns its number.
static intptr_t define(MPI_Comm comm) {
    int inter, size;
    PMPI_Comm_test_inter(comm, &inter);
    if (inter) return kUnmodelled;
    MPI_Group group, world;
    PMPI_Comm_size(comm, &size);
    PMPI_Comm_group(comm, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    int* ranks = allocate(2 * (size_t)size, sizeof *ranks);
    int *members = ranks + size, foreign = 0;
    for (int i = 0; i < size; ++i) ranks[i] = i;
    PMPI_Group_translate_ranks(group, size, ranks, world, members);
    for (int i = 0; i < size; ++i) foreign |= members[i] == MPI_UNDEFINED;
    intptr_t id = kUnmodelled;
    if (!foreign) {
        begin_line("communicator");
        number(id = communicators++);
        for (int i = 0; i < size; ++i) number(members[i]);
        end_line();
    }
    free(ranks);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    return id;
}

// MPI calls this for every kind of duplication, in the same order on all members.
static int on_duplicate(MPI_Comm old, int key, void* extra, void* value, void* copy, int* keep) {
    (void)key, (void)extra, (void)value;
    *keep = out != NULL;
    if (*keep) *(void**)copy = (void*)define(old);
    return MPI_SUCCESS;
}

static int identify(MPI_Comm comm) {
    if (comm == MPI_COMM_WORLD) return 0;
    if (comm == MPI_COMM_NULL) return kUnmodelled;
    void* id;
    int found;
    PMPI_Comm_get_attr(comm, keyval, &id, &found);
    if (!found) PMPI_Comm_set_attr(comm, keyval, id = (void*)define(comm));
    return (int)(intptr_t)id;
}

static int place(MPI_Comm comm) {
    int rank;
    PMPI_Comm_rank(comm, &rank);
    return rank;
}

static int64_t bytes(int64_t count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0) PMPI_Type_size_x(type, &size);
    return count * size;
}

static int64_t mean(const int* counts, const MPI_Datatype* types, int step, MPI_Comm comm) {
    int size;
    int64_t sum = 0;
    PMPI_Comm_size(comm, &size);
    for (int i = 0; i < size; ++i) sum += bytes(counts[i], types[(size_t)i * step]);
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

static void arrival(int id, const MPI_Status* status) {
    message(" r", id, status->MPI_SOURCE, status->MPI_TAG, received(status), kBlocking);
}

static void completion(MPI_Request request, const MPI_Status* status) {
    if (request == MPI_REQUEST_NULL) return;
    int cancelled = 0;
    PMPI_Test_cancelled(status, &cancelled);
    text(cancelled ? " x" : " w"), number(handle(request));
    if (!cancelled)
        number(peer_of(status->MPI_SOURCE)), number(tag_of(status->MPI_TAG)),
            number(received(status));
}

// The trace goes beside this library, so remote ranks need no setting but LD_PRELOAD.
static void start_recording(const char* name) {
    int rank, size, level;
    Dl_info self;
    if (out || !dladdr(&out, &self) || !strrchr(self.dli_fname, '/')) return;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    PMPI_Query_thread(&level);
    threaded = level == MPI_THREAD_MULTIPLE;
    int folder = (int)(strrchr(self.dli_fname, '/') - self.dli_fname);
    snprintf(path, sizeof path, "%.*s/rank-%d.part", folder, self.dli_fname, rank);
    out = fopen(path, "wx");
    if (!out) {
        perror(path);
        return;
    }
    text("detour-trace 2 rank"), number(rank), text(" of"), number(size);
    text("\nlocal "), text(name), text(" 1\n");
    PMPI_Comm_create_keyval(on_duplicate, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    PMPI_Comm_set_attr(MPI_COMM_WORLD, keyval, NULL);
    origin = now();
}

int MPI_Init(int* argc, char*** argv) {
    int result = PMPI_Init(argc, argv);
    if (result == MPI_SUCCESS) start_recording(__func__);
    return result;
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
    int result = PMPI_Init_thread(argc, argv, required, provided);
    if (result == MPI_SUCCESS) start_recording(__func__);
    return result;
}

int MPI_Finalize(void) {
    if (!out) return PMPI_Finalize();
    int64_t start = now();
    for (Tally* entry = tallies; entry; entry = entry->next)
        text(entry->sort), text(entry->name), number(entry->count), text("\n");
    text(__func__), number(start), number(start), text("\n");
    flush();
    int failed = ferror(out);
    failed |= fclose(out);
    out = NULL;
    char whole[sizeof path];
    snprintf(whole, sizeof whole, "%.*s.txt", (int)(strlen(path) - strlen(".part")), path);
    if (failed || rename(path, whole)) perror(path);
    return PMPI_Finalize();
}
