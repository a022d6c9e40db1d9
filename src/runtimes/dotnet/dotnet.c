// .NET. It is asked for a jitdump, which unlike its map has the precompiled methods too.
#include "base/cursor.h"
#include "runtimes/common/name_parts.h"
#include "runtimes/common/runtime.h"

#define SWITCH "PerfMapEnabled"
#define DUMP_ONLY "02" // users write 2
// .NET 10 announces its stubs in blocks unless told otherwise, and the first block ends its dump.
#define GRANULARITY "PerfMapStubGranularity"

static const char *set_up(struct command *command)
{
    if (!command_has_variable(command, "COMPlus_" SWITCH))
        command_set_default(command, "DOTNET_" SWITCH, DUMP_ONLY);
    if (!command_has_variable(command, "COMPlus_" GRANULARITY))
        command_set_default(command, "DOTNET_" GRANULARITY, "2");
    return NULL;
}

static void expect_leftovers(const struct command *started_as, pid_t pid,
                             struct leftovers *leftovers)
{
    if (!command_variable_is(started_as, "DOTNET_" SWITCH, DUMP_ONLY))
        return;
    leftovers_expect(leftovers, LEFTOVER_DUMP, "jit-%d.dump", pid);
    // Before .NET 8, any value means all three files.
    leftovers_expect(leftovers, LEFTOVER_IN_TMP, "perf-%d.map", pid);
    leftovers_expect(leftovers, LEFTOVER_IN_TMP, "perfinfo-%d.map", pid);
}

// System.List`1[System.Char]+Node becomes System.List.Node: instances of generic code share a name.
static void append_type(struct buffer *name, struct span type)
{
    int depth = 0;
    for (struct cursor text = cursor_over(type); cursor_left(&text);) {
        uint8_t next = cursor_u8(&text);
        if (next == '`' && cursor_peek(&text) >= '0' && cursor_peek(&text) <= '9')
            cursor_decimal(&text);
        else if (next == '[' || next == ']')
            depth += next == '[' ? 1 : -1;
        else if (depth <= 0)
            buffer_u8(name, next == '+' ? '.' : next);
    }
}

// `stub Allocate<FixupPrecode>`
static bool parse_stub(struct span text, struct code_name *name)
{
    struct span kind;
    if (!span_starts_with(text, "stub") || !name_take_suffix(&text, ">") ||
        !name_take_after_last(&text, '<', &kind))
        return false;
    buffer_format(&name->function, "%.*s (stub)", SPAN_ARGS(kind));
    name->is_runtime = true;
    return true;
}

// `instance int32 [Assembly] Space.Type::Method(int32)[OptimizedTier1]`
static bool parse_name(struct span announced, struct code_name *name)
{
    struct span text = announced, type, assembly, method, unused;
    if (!name_take_before(&text, "::", &type) || !name_take_before(&text, "(", &method))
        return parse_stub(announced, name);
    // The result's type may have brackets too, but no space before them.
    if (!name_take_before(&type, " [", &unused) || !name_take_before(&type, "] ", &assembly))
        return false;
    if (name_take_suffix(&text, "]"))
        name_take_after_last(&text, '[', &name->tier);
    append_type(&name->function, type);
    buffer_format(&name->function, ".%.*s", SPAN_ARGS(method));
    name->parameters = (struct span){text.data - 1, text.size + 1};
    name->is_runtime = span_is(assembly, "System.Private.CoreLib");
    return true;
}

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .exported_symbol = "coreclr_initialize",
    .set_up = set_up,
    .expect_leftovers = expect_leftovers,
    .switches = "DOTNET_" SWITCH "=1 DOTNET_" GRANULARITY "=2",
    .parse_name = parse_name,
    .baseline_tiers = STRINGS("QuickJitted", "MinOpt", "Instrumented"),
    .middle_tiers = STRINGS("PreJIT"),
    .name_syntax = NAMES_PLAIN,
    .vocabulary =
        {
            .modules = STRINGS("dotnet", "libcoreclr.so", "libclrjit.so", "libclrgc*.so",
                               "libhostfxr.so", "libhostpolicy.so"),
            .collector = STRINGS("libclrgc*.so", "*::GCHeap::GarbageCollectGeneration"),
            .compiler = STRINGS("libclrjit.so"),
            .collector_threads = STRINGS(".NET Server GC", ".NET BGC"),
            .compiler_threads = STRINGS(".NET Tiered*"),
            .library_functions = STRINGS("System.*", "Microsoft.*"),
        },
};
