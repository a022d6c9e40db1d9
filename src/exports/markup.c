#include "exports/markup.h"

#include "base/cursor.h"
#include "base/text.h"

void markup_write_text(FILE *stream, struct span text)
{
    AUTO_BUFFER printable = {0};
    text_append_printable(&printable, text);
    for (struct cursor rest = cursor_over(buffer_span(&printable)); cursor_left(&rest);) {
        // XML has no way to spell U+FFFE and U+FFFF.
        if (cursor_accept(&rest, "\xef\xbf\xbe") || cursor_accept(&rest, "\xef\xbf\xbf")) {
            fputs("\xef\xbf\xbd", stream);
            continue;
        }
        uint8_t byte = cursor_u8(&rest);
        if (strchr("<>&\"'", byte))
            fprintf(stream, "&#%u;", byte);
        else
            putc(byte, stream);
    }
}
