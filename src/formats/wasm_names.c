#include "formats/wasm_names.h"

#include "base/cursor.h"

enum { CUSTOM_SECTION = 0, EXPORT_SECTION = 7, FUNCTION_EXPORT = 0, FUNCTION_NAMES = 1 };

static struct cursor take_sized(struct cursor *cursor)
{
    return cursor_split(cursor, cursor_uleb(cursor));
}

static struct span take_name(struct cursor *cursor)
{
    return cursor_bytes(cursor, cursor_uleb(cursor));
}

static void take_exports(struct wasm_names *names, struct cursor section)
{
    for (cursor_uleb(&section); cursor_left(&section);) {
        struct span name = take_name(&section);
        uint8_t kind = cursor_u8(&section);
        uint64_t index = cursor_uleb(&section);
        if (kind == FUNCTION_EXPORT && !section.failed && !map_get(&names->ids, index))
            map_set(&names->ids, index, interner_add(&names->texts, name));
    }
}

static void take_names(struct wasm_names *names, struct cursor section)
{
    while (cursor_left(&section)) {
        uint8_t kind = cursor_u8(&section);
        struct cursor part = take_sized(&section);
        for (cursor_uleb(&part); kind == FUNCTION_NAMES && cursor_left(&part);) {
            uint64_t index = cursor_uleb(&part);
            map_set(&names->ids, index, interner_add(&names->texts, take_name(&part)));
        }
    }
}

void wasm_names_parse(struct wasm_names *names, struct span binary)
{
    ON_OUT_OF_MEMORY {
        memory_note_shortage();
        return;
    }
    struct cursor sections = cursor_over(binary);
    for (cursor_u64(&sections); cursor_left(&sections);) {
        uint8_t kind = cursor_u8(&sections);
        struct cursor section = take_sized(&sections);
        if (kind == EXPORT_SECTION)
            take_exports(names, section);
        else if (kind == CUSTOM_SECTION && span_is(take_name(&section), "name"))
            take_names(names, section);
    }
}

void wasm_names_deinit(struct wasm_names *names)
{
    interner_deinit(&names->texts);
    map_deinit(&names->ids);
}

struct span wasm_names_find(const struct wasm_names *names, uint32_t function)
{
    return interner_get(&names->texts, (uint32_t)map_get(&names->ids, function));
}
