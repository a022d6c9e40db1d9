// .NET. It is asked for its methods as it runs: see reader.h. With --setup, it writes a jitdump
// instead.
#include "runtimes/dotnet/names.h"
#include "runtimes/dotnet/reader.h"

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

// An application that is published as a single file has the runtime in its executable.
static bool is_own_module(const struct module *module)
{
    return module_find_export(module, "coreclr_initialize") ||
           module_find_export(module, "DotNetRuntimeInfo");
}

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .is_own_module = is_own_module,
    .reader = &dotnet_reader,
    .traits = IS_SET_UP_ON_REQUEST,
    .set_up = set_up,
    .expect_leftovers = expect_leftovers,
    .switches = DOTNET_SWITCHES,
    .advice.unnamed_code =
        "Most of that is its stubs, of which no event tells. Their time counts for "
        "their callers, and `--setup` names them.",
    .parse_name = dotnet_parse_name,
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
