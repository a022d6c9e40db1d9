// An item counts its LOAD records.
#include "jitcode/jitdump_source.h"

#include "base/clock.h"
#include "formats/jitdump_lines.h"
#include "formats/jitdump_matcher.h"
#include "formats/jitdump_unwind.h"

enum { BLOCK_SIZE = 1 << 20 };

#define LONGEST_UPTIME (1000000000 * SECOND) // less than the wall clock shows

struct loaded_function {
    uint64_t item;
    struct jitdump_function records;
};

struct jitdump_source {
    struct jit_source base;
    struct jitdump_header header;
    uint32_t generation;
    bool in_damage, is_paused;
    VEC(struct loaded_function) functions; // in order of item
    uint64_t load_count;

    struct jitdump_matcher matcher;
    struct buffer debug_scratch, unwinding_scratch;
    struct line_table lines;
};

static void take_load(struct jitdump_source *dump, struct timeline *timeline,
                      const struct jitdump_load *load, struct announcement announcement,
                      uint64_t offset)
{
    struct jitdump_function records = jitdump_matcher_take(&dump->matcher, load, offset);
    announcement.start = load->address;
    announcement.size = (uint32_t)load->size;
    announcement.item = dump->load_count++;
    if (load->size > UINT32_MAX) {
        jit_source_note_skipped(&dump->base, offset);
        return;
    }
    vec_push(&dump->functions, (struct loaded_function){announcement.item, records});
    timeline_add(timeline, announcement);
}

// False if the record has to wait.
static bool take_record(struct jitdump_source *dump, struct jit_poll *poll,
                        const struct jitdump_record *record, uint64_t offset)
{
    struct jit_source *source = &dump->base;
    jitdump_matcher_note(&dump->matcher, record, offset);
    // A CLOSE changes nothing: the code may still run, and another writer may carry on.
    const struct jitdump_event *message =
        record->type == JITDUMP_DEBUG_INFO && record->debug_info.message.kind
            ? &record->debug_info.message
            : NULL;
    if (record->type != JITDUMP_LOAD && record->type != JITDUMP_MOVE && !message)
        return true;

    bool is_comparable = !source->import || source->import->has_monotonic_clock;
    uint64_t latest = source->import ? LONGEST_UPTIME : source->file.checked_at + SECOND;
    bool is_monotonic = is_comparable && !dump->header.times_are_cycles &&
                        record->time >= poll->earliest_time && record->time <= latest;
    struct announcement timed = is_monotonic
                                    ? (struct announcement){.source = source, .time = record->time}
                                    : jit_source_untimed(source);
    uint32_t pid = record->type == JITDUMP_LOAD ? record->load.pid : record->move.pid;
    pid = message ? message->pid : pid;
    struct timeline *timeline =
        poll->timeline_of(poll, pid == dump->header.pid ? 0 : pid, timed.time);
    if (!timeline)
        return false;
    source->mistimed_count += is_comparable && !is_monotonic;
    if (record->type == JITDUMP_LOAD)
        take_load(dump, timeline, &record->load, timed, offset);
    else if (message && message->kind == JITDUMP_BLOCK_RETIRED)
        timeline_retire(timeline, message->address, timed.time);
    else if (message && is_monotonic && message->time + message->duration <= latest)
        poll->take_event(timeline, message);
    else if (!message && !timeline_move(timeline, record->move.from, record->move.to, timed.time))
        jit_source_note_skipped(source, offset);
    return true;
}

static size_t count_leading_zeros(struct span bytes)
{
    size_t count = 0;
    while (count < bytes.size && !bytes.data[count])
        count++;
    return count;
}

struct block {
    struct span rest;
    uint64_t offset; // of `rest` in the file
    size_t wanted;   // how large a block the next record needs
};

static void consume(struct block *block, size_t size)
{
    block->rest = (struct span){block->rest.data + size, block->rest.size - size};
    block->offset += size;
}

// Deals with one record or one stretch of damage. False if that needs other bytes than these.
static bool take_next(struct jitdump_source *dump, struct jit_poll *poll, struct block *block)
{
    struct jit_source *source = &dump->base;
    uint64_t left_in_file = source->file.size - block->offset;
    if (dump->in_damage) {
        bool found;
        size_t skipped = jitdump_resynchronise(&dump->header, block->rest, &found);
        // The search starts a byte in, so stop a byte short of what is undecided.
        consume(block, found ? skipped : skipped - 1);
        dump->in_damage = !found;
        return found;
    }

    // A writer that maps its file extends it with zeros first.
    size_t zeros = count_leading_zeros(block->rest);
    if (zeros >= JITDUMP_RECORD_HEADER_SIZE) {
        dump->is_paused = !poll->writer_is_gone;
        if (poll->writer_is_gone && zeros == block->rest.size)
            consume(block, zeros == left_in_file ? zeros : zeros - JITDUMP_RECORD_HEADER_SIZE);
        if (dump->is_paused || zeros >= block->rest.size)
            return false;
    }

    struct jitdump_record record;
    enum jitdump_status status = jitdump_parse_record(&dump->header, block->rest, &record);
    if (status == JITDUMP_OK) {
        dump->is_paused = !take_record(dump, poll, &record, block->offset);
        consume(block, dump->is_paused ? 0 : record.size);
        return !dump->is_paused;
    }
    if (status == JITDUMP_INCOMPLETE && (record.size <= left_in_file || !poll->writer_is_gone)) {
        block->wanted = record.size <= left_in_file ? record.size : 0;
        return false;
    }
    bool more_follows = false;
    if (status == JITDUMP_INCOMPLETE)
        jitdump_resynchronise(&dump->header, block->rest, &more_follows);
    if (status == JITDUMP_INCOMPLETE && !more_follows && block->rest.size == left_in_file) {
        source->ends_torn = true;
        consume(block, block->rest.size);
        return false;
    }
    jit_source_note_skipped(source, block->offset);
    dump->in_damage = true;
    dump->matcher.next_unwinding = 0;
    return true;
}

static bool read_header(struct jitdump_source *dump)
{
    struct growing_file *file = &dump->base.file;
    if (file->position.offset)
        return true;
    growing_file_peek(file, JITDUMP_HEADER_SIZE, &dump->base.scratch);
    struct span start = buffer_span(&dump->base.scratch);
    enum jitdump_status status = jitdump_parse_header(start, &dump->header);
    dump->is_paused = start.size && count_leading_zeros(start) == start.size;
    dump->base.is_unreadable = status == JITDUMP_MALFORMED && jitdump_has_magic(start);
    if (status != JITDUMP_OK || dump->header.size > file->size)
        return false;
    dump->base.header_fault = dump->header.has_odd_version ? "an unknown version"
                              : dump->header.has_odd_flags ? "unknown flags"
                                                           : NULL;
    growing_file_advance(file, dump->header.size);
    return true;
}

static void poll_dump(struct jit_source *source, struct jit_poll *poll)
{
    struct jitdump_source *dump = CONTAINER_OF(source, struct jitdump_source, base);
    struct growing_file *file = &source->file;
    if (!growing_file_check(file) && !dump->is_paused && !poll->writer_is_gone && !file->tail.count)
        return;
    if (dump->generation != file->generation) {
        dump->generation = file->generation;
        dump->in_damage = false;
        jitdump_matcher_deinit(&dump->matcher);
        dump->functions.count = 0;
    }
    // A pause is often for zeros that are still there, so look at little at first.
    size_t size = dump->is_paused ? 4096 : BLOCK_SIZE;
    dump->is_paused = false;
    if (!read_header(dump))
        return;

    AUTO_BUFFER bytes = {0};
    while (!dump->is_paused && growing_file_peek(file, size, &bytes)) {
        struct block block = {.rest = buffer_span(&bytes), .offset = file->position.offset};
        while (block.rest.size && take_next(dump, poll, &block))
            continue;
        size_t taken = bytes.count - block.rest.size;
        growing_file_advance(file, taken);
        size_t previous_size = size;
        size = MAX(block.wanted, BLOCK_SIZE);
        if (!taken && size <= previous_size)
            break;
    }
}

static bool read_record(struct jitdump_source *dump, uint64_t offset, enum jitdump_type type,
                        struct buffer *storage, struct jitdump_record *record)
{
    enum jitdump_status status = JITDUMP_INCOMPLETE;
    record->size = 0;
    for (int attempt = 0; offset && attempt < 3 && status == JITDUMP_INCOMPLETE; attempt++) {
        growing_file_read(&dump->base.file, offset, record->size + JITDUMP_LOOKAHEAD, storage);
        status = jitdump_parse_record(&dump->header, buffer_span(storage), record);
    }
    return status == JITDUMP_OK && record->type == type;
}

static bool describe_load(struct jit_source *source, uint64_t item, bool name_only,
                          struct jit_description *description)
{
    struct jitdump_source *dump = CONTAINER_OF(source, struct jitdump_source, base);
    size_t count = vec_count_up_to(&dump->functions, item, item);
    if (!count || dump->functions.items[count - 1].item != item)
        return false;
    const struct jitdump_function *records = &dump->functions.items[count - 1].records;
    struct jitdump_record record;
    if (!read_record(dump, records->load, JITDUMP_LOAD, &source->scratch, &record))
        return false;
    *description = (struct jit_description){record.load.address, record.load.size, record.load.name,
                                            .bytes = record.load.code};
    if (name_only)
        return true;
    struct jitdump_load load = record.load;
    if (read_record(dump, records->debug_info, JITDUMP_DEBUG_INFO, &dump->debug_scratch, &record)) {
        jitdump_lines_read(&dump->header, &record.debug_info, &load, &dump->matcher.shift_counts,
                           &dump->lines);
        description->lines = &dump->lines;
    }
    struct eh_frame section;
    if (read_record(dump, records->unwinding_info, JITDUMP_UNWINDING_INFO, &dump->unwinding_scratch,
                    &record) &&
        jitdump_unwind_locate(&record.unwinding_info, description->address, description->size,
                              &section))
        description->eh_frame = section;
    return true;
}

static void keep_loads(struct jit_source *source, const struct map *items)
{
    struct jitdump_source *dump = CONTAINER_OF(source, struct jitdump_source, base);
    size_t kept = 0;
    vec_each (function, &dump->functions) {
        if (map_get(items, function->item))
            dump->functions.items[kept++] = *function;
    }
    dump->functions.count = kept;
}

static void deinit_dump(struct jit_source *source)
{
    struct jitdump_source *dump = CONTAINER_OF(source, struct jitdump_source, base);
    vec_deinit(&dump->functions);
    jitdump_matcher_deinit(&dump->matcher);
    line_table_deinit(&dump->lines);
    buffer_deinit(&dump->debug_scratch);
    buffer_deinit(&dump->unwinding_scratch);
}

const struct jit_source_kind jitdump_source_kind = {
    .name = "jitdump",
    .unit = "record",
    .has_unwind_data = true,
    .poll = poll_dump,
    .describe = describe_load,
    .keep_only = keep_loads,
    .deinit = deinit_dump,
};

struct jit_source *jitdump_source_create(int fd, struct span path)
{
    return jit_source_create(&jitdump_source_kind, sizeof(struct jitdump_source), fd, path, NULL,
                             0);
}
