// Native workloads whose true profiles are known. Usage: native SCENARIO SECONDS [COUNT]
#include "cpu_time.h"
#include "multiply.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// Keeps a function whole, under its own name and with its own frame.
#ifdef __clang__
#define KEPT __attribute__((noinline, not_tail_called)) static
#else
#define KEPT __attribute__((noipa)) static
#endif
#define NO_TAIL_CALL() __asm__ volatile("")

// The same dependent chain everywhere, so that time is in proportion to `turns`.
#define SPIN(turns)                                                                                \
    do {                                                                                           \
        volatile uint64_t result[32];                                                              \
        uint64_t value = 3;                                                                        \
        for (uint64_t turn = (turns); turn; turn--)                                                \
            __asm__ volatile(FOUR_SQUARINGS : "+r"(value));                                        \
        result[value % 32] = value;                                                                \
        (void)result[value % 32];                                                                  \
    } while (0)

#define DEFINE_LEAF(name)                                                                          \
    KEPT void name(uint64_t turns)                                                                 \
    {                                                                                              \
        SPIN(turns);                                                                               \
    }
#define DEFINE_CALLER(name, callee)                                                                \
    KEPT void name(uint64_t turns)                                                                 \
    {                                                                                              \
        callee(turns);                                                                             \
        NO_TAIL_CALL();                                                                            \
    }

static double seconds;
static long count;

static void cxx_method(uint64_t) __asm__("_ZN6engine6ParserIiE5parseEm");
static void rust_legacy(uint64_t) __asm__("_ZN4demo5lexer4scan17h0123456789abcdefE");
static void rust_v0(uint64_t) __asm__("_RNvNtCs1234_4demo4eval3run");
static void compiler_clone(uint64_t) __asm__("cloned.constprop.0");

// clang-format off
DEFINE_LEAF(hot)
DEFINE_LEAF(cold)
DEFINE_LEAF(cxx_method)
DEFINE_LEAF(rust_legacy)
DEFINE_LEAF(rust_v0)
DEFINE_LEAF(compiler_clone)
DEFINE_CALLER(calls_hot, hot)
DEFINE_CALLER(calls_cold, cold)
// clang-format on

KEPT void split(void)
{
    FOR_CPU_SECONDS (seconds) {
        uint64_t slice = next_slice();
        calls_hot(3 * slice);
        calls_cold(slice);
    }
}

KEPT void mangled(void)
{
    FOR_CPU_SECONDS (seconds) {
        cxx_method(next_slice());
        rust_legacy(next_slice());
        rust_v0(next_slice());
        compiler_clone(next_slice());
    }
}

KEPT void recurse(long depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        split();
    NO_TAIL_CALL();
}

KEPT void deep(void)
{
    recurse(count);
    NO_TAIL_CALL();
}

KEPT void huge_frame(void)
{
    char bytes[200000];
    memset(bytes, 1, sizeof bytes);
    split();
    __asm__ volatile("" : : "r"(bytes) : "memory");
}

// Realigning a stack that also grows makes gcc describe the frame with expressions.
KEPT void realigned(void)
{
    _Alignas(256) char aligned[256];
    char *grown = __builtin_alloca((size_t)count + 64);
    split();
    __asm__ volatile("" : : "r"(aligned), "r"(grown) : "memory");
}

KEPT void on_signal(int number)
{
    (void)number;
    split();
    NO_TAIL_CALL();
}

KEPT void signalled(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

// The signal comes in the middle of a function, and not at the end of a system call.
KEPT void alarmed(void)
{
    signal(SIGALRM, on_signal);
    ualarm(20000, 0);
    calls_cold(100000000);
    NO_TAIL_CALL();
}

KEPT void reads_clock(void)
{
    FOR_CPU_SECONDS (seconds) {
        struct timespec now;
        for (int i = 0; i < 400000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    }
}

// Built with -fno-builtin, so that this goes through the PLT to a function that does next to
// nothing.
KEPT void calls_library(void)
{
    FOR_CPU_SECONDS (seconds) {
        for (long i = 0; i < 200000;)
            i = labs(i) + 1;
    }
}

KEPT void faults_pages(void)
{
    FOR_CPU_SECONDS (seconds) {
        enum { SIZE = 1 << 20 };
        volatile char *pages =
            mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t offset = 0; offset < SIZE; offset += 4096)
            pages[offset] = 1;
        munmap((void *)pages, SIZE);
    }
}

KEPT void *worker(void *name)
{
    pthread_setname_np(pthread_self(), name);
    FOR_CPU_SECONDS (strcmp(name, "busy") == 0 ? 0.75 * seconds : 0.25 * seconds)
        hot(4 * next_slice());
    return NULL;
}

KEPT void threads(void)
{
    pthread_t busy, lazy;
    pthread_create(&busy, NULL, worker, (char[]){"busy"});
    pthread_create(&lazy, NULL, worker, (char[]){"lazy"});
    pthread_join(busy, NULL);
    pthread_join(lazy, NULL);
}

// A thread exists before a recorder attaches; the rest starts once a line arrives.
KEPT void *await_line(void *unused)
{
    puts("ready");
    fflush(stdout);
    getchar();
    threads();
    return unused;
}

KEPT void threads_on_request(void)
{
    pthread_t waiter;
    pthread_create(&waiter, NULL, await_line, NULL);
    pthread_join(waiter, NULL);
}

KEPT void phases(void)
{
    FOR_CPU_SECONDS (seconds / 2)
        calls_hot(next_slice());
    usleep(400000);
    FOR_CPU_SECONDS (seconds / 2)
        calls_cold(next_slice());
}

// Each library takes the other's place, `count` times.
KEPT void swaps_libraries(void)
{
    for (long turn = 0; turn < count; turn++) {
        void *library = dlopen(turn % 2 ? "./odd.so" : "./even.so", RTLD_NOW);
        void (*run)(uint64_t) = (void (*)(uint64_t))dlsym(library, turn % 2 ? "odd" : "even");
        FOR_CPU_SECONDS (seconds / (double)count)
            run(next_slice());
        dlclose(library);
    }
}

static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

KEPT void rests(double duration)
{
    usleep((useconds_t)(duration * 1e6));
    NO_TAIL_CALL();
}

// Sleeps for three parts of the time and works for one, `count` times. A busy machine stretches the
// sleeps, so it prints what they took.
KEPT void naps(void)
{
    double asleep = 0;
    for (long turn = 0; turn < count; turn++) {
        double start = wall_seconds();
        rests(0.75 * seconds * slowness() / (double)count);
        asleep += wall_seconds() - start;
        FOR_CPU_SECONDS (0.25 * seconds / (double)count)
            calls_hot(next_slice());
    }
    printf("%f %f\n", asleep, cpu_seconds());
}

// Computes, faults and sleeps in turn, below a frame that is larger than any copy of the stack.
KEPT void three_kinds(void)
{
    enum { TURNS = 8 };
    char bytes[200000];
    memset(bytes, 1, sizeof bytes);
    seconds /= 2 * TURNS;
    for (int turn = 0; turn < TURNS; turn++) {
        split();
        faults_pages();
        rests(seconds * slowness() / 2);
    }
    __asm__ volatile("" : : "r"(bytes) : "memory");
}

int main(int argument_count, char **arguments)
{
#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(split),        SCENARIO(mangled),         SCENARIO(deep),
        SCENARIO(huge_frame),   SCENARIO(realigned),       SCENARIO(signalled),
        SCENARIO(alarmed),      SCENARIO(reads_clock),     SCENARIO(calls_library),
        SCENARIO(faults_pages), SCENARIO(threads),         SCENARIO(threads_on_request),
        SCENARIO(phases),       SCENARIO(swaps_libraries), SCENARIO(naps),
        SCENARIO(three_kinds),
    };
    for (size_t i = 0; argument_count > 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            seconds = strtod(arguments[2], NULL);
            count = argument_count > 3 ? strtol(arguments[3], NULL, 10) : 0;
            scenarios[i].run();
            return 0;
        }
    }
    fputs("usage: native SCENARIO SECONDS [COUNT]\n", stderr);
    return 2;
}
