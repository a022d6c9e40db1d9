#include "runtimes/ruby/methods.h"

#include "runtimes/common/name_parts.h"
#include "runtimes/ruby/lines.h"

enum {
    WORD = sizeof(uint64_t),
    LARGEST_SEQUENCE = 1 << 20, // in words

    FRAME_TYPE_MASK = 0x7fff0001,
    FRAME_OF_C_METHOD = 0x55550001,

    INTERNAL_TYPE_MASK = 0xf01f,
    TYPE_METHOD_ENTRY = 0x601a,
    ENTRY_DEFINITION = 16,
    ENTRY_CLASS = 32,
    DEFINITION_SEQUENCE = 8,
    DEFINITION_ID = 32,
};

struct known_method {
    uint32_t handle; // 0 for one to leave out
    uint32_t first_line;
    uint64_t instructions;
    uint32_t count, lines[]; // for each word of those
};

// Returns the entry's definition, or 0 if the owner is no method's entry.
static uint64_t read_entry(struct attached_ruby *ruby, uint64_t owner, struct buffer *qualifier)
{
    AUTO_BUFFER entry = {0};
    if (!owner || !stack_reader_read(&ruby->reader, owner, ENTRY_CLASS + WORD, &entry) ||
        (field_at(&entry, 0) & INTERNAL_TYPE_MASK) != TYPE_METHOD_ENTRY)
        return 0;
    ruby_read_qualifier(ruby, field_at(&entry, ENTRY_CLASS), qualifier);
    return field_at(&entry, ENTRY_DEFINITION);
}

static void *learn_c_method(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    struct known_method *known = memory_zeroed(1, sizeof *known);
    AUTO_BUFFER name = {0}, symbol = {0};
    uint64_t definition = read_entry(vm, frame->values[VM_OWNER], &name);
    if (definition &&
        ruby_read_symbol(vm, stack_reader_word(vm, definition + DEFINITION_ID), &symbol)) {
        name_append(&name, buffer_span(&symbol));
        known->handle = sink->add_source_function(
            sink, &(struct source_function){.name = buffer_span(&name), .is_runtime = true});
    }
    return known;
}

// It is one string, or the path as given and the real one.
static bool read_path(struct attached_ruby *ruby, uint64_t object, struct buffer *path)
{
    return ruby_read_string(ruby, object, path) ||
           ruby_read_string(ruby, ruby_read_element(ruby, object, 1), path) ||
           ruby_read_string(ruby, ruby_read_element(ruby, object, 0), path);
}

// A label such as `block in parse` ends with that of its method.
static bool read_name(struct attached_ruby *ruby, const struct buffer *body, uint64_t owner,
                      struct span path, struct buffer *name)
{
    AUTO_BUFFER label = {0}, base = {0}, qualifier = {0};
    if (!ruby_read_string(ruby, field_at(body, BODY_LABEL), &label) ||
        !ruby_read_string(ruby, field_at(body, BODY_BASE_LABEL), &base))
        return false;
    struct span prefix = buffer_span(&label);
    bool has_base = name_take_suffix(&prefix, buffer_text(&base));
    name_append(name, prefix);
    if (!has_base)
        return true;
    if (span_is(buffer_span(&base), "<main>") || span_is(buffer_span(&base), "<top (required)>")) {
        name_append_top_level(name, path);
        return true;
    }
    uint64_t definition = read_entry(ruby, owner, &qualifier);
    if (definition && stack_reader_word(&ruby->reader, definition + DEFINITION_SEQUENCE) ==
                          field_at(body, ruby->layout->at.method_sequence))
        name_append(name, buffer_span(&qualifier));
    name_append(name, buffer_span(&base));
    return true;
}

static struct known_method *read_lines(struct attached_ruby *ruby, const struct buffer *body)
{
    size_t table = ruby->layout->at.line_table;
    uint32_t count = (uint32_t)field_at(body, BODY_SIZE);
    uint32_t runs = (uint32_t)field_at(body, table + 2 * (size_t)WORD);
    if (count > LARGEST_SEQUENCE || runs > LARGEST_SEQUENCE)
        count = runs = 0;
    struct known_method *known = memory_zeroed(1, sizeof *known + count * sizeof *known->lines);
    known->first_line = (uint32_t)MAX((int32_t)field_at(body, BODY_FIRST_LINE), 0);
    known->instructions = field_at(body, BODY_INSTRUCTIONS);
    known->count = count;
    AUTO_BUFFER entries = {0}, index = {0};
    stack_reader_read(&ruby->reader, field_at(body, table), runs * (size_t)RUBY_LINE_ENTRY_SIZE,
                      &entries);
    stack_reader_read(&ruby->reader, field_at(body, table + 3 * (size_t)WORD),
                      ruby_lines_index_size(count), &index);
    ruby_lines_decode(buffer_span(&entries), buffer_span(&index), count, known->lines);
    return known;
}

static void *learn_sequence(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    struct attached_ruby *ruby = vm;
    AUTO_BUFFER body = {0}, path = {0}, name = {0};
    if (!stack_reader_read(vm, frame->values[VM_FUNCTION],
                           ruby->layout->at.method_sequence + (size_t)WORD, &body) ||
        !stack_reader_is_unchanged(vm, frame) ||
        !read_path(ruby, field_at(&body, BODY_PATH), &path) ||
        !read_name(ruby, &body, frame->values[VM_OWNER], buffer_span(&path), &name))
        return NULL;
    struct known_method *known = read_lines(ruby, &body);
    // While it lives, so does all that was read.
    if (!stack_reader_is_unchanged(vm, frame)) {
        free(known);
        return NULL;
    }
    known->handle = sink->add_source_function(
        sink, &(struct source_function){buffer_span(&name), buffer_span(&path), known->first_line,
                                        span_starts_with(buffer_span(&path), "<internal:")});
    return known;
}

// A position points past the instruction that is running.
static uint32_t find_line(const struct known_method *known, uint64_t position)
{
    uint64_t index = (position - known->instructions) / WORD - 1;
    return index < known->count && known->lines[index] ? known->lines[index] : known->first_line;
}

void ruby_methods_symbolize(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    bool is_c_method = (frame->values[VM_DETAILS] >> 32 & FRAME_TYPE_MASK) == FRAME_OF_C_METHOD;
    if (!is_c_method && !frame->values[VM_FUNCTION])
        return;
    const struct known_method *known = stack_reader_find(
        vm, stack_reader_key(frame), frame, sink, is_c_method ? learn_c_method : learn_sequence);
    if (known && known->handle)
        sink->add_frame(sink, known->handle, find_line(known, frame->values[VM_POSITION]));
}
