// An item is a line's offset, under the generation of the file that held it.
#include "jitcode/perf_map_source.h"

#include "base/cursor.h"
#include "formats/perf_map.h"

enum { OFFSET_BITS = 44, BLOCK_SIZE = 2 * PERF_MAP_LONGEST_LINE, RECENT_BATCHES = 64 };

struct batch {
    uint64_t written_by;
    struct file_position start;
};

struct perf_map_source {
    struct jit_source base;
    struct batch recent[RECENT_BATCHES];
    size_t batch_count;
    bool in_overlong_line;
};

static uint64_t item_at(const struct jit_source *source, uint64_t offset)
{
    return (uint64_t)source->file.generation << OFFSET_BITS | offset;
}

static bool take_line(struct jit_source *source, struct timeline *timeline, struct span line,
                      uint64_t offset)
{
    struct perf_map_entry entry;
    enum perf_map_line kind =
        line.size > PERF_MAP_LONGEST_LINE ? PERF_MAP_MALFORMED : perf_map_parse_line(line, &entry);
    if (kind == PERF_MAP_BLANK)
        return false;
    if (kind == PERF_MAP_MALFORMED || entry.size > UINT32_MAX) {
        jit_source_note_skipped(source, offset);
        return false;
    }
    struct announcement announcement = jit_source_untimed(source);
    announcement.start = entry.start;
    announcement.size = (uint32_t)entry.size;
    announcement.item = item_at(source, offset);
    announcement.is_from_map = true;
    timeline_add(timeline, announcement);
    return true;
}

// Returns how many bytes were dealt with.
static size_t take_block(struct perf_map_source *map, struct timeline *timeline, struct span block,
                         bool writer_is_gone)
{
    struct jit_source *source = &map->base;
    uint64_t block_offset = source->file.position.offset;
    bool is_last_block = block_offset + block.size == source->file.size;
    for (struct cursor lines = cursor_over(block); cursor_left(&lines);) {
        size_t start = lines.offset;
        struct span line = perf_map_take_line(&lines);
        bool is_whole = perf_map_line_is_whole(line);
        if (!is_whole && line.size <= PERF_MAP_LONGEST_LINE && !(writer_is_gone && is_last_block))
            return start;
        if (!map->in_overlong_line && take_line(source, timeline, line, block_offset + start))
            source->ends_torn = !is_whole;
        map->in_overlong_line = !is_whole && line.size > PERF_MAP_LONGEST_LINE;
    }
    return block.size;
}

static void poll_map(struct jit_source *source, struct jit_poll *poll)
{
    struct perf_map_source *map = CONTAINER_OF(source, struct perf_map_source, base);
    struct growing_file *file = &source->file;
    if (growing_file_check(file))
        map->recent[map->batch_count++ % RECENT_BATCHES] =
            (struct batch){file->written_by, file->position};
    else if (!poll->writer_is_gone && !file->tail.count)
        return;

    struct timeline *timeline = poll->timeline_of(poll, 0, 0);
    AUTO_BUFFER block = {0};
    for (size_t taken = 1; taken && growing_file_peek(file, BLOCK_SIZE, &block);) {
        taken = take_block(map, timeline, buffer_span(&block), poll->writer_is_gone);
        growing_file_advance(file, taken);
    }
}

static bool describe_line(struct jit_source *source, uint64_t item, bool name_only,
                          struct jit_description *description)
{
    (void)name_only; // a map has nothing else
    uint64_t offset = item & ((UINT64_C(1) << OFFSET_BITS) - 1);
    if (item != item_at(source, offset))
        return false;
    struct span line;
    size_t size = 32;
    do {
        size *= 8;
        growing_file_read(&source->file, offset, size, &source->scratch);
        struct cursor cursor = cursor_over(buffer_span(&source->scratch));
        line = perf_map_take_line(&cursor);
    } while (line.size == size && size <= PERF_MAP_LONGEST_LINE);

    struct perf_map_entry entry;
    if (perf_map_parse_line(line, &entry) != PERF_MAP_ENTRY)
        return false;
    *description = (struct jit_description){entry.start, entry.size, .name = entry.name};
    return true;
}

const struct jit_source_kind perf_map_source_kind = {
    .name = "perf map",
    .unit = "line",
    .poll = poll_map,
    .describe = describe_line,
};

struct jit_source *perf_map_source_create(int fd, const char *path,
                                          const struct file_position *resume, uint64_t absent_at)
{
    return jit_source_create(&perf_map_source_kind, sizeof(struct perf_map_source), fd,
                             span_of(path), resume, absent_at);
}

struct file_position perf_map_source_position_at(const struct jit_source *source, uint64_t time)
{
    const struct perf_map_source *map = (const struct perf_map_source *)source;
    struct file_position position = source->file.position;
    for (size_t age = 1; age <= MIN(map->batch_count, RECENT_BATCHES); age++) {
        const struct batch *batch = &map->recent[(map->batch_count - age) % RECENT_BATCHES];
        if (batch->written_by < time)
            break;
        position = batch->start;
    }
    return position;
}
