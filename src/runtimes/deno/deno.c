// Deno. Its V8 has neither symbols nor a version that can be looked up, so it is not read from
// outside. With --setup it is asked for a perf map, whose names are V8's.
#include "runtimes/common/runtime.h"

#define VARIABLE "DENO_V8_FLAGS"
#define FLAGS "--perf-basic-prof,--interpreted-frames-native-stack"
// V8 would otherwise leave a log in the working directory.
#define NO_LOG "--logfile=+,--no-logfile-per-isolate"

// It exports nothing of its own.
static bool is_own_module(const struct module *module)
{
    return span_is(span_base_name(span_of(module->path)), "deno");
}

static const char *set_up(struct command *command)
{
    command_prepend(command, VARIABLE, FLAGS "," NO_LOG, ',');
    return NULL;
}

static void expect_leftovers(const struct command *started_as, pid_t pid,
                             struct leftovers *leftovers)
{
    struct span flags = span_of(command_get_variable(started_as, VARIABLE));
    if (span_take_prefix(&flags, FLAGS "," NO_LOG) && !span_contains(flags, "perf-basic-prof") &&
        !command_count_arguments_with(started_as, "perf-basic-prof"))
        leftovers_expect(leftovers, LEFTOVER_IN_TMP, "perf-%d.map", pid);
}

const struct runtime deno_runtime = {
    .name = "Deno",
    .is_own_module = is_own_module,
    .switches = VARIABLE "=" FLAGS,
    .set_up = set_up,
    .expect_leftovers = expect_leftovers,
    .traits = KEEPS_FRAME_POINTERS | IS_SET_UP_ON_REQUEST,
    .vocabulary =
        {
            .modules = STRINGS("deno"),
            .package_folders = STRINGS("/node_modules/"),
        },
};
