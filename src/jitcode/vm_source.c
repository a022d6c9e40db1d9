#include "jitcode/vm_source.h"

struct vm_source {
    struct jit_source base;
    const struct runtime_reader *reader;
    void *vm;
};

// Unless the VM announced it, an item is a code's identity, and is only ever asked about straight
// after it was found.
static bool describe_code(struct jit_source *base, uint64_t item, bool name_only,
                          struct jit_description *description)
{
    struct vm_source *source = CONTAINER_OF(base, struct vm_source, base);
    if (source->reader->describe_announced)
        return source->reader->describe_announced(source->vm, item, name_only, description);
    return source->reader->describe_code(source->vm, description);
}

static const struct jit_source_kind vm_source_kind = {.describe = describe_code};

struct jit_source *vm_source_create(const struct runtime *runtime, void *vm)
{
    struct vm_source *source =
        jit_source_create(&vm_source_kind, sizeof *source, -1, span_of(runtime->name), NULL, 0);
    source->base.runtimes = runtime_set_of(runtime);
    source->reader = runtime->reader;
    source->vm = vm;
    return &source->base;
}

bool vm_source_find(struct jit_source *base, uint64_t address, bool is_in_module,
                    struct profile *profile, struct vm_code *code, struct jit_function **function)
{
    struct vm_source *source = CONTAINER_OF(base, struct vm_source, base);
    if (!source->reader->find_code ||
        !source->reader->find_code(source->vm, address, is_in_module, code))
        return false;
    *function = jit_source_function(&(struct announcement){.source = base, .item = code->identity},
                                    profile);
    return true;
}
