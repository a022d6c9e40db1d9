#include "runtimes/runtime.h"

#include "symbols/demangle.h"

const struct runtime *const runtimes[RUNTIME_COUNT] = {&node_runtime, &jvm_runtime};

const struct runtime *runtime_of_module(const struct module *module)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        if (module_find_export(module, runtimes[i]->exported_symbol))
            return runtimes[i];
    }
    return NULL;
}

void runtime_parse_name(const struct runtime *runtime, struct span announced,
                        struct code_name *name)
{
    *name = (struct code_name){.kind = CODE_JIT};
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        if ((runtimes[i] == runtime || !runtimes[i]->has_plain_names) &&
            runtimes[i]->parse_name(announced, name))
            return;
    }
    // JITs built on LLVM announce linker symbols. Any other name is kept exactly.
    if (symbol_is_mangled(announced))
        name->tier = demangle_symbol(announced, &name->function);
    else if (announced.size)
        buffer_append(&name->function, announced.data, announced.size);
    else
        buffer_format(&name->function, "(anonymous)");
}
