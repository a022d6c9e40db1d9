#include "runtimes/php/reader.h"

#include "runtimes/common/name_parts.h"
#include "runtimes/common/stack_reader.h"
#include "runtimes/php/layout.h"

enum { WORD = sizeof(uint64_t), LONGEST_STRING = 4096, TYPE_STRING = 6, CALL_IS_TOP = 1 << 17 };

struct attached_php {
    struct stack_reader reader;
    const struct php_layout *layout;
};

struct known_function {
    uint32_t handle; // 0 for one that PHP's own backtraces hide
    uint32_t first_line, last_line;
};

static void *load(const struct module *module)
{
    struct php_layout layout;
    php_layout_init(&layout, module);
    return memory_copy(&layout, sizeof layout);
}

static void *attach(const void *layout, struct vm_access access)
{
    const struct php_layout *known = layout;
    struct attached_php *php = stack_reader_create(sizeof *php, &known->stack, access);
    php->layout = known;
    return php;
}

static bool is_entry(void *vm, const struct vm_frame *frame)
{
    (void)vm;
    return frame->values[VM_DETAILS] >> 32 & CALL_IS_TOP && frame->values[VM_FUNCTION] &&
           frame->values[VM_POSITION] != VM_NATIVE_POSITION;
}

static uint64_t hash_as_php_does(struct span text)
{
    uint64_t hash = 5381;
    for (struct cursor rest = cursor_over(text); cursor_left(&rest);)
        hash = hash * 33 + (uint64_t)(char)cursor_u8(&rest);
    return hash | UINT64_C(1) << 63;
}

// The request may be over and the string freed. If it still has its hash, it is right all the same.
// An address of 0 gives no text.
static bool read_string(struct stack_reader *reader, uint64_t address, struct buffer *text)
{
    AUTO_BUFFER header = {0};
    if (!address)
        return true;
    if (!stack_reader_read(reader, address, PHP_STRING_TEXT, &header))
        return false;
    uint64_t length = field_at(&header, PHP_STRING_LENGTH),
             hash = field_at(&header, PHP_STRING_HASH);
    if (length > LONGEST_STRING ||
        !stack_reader_read(reader, address + PHP_STRING_TEXT, length, text))
        return false;
    return hash ? hash == hash_as_php_does(buffer_span(text))
                : (field_at(&header, 0) >> 32 & 0xf) == TYPE_STRING;
}

static void *learn(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    const struct php_layout *layout = ((struct attached_php *)vm)->layout;
    bool is_native = frame->values[VM_POSITION] == VM_NATIVE_POSITION;
    AUTO_BUFFER function = {0}, own_name = {0}, class_name = {0}, file = {0}, name = {0};
    if (!stack_reader_is_unchanged(vm, frame) ||
        !stack_reader_read(vm, frame->values[VM_FUNCTION],
                           (is_native ? PHP_FUNCTION_CLASS : layout->file + (size_t)WORD) + WORD,
                           &function))
        return NULL;
    uint64_t class = field_at(&function, PHP_FUNCTION_CLASS);
    if (!read_string(vm, field_at(&function, PHP_FUNCTION_NAME), &own_name) ||
        !read_string(vm, class ? stack_reader_word(vm, class + PHP_CLASS_NAME) : 0, &class_name) ||
        !read_string(vm, field_at(&function, layout->file), &file) || (!is_native && !file.count) ||
        !stack_reader_is_unchanged(vm, frame))
        return NULL;
    uint64_t lines = field_at(&function, layout->file + (size_t)WORD);
    struct known_function known = {0, (uint32_t)lines, (uint32_t)(lines >> 32)};
    // The name of an anonymous class goes on after a NUL.
    if (own_name.count)
        buffer_format(&name, "%s%s%s", buffer_text(&class_name), class ? "::" : "",
                      buffer_text(&own_name));
    else if (!is_native)
        name_append_top_level(&name, buffer_span(&file));
    if (name.count)
        known.handle = sink->add_source_function(
            sink, &(struct source_function){buffer_span(&name), buffer_span(&file),
                                            known.first_line, is_native});
    return memory_copy(&known, sizeof known);
}

// A frame that has only just begun still has the position of the last one in its place.
static void symbolize(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    if (!frame->values[VM_FUNCTION])
        return;
    const struct known_function *known = stack_reader_find(
        vm, (uint32_t)frame->values[VM_DETAILS] | UINT64_C(1) << 32, frame, sink, learn);
    uint32_t line = (uint32_t)frame->values[VM_POSITION];
    if (known && known->handle)
        sink->add_frame(sink, known->handle,
                        line >= known->first_line && line <= known->last_line ? line
                                                                              : known->first_line);
}

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    (void)profile;
    const struct php_layout *layout = ((struct attached_php *)vm)->layout;
    AUTO_FREE char *build = memory_format("%u.%u%s", layout->major, layout->minor,
                                          layout->is_thread_safe ? ", which is thread-safe" : "");
    stack_reader_report(vm, host, "PHP", build,
                        "8.1 to 8.5 that are not thread-safe. With the JIT on, `jitscope record "
                        "--setup -- COMMAND` names compiled code.");
}

const struct runtime_reader php_reader = {
    .load = load,
    .attach = attach,
    .detach = stack_reader_destroy,
    .stack = stack_reader_stack,
    .is_entry = is_entry,
    .symbolize = symbolize,
    .forget_functions = stack_reader_forget_functions,
    .report_problems = report_problems,
};
