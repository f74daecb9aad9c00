// Opens a rank's trace at MPI_Init, and closes it at MPI_Finalize.
#pragma once
#include "wrap.h"
// After recorder.h, which asks for Linux's extensions.
#include <errno.h>
#include <link.h>

enum { kLongestPath = 4200 };

// The trace goes beside this library, so remote ranks need no setting but LD_PRELOAD.
static const char* beside_library(char* path, const char* name, int rank) {
    Dl_info self;
    const char* slash = dladdr(&out, &self) ? strrchr(self.dli_fname, '/') : NULL;
    int length = slash ? snprintf(path, kLongestPath - 32, "%.*s/", (int)(slash - self.dli_fname),
                                  self.dli_fname)
                       : 0;
    snprintf(path + (length < kLongestPath - 32 ? length : 0), 32, name, rank);
    return path;
}

// Leaves a file from which `detour trace` tells what went wrong.
static void report(const char* name, const char* first, const char* second) {
    char path[kLongestPath];
    FILE* file = fopen(beside_library(path, name, 0), "a");
    if (file) fprintf(file, "%s\n%s\n", first, second), fclose(file);
}

// The file of the MPI that a loaded library is or needs, if any.
static const char* mpi_of(const char* library) {
    void* loaded = *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!loaded) return NULL;
    void* function = dlsym(loaded, "PMPI_Get_version");
    dlclose(loaded);
    Dl_info found;
    return function && dladdr(function, &found) ? found.dli_fname : NULL;
}

// With the handles and constants of another MPI, the first call would crash.
static void require_one_mpi(void) {
    Dl_info self;
    struct link_map* library = NULL;
    const char* own = dladdr(&out, &self) ? mpi_of(self.dli_fname) : NULL;
    if (!own || dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &library)) return;
    for (; library; library = library->l_next) {
        const char* other = mpi_of(library->l_name);
        if (other && strcmp(other, own) != 0) report("other-mpi", own, other), _exit(1);
    }
}

static int world_rank;

static void start_recording(const char* name) {
    int size, level;
    char path[kLongestPath];
    MPI_Comm parent;
    PMPI_Comm_get_parent(&parent);
    if (out || parent != MPI_COMM_NULL) return;
    PMPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    PMPI_Query_thread(&level);
    threaded = level == MPI_THREAD_MULTIPLE;
    FILE* file = fopen(beside_library(path, "rank-%d.part", world_rank), "wx");
    if (!file && errno != EEXIST)
        perror(path);
    else if (size == 1 && (!file || !access(beside_library(path, "rank-0.txt", 0), F_OK)))
        report("each-alone", "", "");
    if (!file) return;
    setvbuf(file, NULL, _IONBF, 0);
    PMPI_Comm_create_keyval(on_duplicate, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    PMPI_Comm_set_attr(MPI_COMM_WORLD, keyval, NULL);
    time_an_empty_turn();
    thread_number = ++threads;
    out = file;
    text("detour-trace 2 rank"), number(world_rank), text(" of"), number(size);
    text("\nlocal "), text(name), text(" 1\n");
    origin = now();
}

static void stop_recording(void) {
    int64_t start = now();
    for (Tally* entry = tallies; entry; entry = entry->next)
        text(entry->sort), text(entry->name), number(entry->count), text("\n");
    text("MPI_Finalize"), number(start), number(start), text("\n");
    flush();
    int failed = ferror(out);
    failed |= fclose(out);
    out = NULL;
    char part[kLongestPath], whole[kLongestPath];
    beside_library(part, "rank-%d.part", world_rank);
    if (failed || rename(part, beside_library(whole, "rank-%d.txt", world_rank))) perror(part);
}

// clang-format off
#define INITIALIZES(name, ...)                                     \
    DEFINE(name, PARAMETERS(__VA_ARGS__)) {                        \
        REAL(name);                                                \
        if (inside) return real(ARGUMENTS(__VA_ARGS__));           \
        ENTER;                                                     \
        require_one_mpi();                                         \
        int result = real(ARGUMENTS(__VA_ARGS__));                 \
        if (result == MPI_SUCCESS) start_recording("MPI_" #name);  \
        return result;                                             \
    }
INITIALIZES(Init, int*, char***)
INITIALIZES(Init_thread, int*, char***, int, int*)

DEFINE(Finalize, void) {
    REAL(Finalize);
    if (out) stop_recording();
    return real();
}
// clang-format on
