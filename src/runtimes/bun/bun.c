// Bun, and other programs on JavaScriptCore. Its jitdump is not buffered.
#include "runtimes/common/name_parts.h"
#include "runtimes/common/programs.h"
#include "runtimes/common/runtime.h"

// A version without the option dies of Bun's own spelling, and only remarks on this one.
#define SWITCH "JSC_useJITDump"
#define OUR_YES "yes" // users write 1 or true

static bool is_own_module(const struct module *module)
{
    GElf_Shdr header;
    if (elf_file_find_section(module->file, "__DATA,__wtf_config", &header))
        return true;
    // Node has that export too, and megabytes of names.
    Elf_Scn *names = module_find_export(module, "node_module_register") &&
                             !module_find_export(module, "_ZN4node5StartEiPPc")
                         ? elf_file_find_section(module->file, ".dynstr", &header)
                         : NULL;
    return names && span_contains(elf_file_section_bytes(names), "BUN_1");
}

static const char *set_up(struct command *command)
{
    if (command_has_variable(command, "BUN_" SWITCH))
        return NULL;
    if (command_has_variable(command, "JSC_jitDumpDirectory") ||
        command_has_variable(command, "BUN_JSC_jitDumpDirectory"))
        return "Bun was not set up, because it aborts when it writes a jitdump to its "
               "jitDumpDirectory. Unset that variable";
    AUTO_FREE char *bun = program_find(command, "bun");
    if (program_lacks_text(bun, SWITCH))
        return "This Bun cannot announce its functions, so they have no names. Upgrade it";
    command_set_default(command, SWITCH, OUR_YES);
    return NULL;
}

static void expect_leftovers(const struct command *started_as, pid_t pid,
                             struct leftovers *leftovers)
{
    if (command_variable_is(started_as, SWITCH, OUR_YES) &&
        !command_has_variable(started_as, "BUN_" SWITCH))
        leftovers_expect(leftovers, LEFTOVER_DUMP, "jit-*-%d-??????", pid);
}

// `JSC-FTL: hot#DW1Are`, which ends in a hash of the source, or `JSC-Thunk: charAt`.
static bool parse_name(struct span announced, struct code_name *name)
{
    static const char *const tiers[][2] = {
        {"Baseline", "baseline"}, {"DFG", "dfg"},     {"FTL", "ftl"},
        {"WasmBBQ", "bbq"},       {"WasmOMG", "omg"},
    };
    struct span text = announced, kind, hash;
    if (!span_take_prefix(&text, "JSC-") || !name_take_before(&text, ": ", &kind))
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(tiers); i++)
        name->tier = span_is(kind, tiers[i][0]) ? span_of(tiers[i][1]) : name->tier;
    if (span_is(kind, "YarrJIT")) {
        buffer_format(&name->function, "RegExp %.*s", SPAN_ARGS(text));
    } else if (!name->tier.size) {
        name_append(&name->function, kind);
        if (!span_is(text, "unspecified"))
            buffer_format(&name->function, " %.*s", SPAN_ARGS(text));
        name->is_runtime = true;
    } else {
        // The hash is all that tells two functions of one name apart.
        if (name_take_after_last(&text, '#', &hash))
            name->parameters = (struct span){hash.data - 1, hash.size + 1};
        name_append(&name->function, text.size ? text : span_of("(anonymous)"));
    }
    return true;
}

const struct runtime bun_runtime = {
    .name = "Bun",
    .is_own_module = is_own_module,
    .set_up = set_up,
    .expect_leftovers = expect_leftovers,
    .switches = "BUN_" SWITCH "=1",
    .advice.no_symbols = "That is Bun's own code and its interpreter, which also stands for each "
                         "function that is not compiled yet. To name those from their first call, "
                         "set `BUN_JSC_useLLInt=0`.",
    .parse_name = parse_name,
    .baseline_tiers = STRINGS("bbq"),
    .middle_tiers = STRINGS("dfg"),
    .traits = KEEPS_FRAME_POINTERS | NEEDS_TMP,
    .vocabulary =
        {
            .modules = STRINGS("bun", "bun-profile"),
            .collector_threads = STRINGS("HeapHelper", "*ollector Thread"),
            .compiler_threads = STRINGS("JITWorker"),
        },
};
