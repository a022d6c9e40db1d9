#include "runtimes/luajit/functions.h"

#include "base/io.h"
#include "runtimes/common/name_parts.h"
#include "runtimes/luajit/names.h"

enum {
    PROTOTYPE_LINES = 72, // the first, and how many follow
    PROTOTYPE_LINE_TABLE = 80,
    STRING_LENGTH = 20,
    STRING_TEXT = 24,
    LONGEST_PATH = 4096,
    MOST_INSTRUCTIONS = 1 << 20,
};

struct known_function {
    uint32_t handle, first_line;
    uint32_t count, lines[]; // for each instruction after the function's header
};

void lua_functions_deinit(struct lua_functions *functions)
{
    buffer_deinit(&functions->path);
    buffer_deinit(&functions->source);
}

static struct span source_of(struct lua_functions *functions, struct span path)
{
    if (!span_same(path, buffer_span(&functions->path))) {
        functions->path.count = functions->source.count = 0;
        name_append(&functions->path, path);
        AUTO_CLOSE int fd = functions->files->open(functions->files, buffer_text(&functions->path));
        if (fd >= 0)
            io_read_at(fd, 0, LARGEST_SOURCE, &functions->source);
    }
    return buffer_span(&functions->source);
}

// A chunk's name is @ and a path, = and any name, or else its source itself.
static uint32_t add_function(struct lua_functions *functions, struct span chunk, uint32_t line,
                             struct frame_sink *sink)
{
    struct span file = chunk, source = span_of("");
    if (span_take_prefix(&file, "@")) {
        source = line ? source_of(functions, file) : source;
    } else if (!span_take_prefix(&file, "=")) {
        source = chunk;
        file = span_of("[string]");
    }
    AUTO_BUFFER name = {0};
    if (line)
        name_append(&name, lua_name_on_line(source, line));
    else
        name_append_top_level(&name, file);
    return sink->add_source_function(
        sink, &(struct source_function){name.count ? buffer_span(&name) : span_of("(anonymous)"),
                                        file.size ? file : span_of("?"), line, false});
}

// The table has each line's distance from the first, in as few bytes as the last needs.
static struct known_function *read_lines(struct stack_reader *reader,
                                         const struct buffer *prototype)
{
    uint32_t count = (uint32_t)field_at(prototype, PROTOTYPE_COUNT) - 1;
    uint64_t lines = field_at(prototype, PROTOTYPE_LINES);
    size_t width = lines >> 32 <= UINT8_MAX ? 1 : lines >> 32 <= UINT16_MAX ? 2 : 4;
    AUTO_BUFFER table = {0};
    if (count > MOST_INSTRUCTIONS ||
        !stack_reader_read(reader, field_at(prototype, PROTOTYPE_LINE_TABLE), count * width,
                           &table))
        count = 0;
    struct known_function *known = memory_zeroed(1, sizeof *known + count * sizeof *known->lines);
    known->first_line = (uint32_t)lines;
    known->count = count;
    struct cursor rest = cursor_over(buffer_span(&table));
    for (size_t i = 0; i < count; i++)
        known->lines[i] = known->first_line + (width == 1   ? cursor_u8(&rest)
                                               : width == 2 ? cursor_u16(&rest)
                                                            : cursor_u32(&rest));
    return known;
}

static void *learn(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    AUTO_BUFFER prototype = {0}, chunk = {0};
    if (!stack_reader_read(vm, frame->values[VM_FUNCTION] - PROTOTYPE_SIZE, PROTOTYPE_SIZE,
                           &prototype))
        return NULL;
    uint64_t string = field_at(&prototype, PROTOTYPE_CHUNK);
    uint32_t length = (uint32_t)stack_reader_word(vm, string + STRING_LENGTH);
    struct known_function *known = read_lines(vm, &prototype);
    if (!stack_reader_read(vm, string + STRING_TEXT, MIN(length, LONGEST_PATH), &chunk) ||
        !stack_reader_is_unchanged(vm, frame)) {
        free(known);
        return NULL;
    }
    known->handle = add_function(vm, buffer_span(&chunk), known->first_line, sink);
    return known;
}

// A position points past the instruction that is running.
void lua_functions_symbolize(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    if (!frame->values[VM_FUNCTION] || frame->values[VM_POSITION] == VM_NATIVE_POSITION)
        return;
    const struct known_function *known =
        stack_reader_find(vm, stack_reader_key(frame), frame, sink, learn);
    uint64_t index =
        (frame->values[VM_POSITION] - frame->values[VM_FUNCTION]) / sizeof(uint32_t) - 2;
    if (known)
        sink->add_frame(sink, known->handle,
                        index < known->count ? known->lines[index] : known->first_line);
}
