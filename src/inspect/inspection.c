#include "inspect/inspection.h"

#include "base/text.h"
#include "formats/jitdump.h"
#include "views/json.h"

#include <inttypes.h>

enum { SHOWN_OF_EACH_KIND = 3 };

static int by_offset(const void *left, const void *right)
{
    const struct problem *a = left, *b = right;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : strcmp(a->kind, b->kind);
}

void inspection_init(struct inspection *inspection, struct span bytes)
{
    *inspection = (struct inspection){0};
    if (jitdump_has_magic(bytes))
        inspect_jitdump(inspection, bytes);
    else
        inspect_perf_map(inspection, bytes);
    vec_sort(&inspection->problems, by_offset);
}

void inspection_deinit(struct inspection *inspection)
{
    vec_deinit(&inspection->functions);
    vec_deinit(&inspection->lines);
    vec_deinit(&inspection->calls);
    vec_deinit(&inspection->problems);
    vec_deinit(&inspection->remarks);
    interner_deinit(&inspection->texts);
}

void inspection_report(struct inspection *inspection, uint64_t offset, const char *kind,
                       const char *format, ...)
{
    AUTO_BUFFER text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    vec_push(&inspection->problems,
             (struct problem){offset, kind, interner_add(&inspection->texts, buffer_span(&text))});
}

// The call that `number` names, or NULL for the function itself.
static const struct inlined_call *call_at(const struct inspection *inspection, uint32_t number)
{
    return number ? &inspection->calls.items[number - 1] : NULL;
}

static void print_line(struct printer *printer, const struct inspection *inspection,
                       const struct inspected_line *line)
{
    print(printer, STYLE_SOURCE, "%#18" PRIx64 " %24s%s:%u", line->address, "",
          interner_get(&inspection->texts, line->file).data, line->line);
    for (const struct inlined_call *call = call_at(inspection, line->call); call;
         call = call_at(inspection, call->caller))
        print(printer, STYLE_FAINT, " in %.*s, inlined at %.*s:%u", SPAN_ARGS(call->name),
              SPAN_ARGS(call->file), call->line);
    print_newline(printer);
}

static void print_functions(struct printer *printer, const struct inspection *inspection,
                            bool shows_lines)
{
    print(printer, STYLE_FAINT, "%18s %8s %6s %6s  %s", "Address", "Size", "Lines", "Unwind",
          "Name");
    print_newline(printer);
    vec_each (function, &inspection->functions) {
        print(printer, STYLE_PLAIN, "%#18" PRIx64 " %8" PRIu64 " %6zu %6s  ", function->address,
              function->size, function->line_count, function->has_unwind_rules ? "yes" : "-");
        print_span(printer, STYLE_PLAIN, function->name, 0);
        print_newline(printer);
        for (size_t i = 0; shows_lines && i < function->line_count; i++)
            print_line(printer, inspection, &inspection->lines.items[function->first_line + i]);
    }
    print_newline(printer);
}

static void print_problems(struct printer *printer, const struct inspection *inspection,
                           const problem_list *problems, enum style style, bool is_full)
{
    CLEANUP(map_deinit) struct map counts = {0};
    vec_each (problem, problems) {
        uint64_t kind = hash_bytes(span_of(problem->kind)), count = map_get(&counts, kind) + 1;
        map_set(&counts, kind, count);
        if (count > SHOWN_OF_EACH_KIND && !is_full)
            continue;
        print(printer, style, "byte %" PRIu64 ": ", problem->offset);
        print_paragraph(printer, STYLE_PLAIN, interner_get(&inspection->texts, problem->message));
    }
    vec_each (problem, problems) {
        uint64_t kind = hash_bytes(span_of(problem->kind)), count = map_get(&counts, kind);
        map_remove(&counts, kind);
        if (count > SHOWN_OF_EACH_KIND && !is_full) {
            print(printer, STYLE_FAINT, "and %s more of the kind %s (--full lists them)",
                  text_count(count - SHOWN_OF_EACH_KIND).text, problem->kind);
            print_newline(printer);
        }
    }
}

void inspection_print(struct printer *printer, const struct inspection *inspection,
                      struct inspection_style style)
{
    if (!style.hides_functions && inspection->functions.count)
        print_functions(printer, inspection, style.shows_lines);
    print_problems(printer, inspection, &inspection->problems, STYLE_WARNING, style.is_full);
    print_problems(printer, inspection, &inspection->remarks, STYLE_FAINT, style.is_full);
    if (!inspection->format)
        return;
    size_t count = inspection->functions.count, with_lines = 0, with_rules = 0;
    vec_each (function, &inspection->functions) {
        with_lines += function->line_count > 0;
        with_rules += function->has_unwind_rules;
    }
    print(printer, STYLE_HEADING,
          "%s: %s function%s, %s with lines, %s with unwind rules; %s problem%s",
          inspection->format, text_count(count).text, text_plural(count),
          text_count(with_lines).text, text_count(with_rules).text,
          text_count(inspection->problems.count).text, text_plural(inspection->problems.count));
    print_newline(printer);
}

static void write_problems(struct json *json, const char *key, const struct inspection *inspection,
                           const problem_list *problems)
{
    json_open_array(json, key);
    vec_each (problem, problems) {
        json_open_object(json, NULL);
        json_count(json, "offset", problem->offset);
        json_text(json, "kind", span_of(problem->kind));
        json_text(json, "message", interner_get(&inspection->texts, problem->message));
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_line(struct json *json, const struct inspection *inspection,
                       const struct inspected_line *line)
{
    json_open_object(json, NULL);
    json_address(json, "address", line->address);
    json_optional_text(json, "file", interner_get(&inspection->texts, line->file));
    json_count(json, "line", line->line);
    json_open_array(json, "inlined");
    for (const struct inlined_call *call = call_at(inspection, line->call); call;
         call = call_at(inspection, call->caller)) {
        json_open_object(json, NULL);
        json_text(json, "name", call->name);
        json_optional_text(json, "call_file", call->file);
        json_count(json, "call_line", call->line);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_function(struct json *json, const struct inspection *inspection,
                           const struct inspected_function *function)
{
    json_open_object(json, NULL);
    json_text(json, "name", function->name);
    json_address(json, "address", function->address);
    json_count(json, "size", function->size);
    json_count(json, "offset", function->offset);
    json_optional_text(json, "tier", interner_get(&inspection->texts, function->tier));
    json_open_array(json, "lines");
    for (size_t i = 0; i < function->line_count; i++)
        write_line(json, inspection, &inspection->lines.items[function->first_line + i]);
    json_close_array(json);
    json_bool(json, "unwind", function->has_unwind_rules);
    json_close_object(json);
}

void inspection_write_json(FILE *stream, const struct inspection *inspection)
{
    CLEANUP(json_deinit) struct json json;
    json_init(&json, stream);
    json_open_object(&json, NULL);
    json_optional_text(&json, "format", span_of(inspection->format ? inspection->format : ""));
    json_open_array(&json, "functions");
    vec_each (function, &inspection->functions)
        write_function(&json, inspection, function);
    json_close_array(&json);
    write_problems(&json, "problems", inspection, &inspection->problems);
    write_problems(&json, "remarks", inspection, &inspection->remarks);
    json_close_object(&json);
}
