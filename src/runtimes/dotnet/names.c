#include "runtimes/dotnet/names.h"

#include "base/cursor.h"
#include "runtimes/common/name_parts.h"

// System.List`1[System.Char]+Node becomes System.List.Node: instances of generic code share a name.
static void append_type(struct buffer *name, struct span type)
{
    int depth = 0;
    for (struct cursor text = cursor_over(type); cursor_left(&text);) {
        uint8_t next = cursor_u8(&text);
        if (next == '`' && cursor_peek(&text) >= '0' && cursor_peek(&text) <= '9')
            cursor_decimal(&text);
        else if (next == '[' || next == ']')
            depth += next == '[' ? 1 : -1;
        else if (depth <= 0)
            buffer_u8(name, next == '+' ? '.' : next);
    }
}

// The compiler names what it makes of a method `<Method>` and a letter: b for a lambda, g__Name for
// a local function, and d for the state machine of any of those.
static void append_method(struct buffer *name, struct span method)
{
    struct span inner = method, kind = {0}, local;
    if (!span_take_prefix(&inner, "<") || !name_take_after_last(&inner, '>', &kind) ||
        !inner.size || span_starts_with(inner, "<<<<")) {
        name_append(name, method);
        return;
    }
    append_method(name, inner);
    if (span_starts_with(kind, "b__"))
        buffer_format(name, ".(lambda)");
    else if (span_take_prefix(&kind, "g__") && name_take_before(&kind, "|", &local))
        buffer_format(name, ".%.*s", SPAN_ARGS(local));
}

// The classes that the compiler makes are nested in the user's, and their names begin with <.
static void append_as_written(struct buffer *name, struct span type, struct span method)
{
    AUTO_BUFFER plain = {0};
    append_type(&plain, type);
    struct span made = buffer_span(&plain), own = made, innermost;
    if (name_take_before(&made, ".<", &own) && span_is(method, "MoveNext")) {
        made = (struct span){made.data - 1, made.size + 1};
        // That of a lambda is nested in its closure's class.
        if (span_starts_with(made, "<>") && name_take_before(&made, ".<", &innermost))
            made = (struct span){made.data - 1, made.size + 1};
        method = made;
    }
    name_append(name, own);
    buffer_u8(name, '.');
    append_method(name, method);
}

// `stub Allocate<FixupPrecode>`
static bool parse_stub(struct span text, struct code_name *name)
{
    struct span kind;
    if (!span_starts_with(text, "stub") || !name_take_suffix(&text, ">") ||
        !name_take_after_last(&text, '<', &kind))
        return false;
    buffer_format(&name->function, "%.*s (stub)", SPAN_ARGS(kind));
    name->is_runtime = true;
    return true;
}

// `instance int32 [Assembly] Space.Type::Method(int32)[OptimizedTier1]`
bool dotnet_parse_name(struct span announced, struct code_name *name)
{
    struct span text = announced, type, assembly, method, unused;
    if (!name_take_before(&text, "::", &type) || !name_take_before(&text, "(", &method))
        return parse_stub(announced, name);
    // The result's type may have brackets too, but no space before them.
    if (!name_take_before(&type, " [", &unused) || !name_take_before(&type, "] ", &assembly))
        return false;
    if (name_take_suffix(&text, "]"))
        name_take_after_last(&text, '[', &name->tier);
    append_as_written(&name->function, type, method);
    name->parameters = (struct span){text.data - 1, text.size + 1};
    name->is_runtime = span_is(assembly, "System.Private.CoreLib");
    return true;
}
