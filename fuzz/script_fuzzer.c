// What a JavaScript program gives its reader. The input is a script's text, a NUL, and the URL of
// its source map. It is also taken as a WebAssembly binary, a table of positions and machine code.
// The heap's own objects are in the replay cases.
#include "formats/wasm_names.h"
#include "fuzz.h"
#include "runtimes/node/frames.h"
#include "runtimes/node/map_loader.h"
#include "runtimes/node/positions.h"
#include "runtimes/node/urls.h"

enum { MOST_PLACES = 300, LONGEST_NAME = 12 };

static int open_nothing(struct vm_files *files, const char *path)
{
    (void)files;
    fuzz_touch(span_of(path));
    return -1;
}

// Any run of the text may be a function's name.
static void name_functions(const struct script *script, const struct v8_heap *heap,
                           const utf16_text *text)
{
    AUTO_BUFFER name = {0};
    for (uint32_t position = 0; position <= MIN(text->count + 1, MOST_PLACES); position++) {
        fuzz_touch(script_place_of(script, position).file);
        size_t end = MIN(position, text->count), size = MIN(end, position % LONGEST_NAME);
        utf16_text word = {size ? text->items + end - size : NULL, size, size};
        script_append_name(script, heap, position, &word, &name);
    }
}

static void examine_script(struct span source, struct span url)
{
    CLEANUP(heap_deinit) struct v8_heap heap;
    heap_init(&heap, &(struct v8_layout){0}, NULL);
    CLEANUP(script_deinit) struct script script = {0};
    buffer_format(&script.path, "/app/dist/main.js");
    AUTO_TEXT text = {0};
    // The upper bytes stand for the separators of lines and for surrogates.
    for (struct cursor rest = cursor_over(source); cursor_left(&rest);) {
        uint8_t byte = cursor_u8(&rest);
        uint16_t unit = byte < 0xf0 ? byte : (uint16_t)(byte < 0xf8 ? 0x1f34 + byte : byte * 0xdd);
        vec_push(&text, unit);
        vec_push(&script.text, unit);
    }
    script_find_lines(&script);
    map_loader_load(&script, url, &heap, &(struct vm_files){true, open_nothing, NULL});
    vec_each (segment, &script.map.segments) {
        REQUIRE(segment->source <= script.map.sources.count);
        REQUIRE(segment == script.map.segments.items || segment[-1].place <= segment->place);
    }
    script_find_methods(&script, &heap);
    name_functions(&script, &heap, &text);
}

static void examine_positions(struct span bytes)
{
    struct binary_tables tables = {0};
    for (size_t i = 0; i < MOST_BYTECODES; i++)
        tables.bytecode_sizes[0][i] = tables.bytecode_sizes[1][i] = (uint8_t)(i % 3);
    CLEANUP(position_table_deinit) position_table table = {0};
    positions_decode(&(struct v8_version){.has_unsigned_offsets = bytes.size % 2}, bytes,
                     UINT16_MAX, &table);
    positions_move_to_baseline(&tables, (struct span){bytes.data, bytes.size / 2}, bytes, &table);
    vec_each (entry, &table)
        REQUIRE(entry == table.items || entry[-1].offset <= entry->offset);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span bytes = {(const char *)data, size};
    struct cursor parts = cursor_over(bytes);
    struct span source = cursor_until(&parts, '\0');
    examine_script(source, cursor_rest(&parts));
    examine_positions(bytes);

    CLEANUP(wasm_names_deinit) struct wasm_names names = {0};
    wasm_names_parse(&names, bytes);
    for (uint32_t function = 0; function < 4; function++)
        fuzz_touch(wasm_names_find(&names, function));

    AUTO_BUFFER section = {0};
    frames_describe(bytes, 0x10000, &section);
    return 0;
}
