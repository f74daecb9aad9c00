// Polling loops under a clock of the program's own, which only the tracer sees and which only
// `pass` moves. Each loop polls in vain 100 times, and then finds a message with the loop's tag.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { kNever = 99, kTurns = 100 };
static long wall, cpu, sleeps;

static int is_tracer(const void* caller) {
    Dl_info found;
    return dladdr(caller, &found) && strstr(found.dli_fname, "detour-tracer");
}

int clock_gettime(clockid_t clock, struct timespec* time) {
    if (!is_tracer(__builtin_return_address(0))) return syscall(SYS_clock_gettime, clock, time);
    long now = clock == CLOCK_THREAD_CPUTIME_ID ? cpu : wall;
    *time = (struct timespec){now / 1000000000, now % 1000000000};
    return 0;
}

int getrusage(__rusage_who_t who, struct rusage* usage) {
    int result = syscall(SYS_getrusage, who, usage);
    usage->ru_nvcsw = sleeps;
    return result;
}

typedef struct {
    long running, absent, sleeps;
} Pause;

static void pass(Pause pause) {
    wall += pause.running + pause.absent, cpu += pause.running, sleeps += pause.sleeps;
}

static int poll(int kind, int tag, MPI_Request* request) {
    int found = 0, which, value;
    MPI_Message message;
    MPI_Status status;
    if (kind == 0) MPI_Test(request, &found, &status);
    if (kind == 1) MPI_Testany(1, request, &which, &found, &status);
    if (kind == 2) MPI_Testall(1, request, &found, &status);
    if (kind == 3) MPI_Testsome(1, request, &found, &which, &status);
    if (kind == 4) MPI_Request_get_status(*request, &found, &status);
    if (kind == 5) MPI_Iprobe(0, tag, MPI_COMM_WORLD, &found, &status);
    if (kind == 6) MPI_Improbe(0, tag, MPI_COMM_WORLD, &found, &message, &status);
    if (found && kind == 4) MPI_Wait(request, &status);
    if (found && kind == 5) MPI_Recv(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &status);
    if (found && kind == 6) MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    return found;
}

static void loop(int tag, int kind, Pause pause, MPI_Request* never) {
    int value;
    MPI_Request send, receive, none = MPI_REQUEST_NULL;
    MPI_Isend(&tag, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &send);
    if (kind < 5) MPI_Irecv(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &receive);
    pass((Pause){7000, 0, 0});
    for (int turn = 0; turn < kTurns; ++turn) {
        poll(kind, kNever, never);
        poll(0, 0, &none);
        pass(pause);
    }
    while (!poll(kind, tag, &receive)) continue;
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
    int tag = 0, value;
    MPI_Request never;
    MPI_Init(&argc, &argv);
    MPI_Irecv(&value, 1, MPI_INT, 0, kNever, MPI_COMM_WORLD, &never);
    for (int kind = 0; kind < 7; ++kind) {
        loop(tag++, kind, (Pause){50, 0, 0}, &never);
        loop(tag++, kind, (Pause){500, 0, 0}, &never);
    }
    loop(tag++, 0, (Pause){100000, 0, 0}, &never);      // works
    loop(tag++, 0, (Pause){5000, 4000000, 0}, &never);  // loses its core
    loop(tag++, 0, (Pause){5000, 100000, 1}, &never);   // backs off
    loop(tag++, 0, (Pause){90000, 60000, 1}, &never);   // works and sleeps
    loop(tag++, 0, (Pause){5000, 4000000, 1}, &never);  // waits for a disk
    MPI_Cancel(&never);
    MPI_Wait(&never, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
