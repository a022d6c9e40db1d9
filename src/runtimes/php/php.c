// PHP. It is read from outside: see reader.h. With --setup, OPcache's JIT is also asked for a
// jitdump, which a pool's workers all write to.
#include "runtimes/common/hook_directory.h"
#include "runtimes/common/name_parts.h"
#include "runtimes/common/runtime.h"
#include "runtimes/php/reader.h"

#define SETTING "opcache.jit_debug"
#define SCANNED "PHP_INI_SCAN_DIR"

static void point_to_hook(struct command *command, const char *directory)
{
    // An empty item stands for the usual directory, and an empty variable for none.
    const char *own = command_get_variable(command, SCANNED);
    bool scans_nothing = command_has_variable(command, SCANNED) && !*own;
    AUTO_FREE char *joined = memory_format("%s%s%s", own, scans_nothing ? "" : ":", directory);
    command_set_variable(command, SCANNED, joined);
}

static void expect_leftovers(const struct command *started_as, pid_t pid,
                             struct leftovers *leftovers)
{
    if (!hook_directory_is_in(command_get_variable(started_as, SCANNED)) ||
        command_count_arguments_with(started_as, SETTING))
        return;
    leftovers_expect(leftovers, LEFTOVER_DUMP, "jit-%d.dump", pid);
    leftovers_expect(leftovers, LEFTOVER_IN_TMP, "perf-%d.map", pid); // it comes with the dump
}

// `TRACE-1$hot$3` for a trace from line 3, `JIT$hot` for a whole function, `JIT$$name` for a stub.
static bool parse_name(struct span announced, struct code_name *name)
{
    struct span text = announced, number;
    if (span_take_prefix(&text, "JIT$$") || span_take_prefix(&text, "jit$$")) {
        name->is_runtime = true;
    } else if (span_take_prefix(&text, "JIT$")) {
        name->tier = span_of("function");
    } else if (span_take_prefix(&text, "TRACE-") && name_take_before(&text, "$", &number)) {
        name_take_number(&text, '$', NULL);
        name->tier = span_of("trace");
    } else {
        return false;
    }
    if (span_starts_with(text, "/")) {
        name->file = text;
        name_append_top_level(&name->function, text);
    } else {
        name_append(&name->function, text.size ? text : announced);
    }
    return true;
}

const struct runtime php_runtime = {
    .name = "PHP",
    .exported_symbol = "php_module_startup",
    .hook = {"jitscope.ini", SETTING " = ${" SETTING "} | 32\n", point_to_hook},
    .expect_leftovers = expect_leftovers,
    .switches = "-d " SETTING "=32",
    .reader = &php_reader,
    .advice.uncompiled = UNREAD_STACK_ADVICE("PHP"),
    .parse_name = parse_name,
    .host_function = "execute_ex",
    .traits = SHARES_CODE | INTERPRETS_UNSEEN | IS_SET_UP_ON_REQUEST,
    .vocabulary =
        {
            .modules =
                STRINGS("php", "php7*", "php8*", "php-fpm*", "php-cgi*", "libphp*", "opcache.so"),
            .interpreter = STRINGS("execute_ex", "zend_execute"),
            .collector = STRINGS("zend_gc_collect_cycles"),
            .compiler = STRINGS("zend_compile", "zend_optimize_script", "zend_jit_script",
                                "zend_jit_op_array", "zend_jit_compile_*_trace"),
            .package_folders = STRINGS("/vendor/"),
        },
};
