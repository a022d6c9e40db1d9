// Erlang's BEAM. One switch gives a map, a jitdump and frame pointers.
#include "runtimes/common/name_parts.h"
#include "runtimes/common/programs.h"
#include "runtimes/common/runtime.h"

#include <glob.h>
#include <stdio.h>

#define FLAG "JPperf"
#define SWITCH "+" FLAG " true"

// Releases before the JIT die of the switch. Each reads a variable that is only its own.
enum { FIRST_WITH_JIT = 24, LAST_EXPECTED = 32 };

struct variable_name {
    char text[32];
};

static struct variable_name variable_of(int release)
{
    struct variable_name name;
    snprintf(name.text, sizeof name.text, "ERL_OTP%d_FLAGS", release);
    return name;
}

static bool is_built_without_jit(const struct command *command)
{
    AUTO_FREE char *erl = program_find(command, "erl");
    struct span bin = span_of(erl ? erl : ""), unused;
    if (!name_take_after_last(&bin, '/', &unused))
        return false;
    AUTO_FREE char *pattern = memory_format("%.*s/../erts-*/bin/beam.smp", SPAN_ARGS(bin));
    glob_t found = {0};
    bool lacks_jit = glob(pattern, 0, NULL, &found) == 0 &&
                     program_lacks_text(found.gl_pathv[found.gl_pathc - 1], "/jit-%d.dump");
    globfree(&found);
    return lacks_jit;
}

static bool user_passes(const struct command *command, const char *flag)
{
    static const char *const variables[] = {"ERL_AFLAGS", "ERL_FLAGS", "ERL_ZFLAGS"};
    for (size_t i = 0; i < ARRAY_LENGTH(variables); i++) {
        if (strstr(command_get_variable(command, variables[i]), flag))
            return true;
    }
    return false;
}

static const char *set_up(struct command *command)
{
    // An emulator without the JIT dies of the switch too.
    if (user_passes(command, FLAG) || user_passes(command, "-emu_flavor") ||
        program_mentions(command, "-emu_flavor") || is_built_without_jit(command))
        return NULL;
    for (int release = FIRST_WITH_JIT; release <= LAST_EXPECTED; release++) {
        // An outer recorder may have set it.
        if (!strstr(command_get_variable(command, variable_of(release).text), FLAG))
            command_prepend(command, variable_of(release).text, SWITCH, ' ');
    }
    return NULL;
}

static void expect_leftovers(const struct command *started_as, pid_t pid,
                             struct leftovers *leftovers)
{
    // The emulator's arguments have every flag, wherever it came from.
    if (command_count_arguments_with(started_as, FLAG) > 1 || user_passes(started_as, FLAG) ||
        !command_variable_is(started_as, variable_of(LAST_EXPECTED).text, SWITCH))
        return;
    leftovers_expect(leftovers, LEFTOVER_IN_TMP, "perf-%d.map", pid);
    leftovers_expect(leftovers, LEFTOVER_DUMP, "jit-%d.dump", pid);
}

// `lists:any/2`, with a $ before it in the map, or `global::garbage_collect`.
static bool parse_name(struct span announced, struct code_name *name)
{
    struct span text = announced;
    span_take_prefix(&text, "$");
    name_take_suffix(&text, "-CodeInfoPrologue");
    if (!span_contains(text, ":"))
        return false;
    name->is_runtime =
        span_starts_with(text, "global::") || span_starts_with(text, "erts_beamasm:");
    name_append(&name->function, text);
    return true;
}

// A process returns into the first. A scheduler runs the second between two processes.
static bool is_root(struct span announced)
{
    span_take_prefix(&announced, "$");
    return span_starts_with(announced, "erts_beamasm:normal_exit/0") ||
           span_is(announced, "global::process_main");
}

const struct runtime erlang_runtime = {
    .name = "Erlang",
    .exported_symbol = "enif_alloc",
    .set_up = set_up,
    .expect_leftovers = expect_leftovers,
    .switches = SWITCH,
    .parse_name = parse_name,
    .name_syntax = NAMES_PLAIN,
    .is_root = is_root,
    .traits = HAS_OWN_STACKS | KEEPS_FRAME_POINTERS | NEEDS_TMP | NEEDS_WRITABLE_CODE,
    .vocabulary =
        {
            .modules = STRINGS("beam.smp"),
            .collector = STRINGS("garbage_collect", "erts_garbage_collect*"),
            .compiler = STRINGS("erts_prepare_loading"),
            .library_functions = STRINGS("erlang:*", "erts_*", "erl_*", "prim_*", "init:*",
                                         "code:*", "code_server:*", "lists:*", "maps:*", "string:*",
                                         "ets:*", "io:*", "io_lib*", "gen:*", "gen_server:*",
                                         "gen_statem:*", "proc_lib:*", "supervisor:*"),
            .package_folders = STRINGS("/deps/"),
        },
};
