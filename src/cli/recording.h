// `record` and `top` share these options, which say what to record and how.
#pragma once

#include "cli/options.h"
#include "session/session.h"

enum {
    OPTION_UNWIND = 384,
    OPTION_WALL,
    OPTION_STACK_SIZE,
    OPTION_NO_DEFERRED_CHAINS,
    OPTION_SET_UP,
    OPTION_NO_SET_UP,
    OPTION_NO_SOURCE_MAPS,
    OPTION_SUBPROCESSES,
    OPTION_JIT,
    OPTION_JIT_EVENTS,
    OPTION_DEBUG_DIRECTORY,
    OPTION_NO_DEBUG_INFO,
    OPTION_ALL_CODE,
    OPTION_EMBED_SOURCE,
    FIRST_RECORDER_OPTION,
};

#define RECORDING_LETTERS "+p:G:ad:F:c:e:"

// clang-format off
#define DETAIL_OPTIONS                                                                             \
    {"debug-dir", required_argument, NULL, OPTION_DEBUG_DIRECTORY},                                \
    {"no-debug-info", no_argument, NULL, OPTION_NO_DEBUG_INFO},                                    \
    {"all-code", no_argument, NULL, OPTION_ALL_CODE},                                              \
    {"embed-source", no_argument, NULL, OPTION_EMBED_SOURCE}
#define RECORDING_OPTIONS                                                                          \
    {"pid", required_argument, NULL, 'p'},                                                         \
    {"subprocesses", no_argument, NULL, OPTION_SUBPROCESSES},                                      \
    {"cgroup", required_argument, NULL, 'G'},                                                      \
    {"all-cpus", no_argument, NULL, 'a'},                                                          \
    {"duration", required_argument, NULL, 'd'},                                                    \
    {"freq", required_argument, NULL, 'F'},                                                        \
    {"count", required_argument, NULL, 'c'},                                                       \
    {"event", required_argument, NULL, 'e'},                                                       \
    {"unwind", required_argument, NULL, OPTION_UNWIND},                                            \
    {"wall", no_argument, NULL, OPTION_WALL},                                                      \
    {"stack-size", required_argument, NULL, OPTION_STACK_SIZE},                                    \
    {"no-deferred-chains", no_argument, NULL, OPTION_NO_DEFERRED_CHAINS},                          \
    {"setup", no_argument, NULL, OPTION_SET_UP},                                                   \
    {"no-setup", no_argument, NULL, OPTION_NO_SET_UP},                                             \
    {"jit", required_argument, NULL, OPTION_JIT},                                                  \
    {"jit-events", no_argument, NULL, OPTION_JIT_EVENTS},                                          \
    {"no-source-maps", no_argument, NULL, OPTION_NO_SOURCE_MAPS},                                  \
    DETAIL_OPTIONS
// clang-format on

#define DETAIL_HELP                                                                                \
    "      --debug-dir DIR       also look for debug files here\n"                                 \
    "      --no-debug-info       leave out the lines and inlined calls of native code\n"           \
    "      --all-code            store the machine code of even the coldest functions\n"           \
    "      --embed-source        copy the sampled source files into the profile\n"
#define RECORDING_HELP                                                                             \
    "  -p, --pid PID[,PID...]    attach to running processes\n"                                    \
    "      --subprocesses        with -p, also the descendants that they already have\n"           \
    "  -G, --cgroup PATH         a container or a service: its cgroup's directory, or its\n"       \
    "                            path as in /proc/PID/cgroup; needs root\n"                        \
    "  -a, --all-cpus            the whole machine; needs root\n"                                  \
    "  -d, --duration SECONDS    stop after this long, and send the command SIGTERM\n"             \
    "  -F, --freq HZ             samples a second (default: 999)\n"                                \
    "  -c, --count PERIOD        sample once in this many events instead\n"                        \
    "  -e, --event EVENT[,...]   cpu-clock (default), page-faults, cycles and others; where the\n" \
    "                            runtime has an agent, also alloc and lock\n"                      \
    "      --jit-events          also record deoptimisations and garbage collection pauses\n"      \
    "      --wall                also count the time that threads are blocked or wait to run\n"    \
    "      --unwind MODE         how to get stacks:\n"                                             \
    "                              auto   the default: bpf where permitted, else dwarf\n"          \
    "                              bpf    unwind in the kernel; the cheapest, but needs root\n"    \
    "                              dwarf  copy the stack and unwind it; works for any code\n"      \
    "                              fp     follow frame pointers; needs code that keeps them\n"     \
    "      --stack-size BYTES    how much of the stack dwarf copies (default: up to 65528)\n"      \
    "      --no-deferred-chains  make fp walk in the interrupt, as older kernels do\n"             \
    "      --setup               also give start-up flags to runtimes that can do without\n"       \
    "      --no-setup            leave the command's environment and memory alone\n"               \
    "      --jit FILE            a jitdump that its writer does not map, or a perf map that\n"     \
    "                            is not in /tmp; may be repeated\n"                                \
    "      --no-source-maps      keep the names and lines of generated JavaScript\n" DETAIL_HELP

// All zeros is one with no options yet.
struct recording {
    struct session_options session;
    VEC(pid_t) pids;
    VEC(const char *) jit_paths;
};

void recording_deinit(struct recording *recording);
// These two are false for an option that is not one of theirs or has a bad value.
bool details_take_option(struct detail_options *details, int option);
bool recording_take_option(struct recording *recording, int option);
// Takes the operands for the command, and checks the whole.
bool recording_complete(struct recording *recording, char **arguments);
