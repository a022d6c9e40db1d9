#include "runtimes/python/functions.h"

#include "runtimes/python/lines.h"

enum { WORD = sizeof(uint64_t), MOST_COPIES = 1024 };

struct known_code {
    uint32_t handle; // 0 for code that Python's own tracebacks hide
    uint32_t size;   // of its bytecode
    uint64_t copy;   // of that, which a thread of a free-threaded build last ran
};

static bool read_code(struct python_objects *objects, const struct vm_frame *frame,
                      struct buffer *code)
{
    return python_read_object(objects, frame->values[VM_FUNCTION], PYTHON_CODE,
                              objects->layout->at[CODE_LINES] + (size_t)WORD, code) &&
           stack_reader_is_unchanged(&objects->reader, frame);
}

static uint32_t bytecode_size(struct python_objects *objects, const struct buffer *code)
{
    const struct python_layout *layout = objects->layout;
    if (layout->minor >= 11)
        return 2 * (uint32_t)field_at(code, python_size_offset(layout));
    return (uint32_t)stack_reader_word(&objects->reader, field_at(code, layout->at[CODE_BYTECODE]) +
                                                             python_size_offset(layout));
}

static void *learn(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    struct python_objects *objects = vm;
    const uint16_t *at = objects->layout->at;
    AUTO_BUFFER code = {0}, name = {0}, file = {0}, table = {0}, symbol = {0};
    if (!read_code(objects, frame, &code) ||
        !python_read_string(objects, field_at(&code, at[CODE_QUALIFIED_NAME]), &name) ||
        !python_read_string(objects, field_at(&code, at[CODE_FILE]), &file) ||
        !python_read_bytes(objects, field_at(&code, at[CODE_LINES]), &table))
        return NULL;
    struct known_code known = {.size = bytecode_size(objects, &code)};
    // While it lives, so does all that was read.
    if (!read_code(objects, frame, &code))
        return NULL;
    // A call of a class returns through a stub whose file has this name.
    if (span_is(buffer_span(&file), "__init__"))
        return memory_copy(&known, sizeof known);
    uint32_t first_line = (uint32_t)field_at(&code, at[CODE_FIRST_LINE]);
    position_lines lines = {0};
    python_lines_decode(objects->layout->minor, buffer_span(&table), first_line, &lines);
    buffer_format(&symbol, "py@%u+%zu::%s:%s", first_line, strlen(buffer_text(&name)),
                  buffer_text(&name), buffer_text(&file));
    known.handle = sink->add_function(sink, &(struct vm_function){
                                                .name = buffer_span(&symbol),
                                                .file = buffer_span(&file),
                                                .tier = span_of("interpreter"),
                                                .size = known.size,
                                                .lines = &lines,
                                            });
    vec_deinit(&lines);
    return memory_copy(&known, sizeof known);
}

static uint64_t find_copy(struct python_objects *objects, const struct vm_frame *frame,
                          uint32_t size)
{
    uint64_t copies = stack_reader_word(&objects->reader, frame->values[VM_FUNCTION] +
                                                              objects->layout->at[CODE_COPIES]);
    AUTO_BUFFER entries = {0};
    remote_memory_read(objects->reader.memory, copies + WORD,
                       MIN(stack_reader_word(&objects->reader, copies), MOST_COPIES) * WORD,
                       &entries);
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

void python_functions_symbolize(struct python_objects *objects, const struct vm_frame *frame,
                                struct frame_sink *sink)
{
    struct known_code *known =
        stack_reader_find(&objects->reader, stack_reader_key(frame), frame, sink, learn);
    if (known && known->handle)
        sink->add_frame(sink, known->handle, find_position(objects, frame, known));
}
