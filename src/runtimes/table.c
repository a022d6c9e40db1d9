#include "runtimes/common/runtime.h"

#include "symbols/demangle.h"

const struct runtime *const runtimes[RUNTIME_COUNT] = {
    &node_runtime,   &hotspot_runtime, &bun_runtime,      &python_runtime,
    &dotnet_runtime, &julia_runtime,   &erlang_runtime,   &php_runtime,
    &ruby_runtime,   &mono_runtime,    &postgres_runtime,
};

const struct runtime *runtime_of_module(const struct module *module)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        const struct runtime *runtime = runtimes[i];
        if (runtime->exported_symbol ? module_find_export(module, runtime->exported_symbol)
                                     : runtime->is_own_module(module))
            return runtime;
    }
    return NULL;
}

const struct runtime *runtime_of_image(const struct module *module)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        if (runtimes[i]->image_symbol && module_find_export(module, runtimes[i]->image_symbol))
            return runtimes[i];
    }
    return NULL;
}

void runtime_parse_name(const struct runtime *runtime, struct span announced,
                        struct code_name *name)
{
    *name = (struct code_name){.kind = CODE_JIT};
    // One runtime may host another, so a syntax that is unmistakable is tried in any process.
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        if (runtimes[i]->parse_name && !runtimes[i]->has_plain_names &&
            runtimes[i]->parse_name(announced, name))
            return;
    }
    if (runtime && runtime->has_plain_names && runtime->parse_name(announced, name))
        return;
    // JITs built on LLVM announce linker symbols. Any other name is kept exactly.
    if (symbol_is_mangled(announced))
        name->tier = demangle_symbol(announced, &name->function);
    else if (announced.size)
        buffer_append(&name->function, announced.data, announced.size);
    else
        buffer_format(&name->function, "(anonymous)");
}
