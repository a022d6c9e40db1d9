// Usage: testjit [SETTING=VALUE...]
//
//   scenario  split, reuse, reshape, move, fork, neighbour, replaced, damaged, many, churn, loops,
//             tiers or exec
//   announce  dump, map, both, odd-dump (another file name), zeroed-dump (no code bytes), none,
//             unmarked-dump (code.dump, which is not mapped), bad-version or bad-flags
//   when      first; buffered (true times, written at exit); after (announced once it has run)
//   memory    private, shared, memfd, data (the program's own) or flipped (between write and run)
//   frames    pointer; plain (no frame pointer); traceable (from its entry only);
//             opaque (which only unwind data explains)
//   unwind-data  none, bare, perf, spec, spec-unmoved or jitlink
//   lines     none, true or shifted; with source=PATH
//   seconds, count, hot-name
#include "../cpu_time.h"
#include "jit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct settings settings = {
    .scenario = "split",
    .announce = "dump",
    .when = "first",
    .memory = "private",
    .frames = "pointer",
    .unwind = "none",
    .lines = "none",
    .hot_name = "hot",
    .source = "program.toy",
    .seconds = 1,
};

bool is(const char *setting, const char *value)
{
    return strcmp(setting, value) == 0;
}

void put(struct bytes *bytes, const void *data, size_t size)
{
    if (size > sizeof bytes->data - bytes->size)
        abort();
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

void put32(struct bytes *bytes, uint32_t value)
{
    put(bytes, &value, sizeof value);
}

void put64(struct bytes *bytes, uint64_t value)
{
    put(bytes, &value, sizeof value);
}

static void run_for(const struct function *function, double share)
{
    FOR_CPU_SECONDS (settings.seconds *share)
        call(function, 4 * next_slice());
}

static void announce_and_run(struct function function, double share)
{
    announce(&function, 1);
    run_for(&function, share);
}

// calls_hot > hot takes three parts, and calls_cold > cold one.
static void split(void)
{
    struct function functions[4];
    functions[0] = compile_leaf(settings.hot_name, NULL);
    functions[1] = compile_leaf("cold", NULL);
    functions[2] = compile_caller("calls_hot", &functions[0]);
    functions[3] = compile_caller("calls_cold", &functions[1]);
    if (!is(settings.when, "after"))
        announce(functions, 4);
    FOR_CPU_SECONDS (settings.seconds) {
        uint64_t slice = next_slice();
        call(&functions[2], 3 * slice);
        call(&functions[3], slice);
    }
    if (is(settings.when, "after"))
        announce(functions, 4);
}

// One address holds `first` for three parts of the time and `second` for one, `count` times over.
static void reuse(void)
{
    uint8_t *address = compile_leaf("", NULL).address;
    long rounds = settings.count ? settings.count : 1;
    for (long round = 0; round < rounds; round++) {
        announce_and_run(compile_leaf("first", address), 0.75 / (double)rounds);
        announce_and_run(compile_leaf("second", address), 0.25 / (double)rounds);
    }
}

// As above, but only `first` has a frame pointer. Its rules would skip the caller of `second`.
static void reshape(void)
{
    struct function leaf = compile_leaf("", NULL);
    compile_leaf("", NULL); // room for the longer of the two
    struct function caller = compile_caller("caller", &leaf);
    announce(&caller, 1);
    for (long round = 0; round < 2 * settings.count; round++) {
        settings.frames = round % 2 ? "plain" : "pointer";
        leaf = compile_leaf(round % 2 ? "second" : "first", leaf.address);
        announce(&leaf, 1);
        run_for(&caller, 0.5 / (double)settings.count);
    }
}

// `mover` runs for half the time, at two addresses. Its first then holds unannounced code for a
// quarter, and that of a function which moved there from afar for the last.
static void move(void)
{
    struct function mover = compile_leaf("mover", NULL);
    announce(&mover, 1);
    run_for(&mover, 0.25);
    uint8_t *vacated = mover.address;
    announce_move(&mover, move_code(&mover));
    run_for(&mover, 0.25);
    struct function squatter = compile_other_leaf("", vacated);
    run_for(&squatter, 0.25);
    struct function newcomer = compile_leaf("newcomer", NULL);
    announce(&newcomer, 1);
    compile_leaf("", vacated);
    announce_move(&newcomer, vacated);
    run_for(&newcomer, 0.25);
}

// Both processes run `inherited`, and then each its own function at that same address. The child
// stays with `inherited` until well after the parent has replaced it.
static void forked(void)
{
    struct function inherited = compile_leaf("inherited", NULL);
    announce(&inherited, 1);
    run_for(&inherited, 0.125);
    announce_flush();
    if (fork() == 0) {
        prctl(PR_SET_NAME, "child");
        if (!settings.count)
            announce_open(); // or else it goes on writing to its parent's dump
        run_for(&inherited, 0.375);
        announce_and_run(compile_leaf("in_child", inherited.address), 0.125);
        announce_flush();
        _exit(0);
    }
    announce_and_run(compile_leaf("in_parent", inherited.address), 0.375);
    wait(NULL);
}

// Unannounced code lies right after an announced function.
static void neighbour(void)
{
    struct function known = compile_leaf("known", NULL), unknown = compile_leaf("", NULL);
    announce_and_run(known, 0.75);
    run_for(&unknown, 0.25);
}

// Unannounced code runs, and much later something else is announced in its place.
static void replaced(void)
{
    struct function secret = compile_other_leaf("", NULL);
    run_for(&secret, 0.25);
    usleep(400000);
    announce_and_run(compile_leaf("successor", secret.address), 0.75);
}

static void damaged(void)
{
    announce_and_run(compile_leaf("before", NULL), 0.75);
    announce_damage();
    announce_and_run(compile_leaf("after", NULL), 0.25);
}

static void many(void)
{
    for (long i = 0; i < settings.count - 4; i++) {
        char name[64];
        snprintf(name, sizeof name, "generated_function_%ld", i);
        struct function function = compile_leaf(name, NULL);
        announce(&function, 1);
    }
    split();
}

// Compiles, runs and discards functions for ever, `count` in a millisecond or so. They overlap
// their predecessors at odd offsets, in memory that is mapped anew every so often. `steady` stays.
static void churn(void)
{
    enum { ARENA_SIZE = 64 << 10, JOBS_IN_ARENA = 1500, ARENA_COUNT = 1 << 20 };
    struct function steady = compile_leaf("steady", NULL);
    announce(&steady, 1);
    uint8_t *space = mmap(NULL, (size_t)ARENA_SIZE * ARENA_COUNT, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            *arena = NULL;
    if (space == MAP_FAILED)
        abort();
    munmap(space, (size_t)ARENA_SIZE * ARENA_COUNT);
    size_t number = 0;
    FOR_CPU_SECONDS (settings.seconds) {
        for (long i = 0; i < settings.count; i++, number++) {
            if (number % JOBS_IN_ARENA == 0) {
                if (arena)
                    munmap(arena, ARENA_SIZE);
                arena =
                    mmap(space + number / JOBS_IN_ARENA % ARENA_COUNT * ARENA_SIZE, ARENA_SIZE,
                         PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            }
            char name[32];
            snprintf(name, sizeof name, "job_%zu", number);
            struct function job =
                compile_leaf(name, arena + number % JOBS_IN_ARENA * 71 % (ARENA_SIZE - 256));
            announce(&job, 1);
            call(&job, 3 * next_slice() / (uint64_t)settings.count);
        }
        call(&steady, next_slice());
    }
}

static void loops(void)
{
    struct function functions[2];
    functions[0] = compile_two_loops("two_loops");
    functions[1] = compile_caller("calls_loops", &functions[0]);
    announce(functions, 2);
    FOR_CPU_SECONDS (settings.seconds)
        call(&functions[1], next_slice());
}

static void tiers(void)
{
    announce_and_run(compile_leaf("JS:^work /app/main.js:3:15", NULL), 0.25);
    announce_and_run(compile_leaf("JS:*work /app/main.js:3:15", NULL), 0.75);
}

// The new program writes its files under the same names.
static void exec_self(void)
{
    announce_and_run(compile_leaf("before_exec", NULL), 1);
    char format[64], seconds[64];
    snprintf(format, sizeof format, "announce=%s", settings.announce);
    snprintf(seconds, sizeof seconds, "seconds=%f", settings.seconds);
    execl("/proc/self/exe", "testjit", format, seconds, NULL);
}

static bool take_setting(const char *argument)
{
    const char *seconds = NULL, *count = NULL;
    const struct {
        const char *prefix, **value;
    } names[] = {
        {"scenario=", &settings.scenario},
        {"announce=", &settings.announce},
        {"when=", &settings.when},
        {"memory=", &settings.memory},
        {"frames=", &settings.frames},
        {"unwind-data=", &settings.unwind},
        {"lines=", &settings.lines},
        {"hot-name=", &settings.hot_name},
        {"source=", &settings.source},
        {"seconds=", &seconds},
        {"count=", &count},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        size_t length = strlen(names[i].prefix);
        if (strncmp(argument, names[i].prefix, length) != 0)
            continue;
        *names[i].value = argument + length;
        settings.seconds = seconds ? strtod(seconds, NULL) : settings.seconds;
        settings.count = count ? strtol(count, NULL, 10) : settings.count;
        return true;
    }
    return false;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"split", split}, {"reuse", reuse},         {"reshape", reshape},   {"move", move},
        {"fork", forked}, {"neighbour", neighbour}, {"replaced", replaced}, {"damaged", damaged},
        {"many", many},   {"loops", loops},         {"tiers", tiers},       {"exec", exec_self},
        {"churn", churn},
    };
    bool understood = true;
    for (int i = 1; i < count; i++)
        understood &= take_setting(arguments[i]);
    for (size_t i = 0; understood && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (is(settings.scenario, scenarios[i].name)) {
            announce_open();
            scenarios[i].run();
            announce_close();
            return 0;
        }
    }
    fputs("testjit: unknown setting or scenario\n", stderr);
    return 2;
}
