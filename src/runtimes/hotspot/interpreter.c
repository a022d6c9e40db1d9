#include "runtimes/hotspot/interpreter.h"

enum {
    WORD = sizeof(uint64_t),
    LARGEST_INTERPRETER = 16 << 20,
    CODELET_HEADER_SIZE = 16,
    CODE_ALIGNMENT = 32,
};

bool interpreter_init(struct interpreter *interpreter, struct hotspot *vm)
{
    uint64_t queue = hotspot_read(vm, 0, VM_INTERPRETER, WORD);
    uint64_t start = queue ? hotspot_read(vm, queue, VM_QUEUE_BUFFER, WORD) : 0;
    uint64_t size = queue ? hotspot_read(vm, queue, VM_QUEUE_END, sizeof(uint32_t)) : 0;
    interpreter->codelets.count = 0;
    for (uint64_t offset = 0; offset < MIN(size, LARGEST_INTERPRETER);) {
        uint64_t header = start + offset;
        uint64_t length = hotspot_read(vm, header, VM_CODELET_SIZE, sizeof(uint32_t));
        uint64_t code =
            (header + CODELET_HEADER_SIZE + CODE_ALIGNMENT - 1) & -(uint64_t)CODE_ALIGNMENT;
        if (length < code - header || length > size - offset)
            return false;
        vec_push(&interpreter->codelets, (struct codelet){header, code, header + length - code});
        offset += length;
    }
    return interpreter->codelets.count;
}

void interpreter_deinit(struct interpreter *interpreter)
{
    vec_deinit(&interpreter->codelets);
}

const struct codelet *interpreter_find(const struct interpreter *interpreter, uint64_t address)
{
    size_t count = vec_count_up_to(&interpreter->codelets, start, address);
    const struct codelet *codelet = count ? &interpreter->codelets.items[count - 1] : NULL;
    return codelet && address - codelet->start < codelet->size ? codelet : NULL;
}

bool codelet_is_method_entry(const struct codelet *codelet, struct hotspot *vm)
{
    AUTO_BUFFER description = {0};
    hotspot_read_text(vm, hotspot_read(vm, codelet->header, VM_CODELET_DESCRIPTION, WORD),
                      &description);
    return span_starts_with(buffer_span(&description), "method entry point");
}
