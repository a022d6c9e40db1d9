#include "views/printer.h"

#include "base/cursor.h"
#include "base/text.h"

#include <stdarg.h>

static const char *const style_codes[] = {
    [STYLE_HEADING] = "1", [STYLE_FAINT] = "2",    [STYLE_HOT] = "1;31",  [STYLE_WARM] = "33",
    [STYLE_JIT] = "32",    [STYLE_WARNING] = "33", [STYLE_KERNEL] = "35", [STYLE_SOURCE] = "36",
};

void printer_deinit(struct printer *printer)
{
    buffer_deinit(&printer->scratch);
}

static void put(struct printer *printer, struct span text)
{
    if (text.size)
        fwrite(text.data, 1, text.size, printer->stream);
    printer->column += text_width(text);
}

void print_span(struct printer *printer, enum style style, struct span text, size_t most)
{
    printer->scratch.count = 0;
    text_append_printable(&printer->scratch, text);
    text = buffer_span(&printer->scratch);
    bool is_styled = printer->has_colour && style != STYLE_PLAIN;
    if (is_styled)
        fprintf(printer->stream, "\033[%sm", style_codes[style]);

    size_t length = most ? text_width(text) : 0;
    if (length > most && most > 8) {
        size_t head = (most - 3) / 2;
        size_t tail = most - 3 - head, tail_start = text_offset_of_column(text, length - tail);
        // A wide character may lie across the cut.
        if (text_width((struct span){text.data, tail_start}) < length - tail)
            tail_start = text_offset_of_column(text, length - tail + 1);
        put(printer, (struct span){text.data, text_offset_of_column(text, head)});
        put(printer, span_of("..."));
        text = (struct span){text.data + tail_start, text.size - tail_start};
    }
    put(printer, text);
    if (is_styled)
        fputs("\033[0m", printer->stream);
}

void print(struct printer *printer, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_BUFFER text = {0};
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    print_span(printer, style, buffer_span(&text), 0);
}

void print_share(struct printer *printer, uint64_t part, uint64_t whole)
{
    enum style style = part >= whole / 5    ? STYLE_HOT
                       : part >= whole / 20 ? STYLE_WARM
                                            : STYLE_PLAIN;
    print(printer, part ? style : STYLE_FAINT, "%7s", part ? text_percent(part, whole).text : "-");
}

void print_paragraph(struct printer *printer, enum style style, struct span text)
{
    size_t indent = printer->column;
    for (struct cursor words = cursor_over(text); cursor_left(&words);) {
        struct span word = printer->width ? cursor_until(&words, ' ') : cursor_rest(&words);
        if (printer->column > indent && printer->column + 1 + text_width(word) >= printer->width)
            print_newline(printer);
        print_padding(printer, printer->column > indent ? printer->column + 1 : indent);
        print_span(printer, style, word, 0);
    }
    print_newline(printer);
}

void print_padding(struct printer *printer, size_t column)
{
    for (; printer->column < column; printer->column++)
        putc(' ', printer->stream);
}

void print_newline(struct printer *printer)
{
    putc('\n', printer->stream);
    printer->column = 0;
}
