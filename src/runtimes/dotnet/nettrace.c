#include "runtimes/dotnet/nettrace.h"

#define RUNTIME_PROVIDER u"Microsoft-Windows-DotNETRuntime"
#define RUNDOWN_PROVIDER RUNTIME_PROVIDER u"Rundown"

enum {
    OPENING_SIZE = 32,
    TAG_BEGIN = 5,
    TYPE_HEAD_SIZE = 10, // two tags and two versions
    TRACE_SIZE = 48,
    LONGEST_TYPE_NAME = 64,
    LARGEST_BLOCK = 16 << 20,
    MOST_KINDS = 1 << 16,
    IS_RUNDOWN = 1 << 30,
    BLOCK_IS_COMPRESSED = 1,
    GUID_SIZE = 16,
};

// Which fields an event's header has. The others are as in the event before.
enum {
    HAS_KIND = 1,
    HAS_SEQUENCE = 2,
    HAS_THREAD = 4,
    HAS_STACK = 8,
    HAS_ACTIVITY = 16,
    HAS_RELATED_ACTIVITY = 32,
    HAS_SIZE = 128,
};

struct event_header {
    uint64_t kind, time, size;
};

void nettrace_deinit(struct nettrace *stream)
{
    map_deinit(&stream->kinds);
}

struct span nettrace_take_text(struct cursor *payload)
{
    struct cursor ahead = *payload;
    while (cursor_u16(&ahead))
        continue;
    struct span text =
        cursor_bytes(payload, ahead.failed ? SIZE_MAX : ahead.offset - payload->offset - 2);
    cursor_u16(payload);
    return text;
}

// Returns the event's payload, which follows.
static struct span take_event(struct cursor *block, struct event_header *header)
{
    uint8_t has = cursor_u8(block);
    header->kind = has & HAS_KIND ? cursor_uleb(block) : header->kind;
    for (int unused = (has & HAS_SEQUENCE ? 3 : 0) + !!(has & HAS_THREAD) + !!(has & HAS_STACK);
         unused; unused--)
        cursor_uleb(block);
    header->time += cursor_uleb(block);
    cursor_skip(block, (has & HAS_ACTIVITY ? GUID_SIZE : 0) +
                           (has & HAS_RELATED_ACTIVITY ? GUID_SIZE : 0));
    header->size = has & HAS_SIZE ? cursor_uleb(block) : header->size;
    return cursor_bytes(block, header->size);
}

static void take_kind(struct nettrace *stream, struct span bytes)
{
    struct cursor payload = {.data = bytes.data, .size = bytes.size};
    uint32_t kind = cursor_u32(&payload);
    struct span provider = nettrace_take_text(&payload);
    uint32_t id = cursor_u32(&payload) % IS_RUNDOWN;
    if (stream->kinds.count == MOST_KINDS)
        return;
    if (span_same(provider,
                  (struct span){(const char *)RUNTIME_PROVIDER, sizeof RUNTIME_PROVIDER - 2}))
        map_set(&stream->kinds, kind, id);
    if (span_same(provider,
                  (struct span){(const char *)RUNDOWN_PROVIDER, sizeof RUNDOWN_PROVIDER - 2}))
        map_set(&stream->kinds, kind, id | IS_RUNDOWN);
}

// Without a visitor, it is a block of metadata.
static void take_block(struct nettrace *stream, struct span bytes, nettrace_visitor *visit,
                       void *context)
{
    struct cursor block = cursor_over(bytes);
    uint16_t head_size = cursor_u16(&block);
    stream->has_ended |= !(cursor_u16(&block) & BLOCK_IS_COMPRESSED);
    cursor_seek(&block, head_size);
    for (struct event_header header = {0}; !stream->has_ended && cursor_left(&block);) {
        struct span payload = take_event(&block, &header);
        uint64_t id = map_get(&stream->kinds, header.kind);
        if (block.failed)
            return;
        if (!visit)
            take_kind(stream, payload);
        else if (id)
            visit(context,
                  &(struct nettrace_event){id % IS_RUNDOWN, id & IS_RUNDOWN, header.time, payload});
    }
}

// False if it has not all arrived.
static bool take_object(struct nettrace *stream, struct cursor *rest, uint64_t start,
                        nettrace_visitor *visit, void *context)
{
    if (cursor_u8(rest) != TAG_BEGIN) {
        stream->has_ended = !rest->failed;
        return false;
    }
    cursor_skip(rest, TYPE_HEAD_SIZE);
    uint32_t length = cursor_u32(rest);
    struct span type = cursor_bytes(rest, length);
    cursor_u8(rest);
    bool is_block = !span_is(type, "Trace");
    uint32_t size = is_block ? cursor_u32(rest) : TRACE_SIZE;
    stream->has_ended = length > LONGEST_TYPE_NAME || size > LARGEST_BLOCK;
    cursor_skip(rest, is_block ? -(start + rest->offset) % 4 : 0);
    struct span contents = cursor_bytes(rest, size);
    cursor_u8(rest);
    if (rest->failed || stream->has_ended)
        return false;
    if (span_is(type, "EventBlock") || span_is(type, "MetadataBlock"))
        take_block(stream, contents, span_is(type, "EventBlock") ? visit : NULL, context);
    return true;
}

size_t nettrace_take(struct nettrace *stream, struct span bytes, nettrace_visitor *visit,
                     void *context)
{
    struct cursor rest = cursor_over(bytes);
    if (!stream->offset) {
        struct span opening = cursor_bytes(&rest, OPENING_SIZE);
        stream->has_ended = !rest.failed && !span_starts_with(opening, "Nettrace");
    }
    size_t taken = rest.offset;
    while (!stream->has_ended && take_object(stream, &rest, stream->offset, visit, context))
        taken = rest.offset;
    stream->offset += taken;
    return taken;
}
