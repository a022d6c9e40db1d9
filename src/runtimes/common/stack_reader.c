#include "runtimes/common/stack_reader.h"

enum { WORD = sizeof(uint64_t), MOST_KNOWN = 1 << 18, FEWEST_TO_JUDGE = 50 };

void *stack_reader_create(size_t size, const struct vm_stack *stack, struct vm_access access)
{
    struct stack_reader *reader = memory_zeroed(1, size);
    reader->stack = *stack;
    reader->stack.root += access.bias;
    reader->stack.evaluator += stack->evaluator ? access.bias : 0;
    reader->memory = access.memory;
    return reader;
}

void stack_reader_destroy(void *vm)
{
    stack_reader_forget_functions(vm);
    free(vm);
}

const struct vm_stack *stack_reader_stack(void *vm)
{
    struct stack_reader *reader = vm;
    return reader->stack.evaluator ? &reader->stack : NULL;
}

void stack_reader_forget_functions(void *vm)
{
    struct stack_reader *reader = vm;
    map_each (slot, &reader->functions)
        free(slot->pointer);
    map_deinit(&reader->functions);
    reader->named_count = reader->unnamed_count = 0;
}

bool stack_reader_read(struct stack_reader *reader, uint64_t address, size_t size,
                       struct buffer *bytes)
{
    bytes->count = 0;
    if (size)
        reader->is_denied |=
            remote_memory_read(reader->memory, address, size, bytes) == READ_DENIED;
    return bytes->count == size;
}

uint64_t stack_reader_word(struct stack_reader *reader, uint64_t address)
{
    AUTO_BUFFER bytes = {0};
    return stack_reader_read(reader, address, WORD, &bytes) ? field_at(&bytes, 0) : 0;
}

bool stack_reader_is_unchanged(struct stack_reader *reader, const struct vm_frame *frame)
{
    const struct vm_function_layout *layout = &reader->stack.layout.functions;
    size_t count = layout->native_mask && frame->values[VM_POSITION] == VM_NATIVE_POSITION
                       ? layout->native_identity_parts
                       : VM_IDENTITY_PARTS;
    uint32_t identity = 0;
    AUTO_BUFFER words = {0};
    for (const struct vm_words *part = layout->identity; part < layout->identity + count; part++) {
        uint64_t base = frame->values[VM_FUNCTION];
        for (size_t step = 0; base && step < part->path.length; step++)
            base = stack_reader_word(reader, base + (uint64_t)part->path.offsets[step]);
        if (!base || !stack_reader_read(reader, base + (uint64_t)part->offset,
                                        part->count * (size_t)WORD, &words))
            continue;
        for (size_t i = 0; i < part->count; i++)
            identity = vm_identity_add(identity, field_at(&words, i * WORD));
    }
    return identity == (uint32_t)frame->values[VM_DETAILS];
}

void *stack_reader_find(struct stack_reader *reader, uint64_t key, const struct vm_frame *frame,
                        struct frame_sink *sink, function_learner *learn)
{
    void *known = map_get_pointer(&reader->functions, key);
    if (!known && (known = learn(reader, frame, sink))) {
        if (reader->functions.count == MOST_KNOWN)
            stack_reader_forget_functions(reader);
        map_set_pointer(&reader->functions, key, known);
    }
    reader->named_count += known != NULL;
    reader->unnamed_count += !known;
    if (!known)
        sink->add_unknown(sink);
    return known;
}

uint64_t stack_reader_key(const struct vm_frame *frame)
{
    const uint64_t words[] = {frame->values[VM_FUNCTION], (uint32_t)frame->values[VM_DETAILS],
                              frame->values[VM_OWNER]};
    return hash_bytes((struct span){(const char *)words, sizeof words});
}

void stack_reader_report(struct stack_reader *reader, struct vm_host *host, const char *runtime,
                         const char *build, const char *known)
{
    stack_reader_word(reader, reader->stack.root);
    if (reader->is_denied)
        host->advise(host,
                     memory_format("Reading the memory of %s process %d was not permitted. Record "
                                   "as root, or let `jitscope record -- COMMAND` start it.",
                                   runtime, host->target->pid));
    else if (!reader->stack.evaluator ||
             (!reader->named_count && reader->unnamed_count > FEWEST_TO_JUDGE))
        host->advise(host, memory_format("jitscope cannot read this build of %s %s. It knows the "
                                         "usual builds of %s",
                                         runtime, build, known));
}
