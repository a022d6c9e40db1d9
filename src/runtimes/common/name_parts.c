#include "runtimes/common/name_parts.h"

#include "base/cursor.h"

bool name_take_suffix(struct span *text, const char *suffix)
{
    if (!span_ends_with(*text, span_of(suffix)))
        return false;
    text->size -= strlen(suffix);
    return true;
}

bool name_take_before(struct span *text, const char *separator, struct span *before)
{
    const char *found =
        text->size ? memmem(text->data, text->size, separator, strlen(separator)) : NULL;
    if (!found)
        return false;
    struct cursor parts = cursor_over(*text);
    *before = cursor_bytes(&parts, (size_t)(found - text->data));
    cursor_skip(&parts, strlen(separator));
    *text = cursor_rest(&parts);
    return true;
}

bool name_take_after_last(struct span *text, char separator, struct span *after)
{
    const char *found = text->size ? memrchr(text->data, separator, text->size) : NULL;
    if (!found)
        return false;
    struct cursor parts = cursor_over(*text);
    *text = cursor_bytes(&parts, (size_t)(found - text->data));
    cursor_skip(&parts, 1);
    *after = cursor_rest(&parts);
    return true;
}

bool name_take_number(struct span *text, char separator, uint32_t *number)
{
    struct span rest = *text, last;
    if (!name_take_after_last(&rest, separator, &last))
        return false;
    struct cursor digits = cursor_over(last);
    uint64_t value = cursor_decimal(&digits);
    if (digits.failed || cursor_left(&digits))
        return false;
    if (number)
        *number = (uint32_t)value;
    *text = rest;
    return true;
}

void name_append(struct buffer *name, struct span text)
{
    buffer_append(name, text.data, text.size);
}

void name_append_top_level(struct buffer *name, struct span file)
{
    buffer_format(name, "(top level of %.*s)", SPAN_ARGS(span_base_name(file)));
}
