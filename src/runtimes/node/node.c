// Node. It is read from outside: see reader.h. With --setup it is asked for both a jitdump and a
// perf map too: the dump has exact times, code and lines, but is buffered and lost on a signal,
// while the map is written line by line.
#include "base/cursor.h"
#include "runtimes/common/programs.h"
#include "runtimes/node/reader.h"
#include "runtimes/node/v8_names.h"

#include <unistd.h>

#define MAP_FLAG "--perf-basic-prof"
#define DUMP_FLAG "--perf-prof"
#define INTERPRETER_FLAG "--interpreted-frames-native-stack"
#define NO_INTERPRETER_FLAG "--no-interpreted-frames-native-stack"
#define ADDED_OPTIONS DUMP_FLAG " " MAP_FLAG " " INTERPRETER_FLAG

// Writes nothing to the working directory, but NODE_OPTIONS does not accept all of it.
static const char *const added_arguments[] = {
    "--logfile=+", // a temporary file
    "--no-logfile-per-isolate",
    MAP_FLAG,
    INTERPRETER_FLAG,
};

// What the user's own flags ask for.
struct requests {
    bool dump, map, log, sampler;
};

static void note_flag(struct requests *requests, struct span given)
{
    char flag[64] = {0};
    for (size_t i = 0; i < given.size && i + 1 < sizeof flag && given.data[i] != '='; i++)
        flag[i] = (char)(given.data[i] == '_' ? '-' : given.data[i]);
    struct span name = span_of(flag);
    requests->dump |= span_is(name, DUMP_FLAG);
    requests->map |= span_starts_with(name, MAP_FLAG);
    requests->sampler |= span_is(name, "--prof") || span_is(name, "--cpu-prof");
    requests->log |= requests->dump || requests->map || span_is(name, "--prof") ||
                     span_is(name, "--prof-cpp") || span_is(name, "--ll-prof") ||
                     span_starts_with(name, "--log");
}

static void note_options(struct requests *requests, struct span options)
{
    for (struct cursor words = cursor_over(options); cursor_left(&words);)
        note_flag(requests, cursor_until(&words, ' '));
}

static bool takes_value(const char *flag)
{
    static const char *const flags[] = {"-r",           "--require",
                                        "--import",     "--loader",
                                        "-e",           "--eval",
                                        "-p",           "--print",
                                        "-C",           "--conditions",
                                        "--title",      "--env-file",
                                        "--input-type", "--experimental-loader"};
    for (size_t i = 0; i < ARRAY_LENGTH(flags); i++) {
        if (strcmp(flag, flags[i]) == 0)
            return true;
    }
    return false;
}

// Node's own flags end at the script's name.
static void note_arguments(struct requests *requests, const struct command *command, size_t first)
{
    char **arguments = command->arguments.items;
    for (size_t i = first; i < command->arguments.count && arguments[i][0] == '-'; i++) {
        if (strcmp(arguments[i], "--") == 0)
            break;
        note_flag(requests, span_of(arguments[i]));
        i += takes_value(arguments[i]);
    }
}

static bool is_node_itself(const struct command *command)
{
    struct span program = span_base_name(span_of(command->arguments.items[0]));
    return span_is(program, "node") || span_is(program, "nodejs");
}

static bool is_started_by(const struct command *command)
{
    return is_node_itself(command) || program_is_script_for(command, "node");
}

// With INTERPRETER_FLAG, the signal handler of V8's own profiler takes a lock that the thread may
// hold already, and the program hangs. A script's flags count too, as in `sh -c 'node --prof
// a.js'`.
static bool may_run_own_profiler(const struct command *command)
{
    struct requests requests = {0};
    note_options(&requests, span_of(command_get_variable(command, "NODE_OPTIONS")));
    for (size_t i = 0; i < command->arguments.count; i++)
        note_options(&requests, span_of(command->arguments.items[i]));
    return requests.sampler;
}

static const char *set_up(struct command *command)
{
    bool has_profiler = may_run_own_profiler(command);
    // Where V8 cannot create its files, it logs to standard output, and newer versions abort.
    if (access(".", W_OK) == 0) {
        command_prepend(command, "NODE_OPTIONS",
                        has_profiler ? ADDED_OPTIONS " " NO_INTERPRETER_FLAG : ADDED_OPTIONS, ' ');
    } else if (is_node_itself(command)) {
        for (size_t i = 0; i < ARRAY_LENGTH(added_arguments); i++)
            command_insert_argument(command, 1 + i, added_arguments[i]);
        if (has_profiler)
            command_insert_argument(command, 1 + ARRAY_LENGTH(added_arguments),
                                    NO_INTERPRETER_FLAG);
    } else {
        return "Node was not set up, because it would write to the working directory, which is "
               "read-only. Record from a directory that you can write to";
    }
    return NULL;
}

static size_t count_added_arguments(const struct command *command)
{
    size_t count = 0;
    while (count < ARRAY_LENGTH(added_arguments) && 1 + count < command->arguments.count &&
           strcmp(command->arguments.items[1 + count], added_arguments[count]) == 0)
        count++;
    return count == ARRAY_LENGTH(added_arguments) ? count : 0;
}

static void expect_leftovers(const struct command *started_as, pid_t pid,
                             struct leftovers *leftovers)
{
    const char *options = command_get_variable(started_as, "NODE_OPTIONS");
    const char *added = strstr(options, ADDED_OPTIONS);
    size_t added_count = count_added_arguments(started_as);
    if (!added && !added_count)
        return;
    struct requests requests = {0};
    note_options(&requests, (struct span){options, added ? (size_t)(added - options) : 0});
    note_options(&requests, span_of(added ? added + strlen(ADDED_OPTIONS) : options));
    note_arguments(&requests, started_as, 1 + added_count);

    if (!requests.map)
        leftovers_expect(leftovers, LEFTOVER_IN_TMP, "perf-%d.map", pid);
    if (added && !requests.dump)
        leftovers_expect(leftovers, LEFTOVER_IN_WORKING_DIRECTORY, "jit-%d.dump", pid);
    if (added && !requests.log)
        leftovers_expect(leftovers, LEFTOVER_IN_WORKING_DIRECTORY, "isolate-0x*-%d-v8.log", pid);
}

const struct runtime node_runtime = {
    .name = "Node",
    .exported_symbol = "_ZN4node5StartEiPPc",
    .reader = &v8_reader,
    .is_started_by = is_started_by,
    .switches = NODE_SWITCHES,
    .set_up = set_up,
    .expect_leftovers = expect_leftovers,
    .advice.unnamed_code = "V8 may have moved or freed it before it could be read. To have Node "
                           "announce its code, record with `--setup`.",
    .parse_name = v8_parse_name,
    .baseline_tiers = STRINGS("sparkplug", "liftoff"),
    .middle_tiers = STRINGS("maglev"),
    .traits = KEEPS_FRAME_POINTERS | WRITES_TO_WORKING_DIRECTORY | IS_SET_UP_ON_REQUEST,
    .vocabulary =
        {
            .modules = STRINGS("node", "nodejs", "libnode.so*"),
            .interpreter = STRINGS("Builtins_JSEntry", "Builtins_JSRunMicrotasksEntry"),
            .collector = STRINGS(
                "v8::internal::Heap::Collect*", "v8::internal::Heap::PerformGarbageCollection",
                "v8::internal::Scavenger*", "v8::internal::MarkCompactCollector::*",
                "v8::internal::MinorMarkSweepCollector::*", "v8::internal::ConcurrentMarking::*",
                "v8::internal::IncrementalMarking::Advance*",
                "v8::internal::IncrementalMarking::Step",
                "v8::internal::IncrementalMarkingJob::Task::*", "v8::internal::Sweeper::*",
                "v8::internal::ArrayBufferSweeper::Sweep*", "v8::internal::PageEvacuationJob::*",
                "v8::internal::PointersUpdatingJob::*"),
            .compiler = STRINGS(
                "v8::ScriptCompiler::*", "v8::internal::Compiler::*", "v8::internal::compiler::*",
                "v8::internal::maglev::*", "v8::internal::baseline::*",
                "v8::internal::Optimiz*Compil*", "v8::internal::Runtime_Compile*",
                "v8::internal::RegExpImpl::Compile", "v8::internal::wasm::*Compil*"),
            .services = STRINGS("v8::internal::Runtime_*", "v8::internal::Deoptimizer::*"),
            .package_folders = STRINGS("/node_modules/"),
        },
};
