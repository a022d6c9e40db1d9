// The page's machine code and source, which it unpacks when they are first asked for.
#include "base/text.h"
#include "exports/page.h"
#include "profile/lines.h"
#include "views/annotation.h"
#include "views/json.h"

enum {
    MOST_CODE_BYTES = 3 << 20, // the hottest; each makes about six bytes of the page
    CONTEXT_LINES = 4,
    LINES_OF_UNKNOWN_FUNCTION = 25,
    LONGEST_GAP = 20,
    LONGEST_LINE = 2000,
};

struct code_entry {
    struct version version;
    code_offsets starts;
};

static void gather(const struct page *page, struct code_entry *entries)
{
    const struct profile *profile = page->profile;
    profile_each (listing, &profile->listings)
        annotation_take_listing(profile, listing, &entries[listing->code].version);
    profile_each (target, &profile->targets)
        map_set(&entries[target->code].version.target_names, target->address, target->name);
    vec_each (trace, &page->selection->traces)
        amount_add(
            &entries[profile_code_of(profile, trace->stack) - profile->codes.items].version.self,
            trace->amount);
    vec_each (call, &page->graph.frames) {
        const struct profile_frame *frame = &profile->frames.items[call->frame];
        entries[frame->code].version.code = frame->code;
        if (!(frame->flags & FRAME_IS_RETURN_ADDRESS) && frame->offset <= UINT32_MAX)
            vec_push(&entries[frame->code].starts, (uint32_t)frame->offset);
    }
}

static int hottest_first(const void *left, const void *right)
{
    const struct version *a = left, *b = right;
    return a->self.weight != b->self.weight ? COMPARE(b->self.weight, a->self.weight)
                                            : COMPARE(a->bytes.size, b->bytes.size);
}

// Each is [offset, text, location, and the offset that it jumps to, if it does].
static void write_instructions(struct json *json, const struct page *page,
                               const struct code_entry *entry)
{
    const struct version *version = &entry->version;
    uint64_t start = page->profile->codes.items[version->code].address;
    const struct annotation annotation = {.selection = page->selection};
    code_pieces pieces = {0};
    disassembly_split(version->arch, version->bytes, start, &entry->starts, &pieces);
    AUTO_BUFFER text = {0};
    vec_each (piece, &pieces) {
        text.count = 0;
        annotation_format(&annotation, version, piece, SYNTAX_INTEL, true, &text);
        uint64_t target = piece->instruction.target - start;
        bool jumps = piece->instruction.target && piece->instruction.kind != INSTRUCTION_CALL &&
                     target < version->bytes.size;
        json_open_array(json, NULL);
        json_count(json, NULL, piece->offset);
        json_text(json, NULL, buffer_span(&text));
        json_count(json, NULL, lines_location_at(page->profile, version->code, piece->offset));
        if (jumps)
            json_count(json, NULL, target);
        json_close_array(json);
    }
    vec_deinit(&pieces);
}

// A line of its own, so that the page parses only the one that it shows.
static void write_listing(FILE *stream, const struct page *page, const struct code_entry *entry,
                          bool has_room)
{
    const struct version *version = &entry->version;
    CLEANUP(json_deinit) struct json json;
    json_init_compact(&json, stream);
    fprintf(stream, "\n%u ", version->code);
    if (version->bytes.size && has_room) {
        json_open_array(&json, NULL);
        write_instructions(&json, page, entry);
        json_close_array(&json);
    } else if (version->bytes.size) {
        json_text(&json, NULL,
                  span_of("the page holds only the hottest code. `jitscope annotate` shows this"));
    } else {
        json_text(&json, NULL,
                  version->problem.size
                      ? version->problem
                      : span_of(annotation_missing_reason(
                            page->profile, &page->profile->codes.items[version->code])));
    }
}

void page_write_listings(FILE *stream, struct page *page)
{
    size_t count = page->profile->codes.count, used = 0;
    AUTO_FREE struct code_entry *entries = memory_zeroed(count, sizeof *entries);
    gather(page, entries);
    vec_sort_items(entries, count, sizeof *entries, hottest_first);
    for (struct code_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->version.code) {
            write_listing(stream, page, entry, used < MOST_CODE_BYTES);
            used += entry->version.bytes.size;
        }
        map_deinit(&entry->version.target_names);
        vec_deinit(&entry->starts);
    }
    putc('\n', stream);
}

struct line_range {
    string_id file;
    uint64_t first, last;
};

typedef VEC(struct line_range) line_ranges;

static void want_lines(line_ranges *ranges, string_id file, uint64_t line, uint64_t following)
{
    if (file)
        vec_push(ranges, (struct line_range){file, line - MIN(line, CONTEXT_LINES),
                                             line ? line + following : 0});
}

static int by_file_and_line(const void *left, const void *right)
{
    const struct line_range *a = left, *b = right;
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->first, b->first);
}

// Lines are in an object, by their numbers.
static void write_source(struct json *json, struct page *page, const struct line_range *range,
                         const struct line_range *end)
{
    static const char *const states[] = {
        [SOURCE_SAME] = "same", [SOURCE_CHANGED] = "changed", [SOURCE_MISSING] = "missing"};
    const struct source_text *file =
        page->sources ? source_library_get(page->sources, range->file) : NULL;
    AUTO_BUFFER key = {0}, text = {0};
    buffer_format(&key, "%u", range->file);
    json_open_object(json, buffer_text(&key));
    json_text(json, "path", profile_text(page->profile, range->file));
    json_text(json, "state", span_of(file ? states[file->state] : "left out"));
    json_open_object(json, "lines");
    for (uint64_t line = 1; file && range < end; range++) {
        line = range->first > line + LONGEST_GAP ? range->first : line;
        for (; line <= MIN(range->last, file->lines.count); line++) {
            source_text_line(file, (uint32_t)line, &text);
            key.count = 0;
            buffer_format(&key, "%u", (uint32_t)line);
            size_t kept = text_offset_of_character(buffer_span(&text), LONGEST_LINE);
            if (kept < text.count) {
                text.count = kept;
                buffer_format(&text, "…");
            }
            json_text(json, buffer_text(&key), buffer_span(&text));
        }
    }
    json_close_object(json);
    json_close_object(json);
}

void page_write_sources(FILE *stream, struct page *page)
{
    CLEANUP(json_deinit) struct json json;
    json_init_compact(&json, stream);
    line_ranges ranges = {0};
    profile_each (location, &page->profile->locations)
        want_lines(&ranges, location->file, location->line, CONTEXT_LINES);
    profile_each (function, &page->profile->functions)
        want_lines(&ranges, function->file, function->line, LINES_OF_UNKNOWN_FUNCTION);
    vec_sort(&ranges, by_file_and_line);
    json_open_object(&json, NULL);
    for (size_t first = 0, end = 0; first < ranges.count; first = end) {
        while (end < ranges.count && ranges.items[end].file == ranges.items[first].file)
            end++;
        write_source(&json, page, ranges.items + first, ranges.items + end);
    }
    json_close_object(&json);
    vec_deinit(&ranges);
}
