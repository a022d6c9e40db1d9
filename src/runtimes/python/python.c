// CPython. It is read from outside: see reader.h. With --setup, 3.12 and later also call each
// function through a trampoline of its own, which a perf map names.
#include "base/cursor.h"
#include "runtimes/common/name_parts.h"
#include "runtimes/common/programs.h"
#include "runtimes/common/runtime.h"
#include "runtimes/python/reader.h"

#define SWITCH "PYTHONPERFSUPPORT"
#define OUR_YES "01" // users write 1

static const char *set_up(struct command *command)
{
    const char *jit = command_get_variable(command, "PYTHON_JIT");
    if ((*jit && *jit != '0') || program_mentions(command, "PYTHON_JIT=1"))
        return "Python's functions have no names, because announcing them would turn its JIT off. "
               "Record without PYTHON_JIT to see them";
    if (!command_has_variable(command, "PYTHON_PERF_JIT_SUPPORT"))
        command_set_default(command, SWITCH, OUR_YES);
    return NULL;
}

static bool asks_for_map(const struct command *command)
{
    const char *previous = "";
    vec_each (argument, &command->arguments) {
        if (strcmp(*argument, "-Xperf") == 0 ||
            (strcmp(previous, "-X") == 0 && strcmp(*argument, "perf") == 0))
            return true;
        previous = *argument;
    }
    return false;
}

static void expect_leftovers(const struct command *started_as, pid_t pid,
                             struct leftovers *leftovers)
{
    if (command_variable_is(started_as, SWITCH, OUR_YES) && !asks_for_map(started_as))
        leftovers_expect(leftovers, LEFTOVER_IN_TMP, "perf-%d.map", pid);
}

static bool is_outdated(const struct module *module)
{
    return !module_find_export(module, "PyUnstable_WritePerfMapEntry");
}

// `py::Random.uniform:/lib/random.py` from Python, or `py@540+14::` from the reader,
// with its line and the length of its name, in which there may be colons.
static bool parse_name(struct span announced, struct code_name *name)
{
    struct span file = announced, prefix;
    uint32_t line = 0, length = 0;
    if (!span_starts_with(file, "py") || !name_take_before(&file, "::", &prefix))
        return false;
    name_take_number(&prefix, '+', &length);
    name_take_number(&prefix, '@', &line);
    struct cursor rest = cursor_over(file);
    struct span function = length ? cursor_bytes(&rest, length) : cursor_until(&rest, ':');
    if (!span_is(prefix, "py") || function.size == file.size || !function.size ||
        (length && !cursor_accept(&rest, ":")))
        return false;
    file = cursor_rest(&rest);
    name->line = line;
    if (span_is(function, "<module>"))
        name_append_top_level(&name->function, file);
    else
        name_append(&name->function, function);
    name->file = file;
    name->kind = CODE_INTERPRETED;
    name->is_runtime = span_starts_with(file, "<frozen ");
    return true;
}

const struct runtime python_runtime = {
    .name = "Python",
    .exported_symbol = "Py_Initialize",
    .set_up = set_up,
    .expect_leftovers = expect_leftovers,
    .switches = "-X perf` or `" SWITCH "=1", // under -E and -I, only the first works
    .reader = &python_reader,
    // Only a recording of perf's needs them.
    .is_outdated = is_outdated,
    .advice.outdated =
        "This Python cannot announce its functions. Use `jitscope record`, or Python 3.12 or later",
    .advice.uncompiled = UNREAD_STACK_ADVICE("Python"),
    .traits = INTERPRETS_UNSEEN | IS_SET_UP_ON_REQUEST,
    .parse_name = parse_name,
    .vocabulary =
        {
            .modules = STRINGS("python", "python2*", "python3*", "libpython*"),
            .interpreter = STRINGS("_PyEval_EvalFrameDefault"),
            .collector = STRINGS("gc_collect_main", "PyGC_Collect", "collect"),
            .compiler = STRINGS("_PyAST_Compile", "PyAST_CompileObject", "_PyOptimizer_Optimize"),
            .library_files = STRINGS("*/lib/python3*", "*/lib64/python3*"),
            .package_folders = STRINGS("/site-packages/", "/dist-packages/"),
        },
};
