// Mono. Its map is buffered until it exits, so the recorder reads that buffer as well.
#include "runtimes/common/name_parts.h"
#include "runtimes/common/runtime.h"

#define OPTIONS "MONO_ENV_OPTIONS"
#define SWITCH "--jitmap"
#define OUR_SWITCH SWITCH " " SWITCH // users write it once

static const char *set_up(struct command *command)
{
    if (!strstr(command_get_variable(command, OPTIONS), SWITCH))
        command_prepend(command, OPTIONS, OUR_SWITCH, ' ');
    return NULL;
}

static void expect_leftovers(const struct command *started_as, pid_t pid,
                             struct leftovers *leftovers)
{
    if (strstr(command_get_variable(started_as, OPTIONS), OUR_SWITCH) &&
        !command_count_arguments_with(started_as, SWITCH))
        leftovers_expect(leftovers, LEFTOVER_IN_TMP, "perf-%d.map", pid);
}

// `Space.Type:Method (int)`, perhaps after `(wrapper KIND)`. Anything else is a stub.
static bool parse_name(struct span announced, struct code_name *name)
{
    struct span text = announced, kind = {0}, method, type;
    if (span_take_prefix(&text, "(wrapper "))
        name_take_before(&text, ") ", &kind);
    if (!name_take_before(&text, " (", &method) || !name_take_before(&method, ":", &type)) {
        name_append(&name->function,
                    span_is(announced, "(null)") ? span_of("trampoline") : announced);
        name->is_runtime = announced.size;
        return announced.size;
    }
    for (size_t i = 0; i < type.size; i++)
        buffer_u8(&name->function, type.data[i] == '/' ? '.' : (uint8_t)type.data[i]);
    buffer_format(&name->function, ".%.*s%s", SPAN_ARGS(method), kind.size ? " (wrapper)" : "");
    name->parameters = (struct span){text.data - 1, text.size + 1};
    name->is_runtime = kind.size;
    return true;
}

const struct runtime mono_runtime = {
    .name = "Mono",
    .exported_symbol = "mono_jit_init",
    .set_up = set_up,
    .expect_leftovers = expect_leftovers,
    .switches = SWITCH,
    .parse_name = parse_name,
    .name_syntax = NAMES_ANY_REMAINING,
    .traits = NEEDS_TMP,
    .vocabulary =
        {
            .modules = STRINGS("mono", "mono-sgen", "libmono*"),
            .collector = STRINGS("sgen_perform_collection", "mono_gc_collect"),
            .compiler = STRINGS("mini_method_compile"),
            .collector_threads = STRINGS("SGen worker"),
            .precompiled = STRINGS("*.dll.so", "*.exe.so"),
            .library_functions = STRINGS("System.*", "Mono.*"),
        },
};
