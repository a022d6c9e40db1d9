#include "runtimes/table.h"

#include "symbols/demangle.h"

// Each is defined in the folder of its name.
extern const struct runtime node_runtime, hotspot_runtime, bun_runtime, python_runtime,
    dotnet_runtime, julia_runtime, erlang_runtime, php_runtime, ruby_runtime, mono_runtime,
    postgres_runtime, deno_runtime, luajit_runtime, openj9_runtime;

const struct runtime *const runtime_table[] = {
    &node_runtime,     &hotspot_runtime, &bun_runtime,    &python_runtime, &dotnet_runtime,
    &julia_runtime,    &erlang_runtime,  &php_runtime,    &ruby_runtime,   &mono_runtime,
    &postgres_runtime, &deno_runtime,    &luajit_runtime, &openj9_runtime,
};

_Static_assert(ARRAY_LENGTH(runtime_table) < MOST_RUNTIMES, "a set has a bit for each");
const runtime_set all_runtimes = (1U << ARRAY_LENGTH(runtime_table)) - 1;

runtime_set runtime_set_of(const struct runtime *runtime)
{
    for (size_t i = 0; i < ARRAY_LENGTH(runtime_table); i++) {
        if (runtime_table[i] == runtime)
            return 1U << i;
    }
    return 0;
}

runtime_set runtimes_with(runtime_set set, enum runtime_trait trait)
{
    runtime_set found = 0;
    each_runtime (runtime, set)
        found |= runtime->traits & trait ? runtime_set_of(runtime) : 0;
    return found;
}

runtime_set runtimes_in_module(const struct module *module)
{
    runtime_set found = 0;
    each_runtime (runtime, all_runtimes) {
        if (runtime->exported_symbol ? module_find_export(module, runtime->exported_symbol)
                                     : runtime->is_own_module(module))
            found |= runtime_set_of(runtime);
    }
    return found;
}

const struct runtime *runtime_of_image(const struct module *module)
{
    each_runtime (runtime, all_runtimes) {
        if (runtime->image_symbol && module_find_export(module, runtime->image_symbol))
            return runtime;
    }
    return NULL;
}

static bool parse_as(runtime_set set, enum name_syntax syntax, struct span announced,
                     struct code_name *name)
{
    each_runtime (runtime, set) {
        if (runtime->name_syntax == syntax && runtime->parse_name &&
            runtime->parse_name(announced, name))
            return true;
    }
    return false;
}

void runtimes_parse_name(runtime_set present, struct span announced, struct code_name *name)
{
    *name = (struct code_name){.kind = CODE_JIT};
    if (parse_as(all_runtimes, NAMES_UNMISTAKABLE, announced, name) ||
        parse_as(present, NAMES_PLAIN, announced, name) ||
        parse_as(present, NAMES_ANY_REMAINING, announced, name))
        return;
    // JITs built on LLVM announce linker symbols. Any other name is kept exactly.
    if (symbol_is_mangled(announced))
        name->tier = demangle_symbol(announced, &name->function);
    else if (announced.size)
        buffer_append(&name->function, announced.data, announced.size);
    else
        buffer_format(&name->function, "(anonymous)");
}

const char *runtimes_source_root(size_t index)
{
    if (!index--)
        return "";
    each_runtime (runtime, all_runtimes) {
        for (const char *const *root = runtime->source_roots; root && *root; root++) {
            if (!index--)
                return *root;
        }
    }
    return NULL;
}

static bool starts_with_any(struct span text, const char *const *prefixes)
{
    while (prefixes && *prefixes && !span_starts_with(text, *prefixes))
        prefixes++;
    return prefixes && *prefixes;
}

enum tier_rank runtimes_rank_tier(struct span tier)
{
    each_runtime (runtime, all_runtimes) {
        if (starts_with_any(tier, runtime->baseline_tiers))
            return TIER_BASELINE;
        if (starts_with_any(tier, runtime->middle_tiers))
            return TIER_MIDDLE;
    }
    return span_starts_with(tier, "baseline") ? TIER_BASELINE : TIER_OPTIMISED;
}
