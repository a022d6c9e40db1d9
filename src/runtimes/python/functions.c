#include "runtimes/python/functions.h"

#include "runtimes/python/lines.h"

enum { WORD = sizeof(uint64_t), MOST_KNOWN = 1 << 18, MOST_COPIES = 1024 };

struct known_code {
    uint32_t handle; // 0 for code that Python's own tracebacks hide
    uint32_t size;   // of its bytecode
    uint64_t copy;   // of that, which a thread of a free-threaded build last ran
};

static void forget_all(struct python_functions *functions)
{
    map_each (slot, &functions->known)
        free(slot->pointer);
    map_deinit(&functions->known);
}

void python_functions_clear(struct python_functions *functions)
{
    forget_all(functions);
    functions->named_count = functions->unnamed_count = 0;
}

static bool read_code(struct python_objects *objects, const struct vm_frame *frame,
                      struct buffer *code)
{
    const struct python_layout *layout = objects->layout;
    const struct vm_stack_layout *stack = &layout->stack.layout;
    if (!python_read_object(objects, frame->values[VM_FUNCTION], PYTHON_CODE,
                            layout->at[CODE_LINES] + (size_t)WORD, code))
        return false;
    uint32_t identity = 0;
    for (size_t i = 0; i < stack->identity_words; i++)
        identity = vm_identity_add(identity, python_field(code, stack->identity_offset + i * WORD));
    if (stack->identity_path.length)
        identity = vm_identity_add(
            identity, python_read_word(objects, python_field(code, layout->at[CODE_NAME]) +
                                                    python_hash_offset(layout)));
    return identity == (uint32_t)frame->values[VM_DETAILS];
}

static uint32_t bytecode_size(struct python_objects *objects, const struct buffer *code)
{
    const struct python_layout *layout = objects->layout;
    if (layout->minor >= 11)
        return 2 * (uint32_t)python_field(code, python_size_offset(layout));
    return (uint32_t)python_read_word(objects, python_field(code, layout->at[CODE_BYTECODE]) +
                                                   python_size_offset(layout));
}

static bool learn(struct python_objects *objects, const struct vm_frame *frame,
                  struct frame_sink *sink, struct known_code *known)
{
    const uint16_t *at = objects->layout->at;
    AUTO_BUFFER code = {0}, name = {0}, file = {0}, table = {0}, symbol = {0};
    if (!read_code(objects, frame, &code) ||
        !python_read_string(objects, python_field(&code, at[CODE_QUALIFIED_NAME]), &name) ||
        !python_read_string(objects, python_field(&code, at[CODE_FILE]), &file) ||
        !python_read_bytes(objects, python_field(&code, at[CODE_LINES]), &table))
        return false;
    known->size = bytecode_size(objects, &code);
    // While it lives, so does all that was read.
    if (!read_code(objects, frame, &code))
        return false;
    // A call of a class returns through a stub whose file has this name.
    if (span_is(buffer_span(&file), "__init__"))
        return true;
    uint32_t first_line = (uint32_t)python_field(&code, at[CODE_FIRST_LINE]);
    position_lines lines = {0};
    python_lines_decode(objects->layout->minor, buffer_span(&table), first_line, &lines);
    buffer_format(&symbol, "py@%u+%zu::%s:%s", first_line, strlen(buffer_text(&name)),
                  buffer_text(&name), buffer_text(&file));
    known->handle = sink->add_function(sink, &(struct vm_function){
                                                 .name = buffer_span(&symbol),
                                                 .file = buffer_span(&file),
                                                 .tier = span_of("interpreter"),
                                                 .size = known->size,
                                                 .lines = &lines,
                                             });
    vec_deinit(&lines);
    return true;
}

static uint64_t find_copy(struct python_objects *objects, const struct vm_frame *frame,
                          uint32_t size)
{
    uint64_t copies =
        python_read_word(objects, frame->values[VM_FUNCTION] + objects->layout->at[CODE_COPIES]);
    AUTO_BUFFER entries = {0};
    remote_memory_read(objects->memory, copies + WORD,
                       MIN(python_read_word(objects, copies), MOST_COPIES) * WORD, &entries);
    for (struct cursor rest = cursor_over(buffer_span(&entries)); cursor_left(&rest);) {
        uint64_t copy = cursor_u64(&rest);
        if (frame->values[VM_POSITION] - copy < size)
            return copy;
    }
    return 0;
}

// A frame that has not begun points just ahead of its bytecode, and counts for the start.
static uint32_t find_position(struct python_objects *objects, const struct vm_frame *frame,
                              struct known_code *known)
{
    const struct python_layout *layout = objects->layout;
    uint64_t value = frame->values[VM_POSITION];
    uint64_t position = value - frame->values[VM_FUNCTION] - layout->at[CODE_BYTECODE];
    if (layout->minor < 11)
        position = (uint64_t)(uint32_t)value * (layout->minor == 10 ? 2 : 1);
    if (position >= known->size && layout->at[CODE_COPIES]) {
        if (value - known->copy >= known->size)
            known->copy = find_copy(objects, frame, known->size);
        position = value - known->copy;
    }
    return position < known->size ? (uint32_t)position : 0;
}

void python_functions_symbolize(struct python_functions *functions, const struct vm_frame *frame,
                                struct frame_sink *sink)
{
    const uint64_t words[] = {frame->values[VM_FUNCTION], (uint32_t)frame->values[VM_DETAILS]};
    uint64_t key = hash_bytes((struct span){(const char *)words, sizeof words});
    struct known_code fresh = {0}, *known = map_get_pointer(&functions->known, key);
    if (!known && !learn(functions->objects, frame, sink, &fresh)) {
        functions->unnamed_count++;
        sink->add_unknown(sink);
        return;
    }
    if (!known && functions->known.count == MOST_KNOWN)
        forget_all(functions);
    if (!known)
        map_set_pointer(&functions->known, key, known = memory_copy(&fresh, sizeof fresh));
    functions->named_count++;
    if (known->handle)
        sink->add_frame(sink, known->handle, find_position(functions->objects, frame, known));
}
