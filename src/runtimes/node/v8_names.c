#include "runtimes/node/v8_names.h"

#include "base/cursor.h"
#include "runtimes/common/name_parts.h"

// Longer markers first. "o" is on-stack replacement, and "'" code specialised to one closure.
static const char *const tiers[][2] = {
    {"o*", "turbofan-osr"}, {"o+", "maglev-osr"}, {"*'", "turbofan"}, {"+'", "maglev"},
    {"*", "turbofan"},      {"+", "maglev"},      {"^", "sparkplug"}, {"~", "ignition"},
};

// Both the function ("get size") and the path may hold spaces. A path that is absolute or a URL
// shows where it starts; any other is taken to have none. Where that would be wrong, the reader
// puts a tab between them.
static size_t find_separator(struct span text)
{
    const char *tab = text.size ? memrchr(text.data, '\t', text.size) : NULL;
    if (tab)
        return (size_t)(tab - text.data);
    static const char *const starts[] = {" /", " file://", " node:", " http://", " https://"};
    size_t last_space = text.size;
    for (size_t offset = 0; offset < text.size; offset++) {
        if (text.data[offset] != ' ')
            continue;
        last_space = offset;
        for (size_t i = 0; i < ARRAY_LENGTH(starts); i++) {
            if (span_starts_with((struct span){text.data + offset, text.size - offset}, starts[i]))
                return offset;
        }
    }
    return last_space;
}

static void parse_function(struct span text, bool is_script, struct code_name *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(tiers) && !name->tier.size; i++) {
        if (span_take_prefix(&text, tiers[i][0]))
            name->tier = span_of(tiers[i][1]);
    }
    // Node 18 and older give no column for code that was compiled before logging began.
    uint32_t column = 0;
    bool has_position = name_take_number(&text, ':', &column);
    if (name_take_number(&text, ':', &name->line))
        name->column = column;
    else
        name->line = column;
    size_t separator = has_position ? find_separator(text) : text.size;
    if (separator < text.size) {
        name->file = (struct span){text.data + separator + 1, text.size - separator - 1};
        span_take_prefix(&name->file, "file://");
        text.size = separator;
    }
    name->is_runtime = span_starts_with(name->file, "node:");
    if (span_is(name->tier, "ignition"))
        name->kind = CODE_INTERPRETED;

    struct span file = span_base_name(name->file);
    if (text.size)
        buffer_append(&name->function, text.data, text.size);
    else if (!file.size)
        buffer_format(&name->function, "(anonymous)");
    else if (is_script || (name->line == 1 && column == 1))
        name_append_top_level(&name->function, file);
    else
        buffer_format(&name->function, "(anonymous at %.*s:%u)", SPAN_ARGS(file), name->line);
}

// `JS:fib-3-liftoff`: the function's name, its index and its compiler.
static bool parse_wasm(struct span text, struct code_name *name)
{
    struct span tier = {0};
    static const char *const compilers[] = {"-liftoff", "-turbofan"};
    for (size_t i = 0; i < ARRAY_LENGTH(compilers); i++) {
        if (span_ends_with(text, span_of(compilers[i])))
            tier = span_of(compilers[i] + 1);
    }
    const char *index = tier.size ? memrchr(text.data, '-', text.size - tier.size - 1) : NULL;
    if (!index || index == text.data)
        return false;
    name->tier = tier;
    buffer_append(&name->function, text.data, (size_t)(index - text.data));
    return true;
}

bool v8_parse_name(struct span announced, struct code_name *name)
{
    struct span text = announced;
    // These two are spelled as the symbols are that an unstripped binary has for the same code.
    if (span_take_prefix(&text, "Builtin:")) {
        buffer_format(&name->function, "Builtins_%.*s", SPAN_ARGS(text));
        name->kind = CODE_NATIVE;
    } else if (span_take_prefix(&text, "BytecodeHandler:")) {
        struct cursor parts = cursor_over(text);
        struct span bytecode = cursor_until(&parts, '.'), width = cursor_rest(&parts);
        buffer_format(&name->function, "Builtins_%.*s%.*sHandler", SPAN_ARGS(bytecode),
                      SPAN_ARGS(width));
        name->kind = CODE_NATIVE;
    } else if (span_take_prefix(&text, "RegExp:") || span_take_prefix(&text, "RegExp.< src: ") ||
               span_take_prefix(&text, "RegExp.> src: ")) {
        buffer_format(&name->function, "RegExp %.*s", SPAN_ARGS(text));
    } else if (span_take_prefix(&text, "Script:") || span_take_prefix(&text, "Eval:")) {
        parse_function(text, true, name);
    } else if (span_take_prefix(&text, "InterpretedFunction:")) {
        span_take_prefix(&text, "~");
        name->tier = span_of("ignition");
        parse_function(text, false, name);
    } else if (span_take_prefix(&text, "JS:") || span_take_prefix(&text, "LazyCompile:") ||
               span_take_prefix(&text, "Function:")) {
        if (!parse_wasm(text, name))
            parse_function(text, false, name);
    } else {
        return false;
    }
    return true;
}

void v8_append_function(struct buffer *output, const char *tier_mark, struct span name,
                        struct span file, uint32_t line, uint32_t column)
{
    buffer_format(output, "JS:%s", tier_mark);
    size_t start = output->count;
    name_append(output, name);
    buffer_u8(output, ' ');
    name_append(output, file);
    if (find_separator((struct span){output->items + start, output->count - start}) != name.size)
        output->items[start + name.size] = '\t';
    buffer_format(output, ":%u:%u", line, column);
}
