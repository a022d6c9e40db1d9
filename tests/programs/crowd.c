// Many threads or processes. Usage: crowd SCENARIO COUNT
//
//   threads     all alive at once; each works for half a millisecond once a line arrives
//   processes   one after another; each is a JIT with a perf map, and every 50th does some work
//   containers  such JITs, which all work, each with a mount namespace, a /tmp and a pid 1 of its
//   own residents   such JITs, which all work and stay until the last has
#include "cpu_time.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKER_INTERVAL = 50, STACK_SIZE = 64 << 10 };

static pthread_barrier_t all_started;

static void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        _exit(1);
    }
}

static void await_line(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

__attribute__((noinline)) static void *member(void *unused)
{
    pthread_barrier_wait(&all_started);
    FOR_CPU_SECONDS (0.0005) {
        for (volatile int turn = 20000; turn; turn--) {
        }
    }
    return unused;
}

static void threads(long count)
{
    pthread_t *all = calloc((size_t)count, sizeof *all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
    for (long i = 0; i < count; i++)
        require(all && pthread_create(&all[i], &attributes, member, NULL) == 0, "pthread_create");
    await_line();
    pthread_barrier_wait(&all_started);
    for (long i = 0; i < count; i++)
        pthread_join(all[i], NULL);
    free(all);
}

// Every process has its function at the same address, under the name job_NUMBER.
static void be_jit(long number, bool works)
{
    // push rbp; mov rbp, rsp; again: dec rdi; jnz again; pop rbp; ret
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                   0xcf, 0x75, 0xfb, 0x5d, 0xc3};
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(page != MAP_FAILED, "mmap");
    memcpy(page, code, sizeof code);
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "we");
    require(map, path);
    fprintf(map, "%" PRIxPTR " %zx job_%ld\n", (uintptr_t)page, sizeof code, number);
    fclose(map);
    FOR_CPU_SECONDS (works ? 0.004 : 0)
        ((void (*)(uint64_t))page)(next_slice());
}

static void processes(long count)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            be_jit(i, i % WORKER_INTERVAL == 0);
            _exit(0);
        }
        int status;
        require(wait(&status) > 0 && status == 0, "a child");
    }
}

// The recorder has this mount namespace open, and so will find the map after the process has gone.
static bool is_held(pid_t recorder, const char *namespace)
{
    bool is_found = false;
    for (int fd = 0; fd < sysconf(_SC_OPEN_MAX) && !is_found; fd++) {
        char path[64], link[64] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%d", recorder, fd);
        is_found = readlink(path, link, sizeof link - 1) > 0 && strcmp(link, namespace) == 0;
    }
    return is_found;
}

static void containers(long count)
{
    pid_t recorder = getppid();
    for (long i = 0; i < count; i++) {
        if (syscall(SYS_clone, CLONE_NEWNS | CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0) == 0) {
            require(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "mount");
            require(mount("none", "/tmp", "tmpfs", 0, NULL) == 0, "mount");
            char namespace[64] = "";
            require(readlink("/proc/self/ns/mnt", namespace, sizeof namespace - 1) > 0, "readlink");
            while (!is_held(recorder, namespace))
                usleep(5000);
            be_jit(i, true);
            _exit(0);
        }
        // Ten at a time.
        int status;
        require(i < 9 || (wait(&status) > 0 && status == 0), "a child");
    }
    while (wait(NULL) > 0) {
    }
}

static void residents(long count)
{
    int done[2], end[2];
    require(pipe(done) == 0 && pipe(end) == 0, "pipe");
    char byte = 0;
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            close(end[1]);
            be_jit(i, true);
            _exit(write(done[1], &byte, 1) != 1 || read(end[0], &byte, 1) != 0);
        }
        require(read(done[0], &byte, 1) == 1, "read");
    }
    close(end[1]);
    while (wait(NULL) > 0) {
    }
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } scenarios[] = {
        {"threads", threads},
        {"processes", processes},
        {"containers", containers},
        {"residents", residents},
    };
    for (size_t i = 0; count == 3 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            scenarios[i].run(strtol(arguments[2], NULL, 10));
            return 0;
        }
    }
    fputs("usage: crowd threads|processes|containers|residents COUNT\n", stderr);
    return 2;
}
