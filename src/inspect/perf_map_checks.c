#include "base/cursor.h"
#include "formats/perf_map.h"
#include "inspect/inspection.h"

#include <inttypes.h>

enum { SHORTEST_NAME_FOR_PERF = 3 };

static void check_line(struct inspection *inspection, struct span line, uint64_t offset)
{
    struct perf_map_entry entry;
    enum perf_map_line kind = perf_map_parse_line(line, &entry);
    if (kind == PERF_MAP_MALFORMED)
        inspection_report(
            inspection, offset, "malformed-line",
            "This line is not `START SIZE name` with both numbers in hexadecimal: %.*s",
            (int)MIN(line.size - perf_map_line_is_whole(line), 80), line.data);
    if (kind != PERF_MAP_ENTRY)
        return;
    vec_push(&inspection->functions,
             (struct inspected_function){offset, entry.start, entry.size, .name = entry.name});
    if (span_starts_with(line, "\xef\xbb\xbf"))
        inspection_report(
            inspection, offset, "byte-order-mark",
            "The line starts with a byte order mark, so perf cannot read its address.");
    if (span_contains(line, "\r"))
        inspection_report(inspection, offset, "carriage-return",
                          "The line has a carriage return, which perf takes for part of the name. "
                          "End lines with LF alone.");
    if (!entry.size)
        inspection_report(inspection, offset, "empty-range",
                          "The size is 0, so the name covers no code.");
    if (entry.name.size < SHORTEST_NAME_FOR_PERF) {
        struct span message =
            span_of("perf ignores a line whose name has fewer than three characters.");
        vec_push(&inspection->remarks,
                 (struct problem){offset, "short-name", interner_add(&inspection->texts, message)});
    }
}

static int by_address(const void *left, const void *right)
{
    const struct inspected_function *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->offset, b->offset);
}

static void check_overlaps(struct inspection *inspection)
{
    VEC(struct inspected_function) sorted = {0};
    vec_each (function, &inspection->functions) {
        if (function->size)
            vec_push(&sorted, *function);
    }
    vec_sort(&sorted, by_address);
    const struct inspected_function *furthest = NULL;
    vec_each (function, &sorted) {
        if (furthest && function->address - furthest->address < furthest->size &&
            !span_same(function->name, furthest->name))
            inspection_report(inspection, MAX(function->offset, furthest->offset), "overlap",
                              "This range overlaps that of the line at byte %" PRIu64
                              ". A map has no times, so perf may use "
                              "the older name. If addresses are reused, write a jitdump.",
                              MIN(function->offset, furthest->offset));
        if (!furthest || function->address + function->size >= furthest->address + furthest->size)
            furthest = function;
    }
    vec_deinit(&sorted);
}

void inspect_perf_map(struct inspection *inspection, struct span bytes)
{
    for (struct cursor lines = cursor_over(bytes); cursor_left(&lines);) {
        size_t offset = lines.offset;
        struct span line = perf_map_take_line(&lines);
        check_line(inspection, line, offset);
        if (!perf_map_line_is_whole(line))
            inspection_report(inspection, offset, "unfinished-line",
                              "The last line has no newline. It may be half written, and perf "
                              "drops its last character.");
    }
    check_overlaps(inspection);
    inspection->format = "perf-map";
    if (!inspection->functions.count && bytes.size && memchr(bytes.data, 0, bytes.size)) {
        inspection->format = NULL;
        inspection->problems.count = 0;
        inspection_report(inspection, 0, "unknown-format",
                          "This is neither a jitdump, which begins with the magic number "
                          "0x4a695444, nor a perf map, which is UTF-8 text.");
    }
}
