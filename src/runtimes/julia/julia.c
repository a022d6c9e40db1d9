// Julia. What it lists for debuggers has unwind data and inlined calls, which its jitdump lacks,
// and leaves no file.
#include "base/cursor.h"
#include "runtimes/common/name_parts.h"
#include "runtimes/common/runtime.h"

#define SWITCH "ENABLE_GDBLISTENER"

static const char *set_up(struct command *command)
{
    command_set_default(command, SWITCH, "1");
    return NULL;
}

// A symbol spells punctuation out: pushNOT. is push!
static void append_unescaped(struct buffer *name, struct span symbol)
{
    static const char *const escapes[] = {
        "!NOT.", "#YY.",  "%REM.", "&AND.", "'SQT.", "(LPR.", ")RPR.", "*MUL.",  "+SUM.",  "-SUB.",
        ".DOT.", "/DIV.", ":COL.", "<LT.",  "=EQ.",  ">GT.",  "?QQ.",  "@AT.",   "[LBR.",  "]RBR.",
        "^POW.", "`TIC.", "{LCR.", "|OR.",  "}RCR.", "~TLD.", " SP.",  "\\RDV.", "\"DQT.",
    };
    for (struct cursor text = cursor_over(symbol); cursor_left(&text);) {
        size_t i = 0;
        while (i < ARRAY_LENGTH(escapes) && !cursor_accept(&text, escapes[i] + 1))
            i++;
        buffer_u8(name, i < ARRAY_LENGTH(escapes) ? (uint8_t)*escapes[i] : cursor_u8(&text));
    }
}

// `julia_hot_23`: a calling convention, the function, and a number for each specialisation.
static bool parse_name(struct span announced, struct code_name *name)
{
    struct span text = announced;
    bool is_wrapper = span_take_prefix(&text, "jfptr_") || span_take_prefix(&text, "j_");
    if (!is_wrapper && !span_take_prefix(&text, "julia_") && !span_take_prefix(&text, "japi1_") &&
        !span_take_prefix(&text, "japi3_"))
        return false;
    // An image has a clone of each for several kinds of CPU.
    name_take_suffix(&text, ".autoinit_trampoline");
    name_take_number(&text, '.', NULL);
    name_take_number(&text, 'u', NULL);
    if (!name_take_number(&text, '_', NULL) || !text.size)
        return false;
    append_unescaped(&name->function, text);
    if (is_wrapper)
        buffer_format(&name->function, " (wrapper)");
    name->is_runtime = is_wrapper;
    return true;
}

const struct runtime julia_runtime = {
    .name = "Julia",
    .exported_symbol = "jl_init_codegen_impl",
    .set_up = set_up,
    .switches = SWITCH "=1",
    .parse_name = parse_name,
    .name_syntax = NAMES_PLAIN,
    .image_symbol = "jl_system_image_data",
    .vocabulary =
        {
            .modules = STRINGS("julia", "libjulia*"),
            .collector = STRINGS("ijl_gc_collect", "_jl_gc_collect", "jl_parallel_gc_threadfun",
                                 "jl_concurrent_gc_threadfun"),
            .compiler =
                STRINGS("jl_compile_method_internal", "jl_type_infer", "jl_compile_codeinst_*"),
            .precompiled = STRINGS("julia_*", "japi1_*", "japi3_*"),
            .library_files = STRINGS("./*.jl", "*/share/julia/*"),
            .package_folders = STRINGS("/.julia/packages/"),
        },
};
