#include "formats/perf_stream.h"

#include <linux/perf_event.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    FIRST_OWN_RECORD = 64,
    RECORD_FINISHED_ROUND = 68,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_ALIGNED = 83
};
enum { INFLATE_STEP = 256 << 10, MOST_QUEUED_BYTES = 1 << 30 };

struct queued {
    uint64_t time, number;
    struct span record;
    bool is_copy;
};

struct reader {
    struct perf_stream *stream;
    struct perf_data *data;
    VEC(struct queued) queue;
    size_t queued_bytes;
    uint64_t count, last_time, latest, latest_of_last_round;
    ZSTD_DStream *decompressor;
    struct buffer inflated; // a record may begin in one compressed piece and end in the next
};

static int by_time(const void *left, const void *right)
{
    const struct queued *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->number, b->number);
}

static size_t cost_of(const struct queued *entry)
{
    return sizeof *entry + (entry->is_copy ? entry->record.size : 0);
}

static void release_up_to(struct reader *reader, uint64_t time)
{
    vec_sort(&reader->queue, by_time);
    size_t kept = 0;
    vec_each (entry, &reader->queue) {
        if (entry->time > time) {
            reader->queue.items[kept++] = *entry;
            continue;
        }
        const struct perf_attribute *attribute =
            perf_data_attribute_of(reader->data, entry->record);
        struct event event;
        if (perf_record_parse(&attribute->layout, entry->record, &event)) {
            event.time = entry->time;
            reader->stream->handle(reader->stream, attribute, &event);
        } else {
            reader->stream->malformed_count++;
        }
        reader->queued_bytes -= cost_of(entry);
        if (entry->is_copy)
            free((void *)entry->record.data);
    }
    reader->queue.count = kept;
}

static void enqueue(struct reader *reader, struct span record, bool needs_copy)
{
    const struct perf_attribute *attribute = perf_data_attribute_of(reader->data, record);
    if (!attribute) {
        reader->stream->malformed_count++;
        return;
    }
    // A record without a time keeps its place in the file.
    uint64_t time = perf_record_time(&attribute->layout, record);
    reader->last_time = time && time != UINT64_MAX ? time : reader->last_time;
    reader->latest = MAX(reader->latest, reader->last_time);
    record.data = needs_copy ? memory_copy(record.data, record.size) : record.data;
    vec_push(&reader->queue,
             (struct queued){reader->last_time, reader->count++, record, needs_copy});
    reader->queued_bytes += cost_of(vec_last(&reader->queue));
    if (reader->queued_bytes > MOST_QUEUED_BYTES)
        release_up_to(reader, UINT64_MAX);
}

static struct span take_record(struct cursor *records)
{
    struct cursor rest = *records;
    return cursor_bytes(records, perf_record_size(cursor_rest(&rest)));
}

static uint32_t open_record(struct span record, struct cursor *body)
{
    *body = cursor_over(record);
    uint32_t type = cursor_u32(body);
    cursor_seek(body, sizeof(struct perf_event_header));
    return type;
}

static void take_kernel_record(struct reader *reader, struct span record, bool needs_copy)
{
    struct cursor body;
    uint32_t type = open_record(record, &body);
    if (type == PERF_RECORD_LOST_SAMPLES)
        reader->stream->lost_samples += cursor_u64(&body);
    else if (type < FIRST_OWN_RECORD)
        enqueue(reader, record, needs_copy);
}

static bool inflate(struct reader *reader, struct span packed)
{
    reader->decompressor = reader->decompressor ? reader->decompressor : ZSTD_createDStream();
    if (!reader->decompressor)
        memory_fail();
    struct buffer *inflated = &reader->inflated;
    ZSTD_inBuffer input = {packed.data, packed.size, 0};
    for (bool may_have_more = true; may_have_more;) {
        vec_reserve(inflated, inflated->count + INFLATE_STEP);
        ZSTD_outBuffer output = {inflated->items + inflated->count, INFLATE_STEP, 0};
        size_t result = ZSTD_decompressStream(reader->decompressor, &output, &input);
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
            memory_fail();
        if (ZSTD_isError(result))
            return false;
        inflated->count += output.pos;
        may_have_more = input.pos < input.size || output.pos == output.size;
        struct cursor records = cursor_over(buffer_span(inflated));
        for (struct span record; (record = take_record(&records)).size;)
            take_kernel_record(reader, record, true);
        struct span rest = cursor_rest(&records);
        memmove(inflated->items, rest.data, inflated->count = rest.size);
        if (rest.size > UINT16_MAX)
            return false;
    }
    return true;
}

void perf_stream_read(struct perf_stream *stream, struct perf_data *data)
{
    struct reader reader = {.stream = stream, .data = data};
    struct cursor records = cursor_over(data->records);
    for (struct span record; !stream->ends_early && (record = take_record(&records)).size;) {
        struct cursor body;
        uint32_t type = open_record(record, &body);
        if (type < FIRST_OWN_RECORD) {
            take_kernel_record(&reader, record, false);
        } else if (type == RECORD_FINISHED_ROUND) {
            // Every CPU's ring has been read again since the last round, so nothing older can come.
            release_up_to(&reader, reader.latest_of_last_round);
            reader.latest_of_last_round = reader.latest;
        } else if (type == RECORD_COMPRESSED) {
            stream->ends_early = !inflate(&reader, cursor_rest(&body));
        } else if (type == RECORD_COMPRESSED_ALIGNED) {
            stream->ends_early = !inflate(&reader, cursor_bytes(&body, cursor_u64(&body)));
        } else {
            cursor_skip(&records, perf_data_take_record(data, record));
        }
    }
    stream->ends_early |= records.failed || cursor_left(&records) || reader.inflated.count;
    release_up_to(&reader, UINT64_MAX);
    vec_deinit(&reader.queue);
    buffer_deinit(&reader.inflated);
    ZSTD_freeDStream(reader.decompressor);
}
