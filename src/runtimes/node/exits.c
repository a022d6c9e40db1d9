#include "runtimes/node/exits.h"

#include "runtimes/node/positions.h"

enum {
    // An entry's first byte has a tag in its low bits. The rest of it is a short step through the
    // code, or else the entry's kind, and then the step is the next byte.
    TAG_BITS = 2,
    LONG_ENTRY = 3,
    SHORT_STEP_BITS = 6,
    LONGEST_EXIT = 8,
};

// From the version's `first_of_exit` on. All but the reason have four bytes of data.
enum { ENTRY_POSITION, ENTRY_CALL, ENTRY_REASON, ENTRY_INDEX, ENTRY_NODE };

bool exits_find(const struct v8_version *version, struct span relocations, uint64_t offset,
                struct code_exit *found)
{
    AUTO_BUFFER reversed = {0}; // V8 writes them from the end
    buffer_append(&reversed, relocations.data, relocations.size);
    vec_reverse_from(&reversed, 0);
    struct cursor entries = cursor_over(buffer_span(&reversed));
    struct code_exit each = {NO_POSITION, 0, NO_REASON};
    bool is_found = false;
    for (uint64_t reached = 0; cursor_left(&entries);) {
        uint8_t first = cursor_u8(&entries), rest = first >> TAG_BITS;
        if (first % (1 << TAG_BITS) != LONG_ENTRY) {
            reached += rest;
            continue;
        }
        if (rest == version->relocations.jump) {
            reached += cursor_uleb(&entries) << SHORT_STEP_BITS;
            continue;
        }
        reached += cursor_u8(&entries);
        int kind = rest - version->relocations.first_of_exit;
        if (kind < ENTRY_POSITION || kind > ENTRY_NODE)
            continue;
        uint32_t data = kind == ENTRY_REASON ? cursor_u8(&entries) : cursor_u32(&entries);
        each.position = kind == ENTRY_POSITION ? data : each.position;
        each.call = kind == ENTRY_CALL ? data + 1 : each.call;
        each.reason = kind == ENTRY_REASON ? (int)data : each.reason;
        bool holds_offset = version->relocations.follows_exit ? reached == offset + 1
                                                              : offset - reached < LONGEST_EXIT;
        if (kind == ENTRY_INDEX && holds_offset) {
            *found = each;
            is_found = true;
        }
    }
    return is_found && !entries.failed;
}

void exits_describe(struct scripts *scripts, struct vm_deoptimization *deoptimization,
                    struct buffer *name)
{
    struct v8_heap *heap = scripts->heap;
    const struct v8_version *version = heap->version;
    struct heap_code code;
    if (!heap_code_find(heap, deoptimization->address, &code) || code.kind < KIND_MAGLEV)
        return;
    uint64_t holder = version->relocations.is_in_code ? code.object - 1
                                                      : code.start - v8_code_header_size(version);
    AUTO_BUFFER relocations = {0};
    struct code_exit found;
    if (!heap_read_byte_array(heap, heap_read_word(heap, holder + version->relocations.field),
                              &relocations) ||
        !exits_find(version, buffer_span(&relocations), deoptimization->address - code.start,
                    &found))
        return;
    deoptimization->reason = found.reason;
    CLEANUP(js_function_deinit) struct js_function function = {0};
    if (found.position == NO_POSITION ||
        !js_function_read(&function, scripts, heap_code_function_of_call(heap, &code, found.call)))
        return;
    name->count = 0;
    if (found.call)
        js_function_append_name(&function, scripts, "", name);
    size_t name_size = name->count;
    struct source_place place = scripts_place_of(scripts, function.script, found.position);
    buffer_append(name, place.file.data, place.file.size);
    deoptimization->function = (struct span){name->items, name_size};
    deoptimization->file = (struct span){name->items + name_size, place.file.size};
    deoptimization->line = place.line;
}
