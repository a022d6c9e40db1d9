#include "symbols/kernel_symbols.h"

#include "base/cursor.h"

// The listing has no sizes. This keeps the last symbol of a region from claiming the void after it.
enum { LARGEST_FUNCTION = 128 << 10 };

static void index_listing(struct kernel_symbols *symbols)
{
    // Two NULs after the last line stand for the separators that other lines have.
    buffer_append(&symbols->text, "\0", 2);
    struct cursor lines = cursor_over((struct span){symbols->text.items, symbols->text.count - 2});
    while (cursor_left(&lines)) {
        struct span text = cursor_until(&lines, '\n');
        struct cursor line = cursor_over(text);
        uint64_t address = cursor_hex(&line);
        cursor_blanks(&line);
        uint8_t type = cursor_u8(&line);
        cursor_blanks(&line);
        struct span name = cursor_until(&line, '\t');
        if (line.failed || !address)
            continue;
        // Ends the name and the module, if there is one, where they stand.
        symbols->text.items[name.data + name.size - symbols->text.items] = '\0';
        symbols->text.items[text.data + text.size - symbols->text.items] = '\0';

        if (symbols->anchor && span_is(name, symbols->anchor))
            symbols->anchor_address = address;
        bool is_code = (type | 0x20) == 't' || (type | 0x20) == 'w';
        bool is_end = span_is(name, "_etext") || span_is(name, "_einittext");
        vec_push(&symbols->index.symbols, (struct symbol){
                                              .address = address,
                                              .name = is_code && !is_end ? name.data : NULL,
                                              .size = LARGEST_FUNCTION,
                                              .rank = type != 'T',
                                              .open_ended = true,
                                          });
    }
    symbol_index_sort(&symbols->index);
}

void kernel_symbols_parse(struct kernel_symbols *symbols)
{
    ON_OUT_OF_MEMORY {
        kernel_symbols_deinit(symbols);
        memory_note_shortage();
        return;
    }
    index_listing(symbols);
}

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
    symbol_index_deinit(&symbols->index);
    buffer_deinit(&symbols->text);
}

struct span kernel_symbol_module(const struct symbol *symbol)
{
    const char *next = symbol->name + strlen(symbol->name) + 1;
    return span_of(next[0] == '[' ? next : "[kernel]");
}
