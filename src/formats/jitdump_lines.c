#include "formats/jitdump_lines.h"

#include "base/cursor.h"
#include "base/interner.h"

enum {
    // Node 20 to 24 write a path that they have freed, which costs it its first two words.
    JUNK_SIZE = 16,
    ADDRESS_MARGIN = 0x100,
};

void jitdump_lines_count_shift(const struct jitdump_debug_info *info,
                               struct shift_counts *shift_counts)
{
    int64_t distance = (int64_t)(info->first_address - info->address);
    shift_counts->shifted += info->entry_count && distance == JITDUMP_LINE_SHIFT;
    shift_counts->plain += info->entry_count && distance < JITDUMP_LINE_SHIFT;
}

static bool entry_follows(struct cursor cursor, const struct jitdump_load *load)
{
    uint64_t address = cursor_u64(&cursor);
    return !cursor.failed &&
           address - load->address + ADDRESS_MARGIN <= load->size + 2 * ADDRESS_MARGIN;
}

// Junk may hold NULs, so the path runs to the first NUL that the next entry follows.
static struct span read_path(struct cursor *cursor, const struct jitdump_load *load)
{
    size_t start = cursor->offset;
    struct span plain = cursor_string(cursor);
    for (struct cursor ahead = *cursor; !ahead.failed; cursor_string(&ahead)) {
        if (entry_follows(ahead, load)) {
            *cursor = ahead;
            return (struct span){plain.data, ahead.offset - 1 - start};
        }
        if (ahead.offset - start > JUNK_SIZE)
            break;
    }
    return plain;
}

static bool looks_like_junk(struct span path)
{
    for (size_t i = 0; i < MIN(path.size, JUNK_SIZE); i++) {
        if ((uint8_t)path.data[i] < ' ')
            return true;
    }
    return false;
}

// Nothing follows the last entry to show where it ends, but junk in it has the shape of a pointer:
// two NULs within the first word, and then more.
static struct span read_last_path(struct cursor *cursor)
{
    struct cursor ahead = *cursor;
    struct span plain = cursor_string(cursor), rest = cursor_rest(&ahead);
    if (plain.size > 6 || rest.size <= 8 || rest.data[6] || rest.data[7] ||
        span_is_zeros((struct span){rest.data + 8, MIN(rest.size - 8, 8)}))
        return plain;
    size_t head = MIN(rest.size, JUNK_SIZE);
    return (struct span){rest.data, head + strnlen(rest.data + head, rest.size - head)};
}

static bool is_shifted(const source_lines *lines, const struct jitdump_load *load,
                       const struct shift_counts *shift_counts)
{
    bool overruns = false;
    vec_each (entry, lines) {
        if (entry->address < load->address + JITDUMP_LINE_SHIFT)
            return false;
        overruns |= entry->address > load->address + load->size;
    }
    return lines->count &&
           (shift_counts->shifted > shift_counts->plain || (overruns && !shift_counts->plain) ||
            (overruns && lines->items[0].address == load->address + JITDUMP_LINE_SHIFT));
}

// How often one line and column is given two files, if each entry's is taken `delay` entries on.
static size_t count_conflicts(const source_lines *lines, size_t delay)
{
    CLEANUP(map_deinit) struct map files = {0};
    size_t conflicts = 0;
    for (size_t i = 0; i + 1 < lines->count; i++) {
        uint64_t key = map_pair_key(lines->items[i].line, lines->items[i].column);
        uint64_t file = hash_bytes(lines->items[i + delay].file) | 1, known = map_get(&files, key);
        conflicts += known && known != file;
        map_set(&files, key, file);
    }
    return conflicts;
}

// Where inlined code comes from another script, the V8 that says "JS:" changes the file name one
// entry too late. Should a later V8 mend that, its entries will contradict this reading.
static bool has_late_files(const struct jitdump_header *header, const struct jitdump_load *load,
                           const source_lines *lines)
{
    bool changes_file = false;
    for (size_t i = 1; i < lines->count; i++)
        changes_file |= !span_same(lines->items[i].file, lines->items[0].file);
    return changes_file && header->may_misplace_files && span_starts_with(load->name, "JS:") &&
           span_same(lines->items[0].file, lines->items[1].file) &&
           count_conflicts(lines, 1) <= count_conflicts(lines, 0);
}

static bool read_inlines(struct cursor block, struct line_table *table)
{
    for (uint64_t left = cursor_uleb(&block); left && !block.failed; left--) {
        uint64_t caller = cursor_uleb(&block);
        struct inlined_call call = {.caller = (uint32_t)caller};
        call.line = (uint32_t)cursor_uleb(&block);
        call.name = cursor_string(&block);
        call.file = cursor_string(&block);
        block.failed |= caller > table->calls.count;
        if (!block.failed)
            vec_push(&table->calls, call);
    }
    // Nothing is applied until all is known to be sound.
    struct cursor ahead = block;
    for (size_t i = 0; i < table->lines.count; i++) {
        if (cursor_uleb(&ahead) >> 1 > table->calls.count)
            ahead.failed = true;
    }
    if (ahead.failed) {
        table->calls.count = 0;
        return false;
    }
    vec_each (entry, &table->lines) {
        uint64_t word = cursor_uleb(&block);
        entry->call = (uint32_t)(word >> 1);
        entry->has_filler_line = word & 1;
    }
    return true;
}

static bool read_remarks(struct cursor block, struct line_table *table)
{
    while (cursor_left(&block)) {
        struct code_remark remark = {.offset = (uint32_t)cursor_uleb(&block)};
        remark.size = (uint32_t)cursor_uleb(&block);
        remark.text = cursor_string(&block);
        if (!block.failed)
            vec_push(&table->remarks, remark);
    }
    return !block.failed;
}

static bool read_extension(struct cursor *cursor, struct line_table *table)
{
    while (cursor_left(cursor)) {
        uint64_t tag = cursor_uleb(cursor);
        struct cursor block = cursor_split(cursor, cursor_u32(cursor));
        if (tag == JITDUMP_BLOCK_TIER)
            table->tier = cursor_rest(&block);
        if (tag == JITDUMP_BLOCK_REMARKS && !read_remarks(block, table))
            return false;
        if (tag == JITDUMP_BLOCK_INLINES && (table->calls.count || !read_inlines(block, table)))
            return false;
    }
    return !cursor->failed;
}

struct jitdump_line_quirks jitdump_lines_read(const struct jitdump_header *header,
                                              const struct jitdump_debug_info *info,
                                              const struct jitdump_load *load,
                                              const struct shift_counts *shift_counts,
                                              struct line_table *table)
{
    source_lines *lines = &table->lines;
    struct jitdump_line_quirks quirks = {0};
    struct cursor cursor = cursor_over(info->entries);
    cursor.swapped = header->swapped;
    line_table_clear(table);
    for (uint64_t left = info->entry_count; left; left--) {
        struct source_line entry = {.address = cursor_u64(&cursor)};
        entry.line = cursor_u32(&cursor);
        entry.column = cursor_u32(&cursor);
        entry.file = left > 1 ? read_path(&cursor, load) : read_last_path(&cursor);
        quirks.is_cut_short = cursor.failed;
        if (cursor.failed)
            break;
        entry.file_is_damaged = looks_like_junk(entry.file);
        if (span_is(entry.file, "\xff") && lines->count) {
            quirks.has_repeat_mark = true;
            entry.file = vec_last(lines)->file;
            entry.file_is_damaged = vec_last(lines)->file_is_damaged;
        }
        quirks.has_damaged_file |= entry.file_is_damaged;
        vec_push(lines, entry);
    }
    if (cursor_accept(&cursor, JITDUMP_EXTENSION_MARK)) {
        quirks.has_bad_extension = !read_extension(&cursor, table);
        return quirks; // its writer has none of the faults below
    }
    quirks.has_late_files =
        !quirks.has_damaged_file && !quirks.has_repeat_mark && has_late_files(header, load, lines);
    for (size_t i = 0; quirks.has_late_files && i + 1 < lines->count; i++)
        lines->items[i].file = lines->items[i + 1].file;
    quirks.is_shifted = is_shifted(lines, load, shift_counts);
    vec_each (entry, lines)
        entry->address -= quirks.is_shifted ? JITDUMP_LINE_SHIFT : 0;
    return quirks;
}

void source_line_file(const struct source_line *entry, struct span own_file, struct buffer *path)
{
    struct span file = entry->file;
    path->count = 0;
    if (entry->file_is_damaged) {
        size_t junk = MIN(file.size, JUNK_SIZE);
        file = (struct span){file.data + junk, file.size - junk};
        if (span_ends_with(own_file, file))
            file = own_file;
        else
            buffer_format(path, "...");
    }
    span_take_prefix(&file, "file://");
    buffer_append(path, file.data, file.size);
}
