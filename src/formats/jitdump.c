#include "formats/jitdump.h"

#include "base/cursor.h"

enum {
    FLAG_ARCH_TIMESTAMP = 1,
    HIGHEST_PLAUSIBLE_TYPE = 63,
    LOAD_FIELDS_SIZE = 40,
    MOVE_FIELDS_SIZE = 48,
    SMALLEST_DEBUG_ENTRY = 17,
    LONGEST_NAME = 1 << 20,
    MOST_PADDING = 8,
    UNWINDING_FIELDS_SIZE = 24,
    LOWEST_CODE_ADDRESS = 0x10000,
    NEAR = 0x400,
};

bool jitdump_has_magic(struct span start)
{
    struct cursor cursor = cursor_over(start);
    uint32_t magic = cursor_u32(&cursor);
    return magic == JITDUMP_MAGIC || magic == __builtin_bswap32(JITDUMP_MAGIC);
}

enum jitdump_status jitdump_parse_header(struct span bytes, struct jitdump_header *header)
{
    struct cursor cursor = cursor_over(bytes);
    cursor.swapped = cursor_u32(&cursor) != JITDUMP_MAGIC;
    if (!cursor.failed && !jitdump_has_magic(bytes))
        return JITDUMP_MALFORMED;
    header->swapped = cursor.swapped;
    header->version = cursor_u32(&cursor);
    header->size = cursor_u32(&cursor);
    header->machine = cursor_u32(&cursor);
    header->may_misplace_files = cursor_u32(&cursor) == 0xdeadbeef; // in a reserved field
    header->pid = cursor_u32(&cursor);
    cursor_skip(&cursor, sizeof(uint64_t)); // the time, which some writers give by the wall clock
    header->flags = cursor_u64(&cursor);
    if (cursor.failed)
        return JITDUMP_INCOMPLETE;
    // llvm-jitlink 19 leaves junk in the flags, so other bits void the one that is defined.
    header->times_are_cycles = header->flags == FLAG_ARCH_TIMESTAMP;
    header->has_odd_version = header->version != 1 && header->version != 2;
    header->has_odd_flags = header->flags > FLAG_ARCH_TIMESTAMP;
    return header->size >= JITDUMP_HEADER_SIZE ? JITDUMP_OK : JITDUMP_MALFORMED;
}

// Each parser below gets the record's body, or as much as has arrived, and the size it will have.
// Judging the fixed fields early keeps a damaged size from making the reader wait for ever.

static bool parse_load(struct cursor *body, uint64_t size, struct jitdump_load *load)
{
    load->pid = cursor_u32(body);
    cursor_skip(body, sizeof(uint32_t) + sizeof(uint64_t)); // tid; vma, which writers disagree on
    load->address = cursor_u64(body);
    load->size = cursor_u64(body);
    load->index = cursor_u64(body);
    if (size <= LOAD_FIELDS_SIZE || load->address + load->size < load->address)
        return false;
    load->name = cursor_string(body);
    if (body->failed)
        return body->size < LOAD_FIELDS_SIZE + LONGEST_NAME;

    uint64_t after_name = size - body->offset;
    load->code = (struct span){"", 0};
    if (after_name == 0)
        return true;
    if (after_name < load->size || after_name - load->size > 4096)
        return false;
    load->code = cursor_bytes(body, load->size);
    return true;
}

static bool parse_move(struct cursor *body, uint64_t size, struct jitdump_move *move)
{
    move->pid = cursor_u32(body);
    cursor_skip(body, sizeof(uint32_t) + sizeof(uint64_t));
    move->from = cursor_u64(body);
    move->to = cursor_u64(body);
    move->size = cursor_u64(body);
    move->index = cursor_u64(body);
    return size >= MOVE_FIELDS_SIZE && size <= MOVE_FIELDS_SIZE + 4096 &&
           move->to + move->size >= move->to;
}

static struct jitdump_event parse_message(struct cursor extension, uint64_t address)
{
    uint64_t tag = cursor_accept(&extension, JITDUMP_EXTENSION_MARK) ? cursor_uleb(&extension) : 0;
    if (tag < JITDUMP_BLOCK_RETIRED || tag > JITDUMP_BLOCK_PAUSE)
        return (struct jitdump_event){0};
    struct cursor block = cursor_split(&extension, cursor_u32(&extension));
    struct jitdump_event event = {(enum jitdump_block)tag, cursor_u32(&block), .address = address};
    if (tag != JITDUMP_BLOCK_RETIRED) {
        event.tid = cursor_u32(&block);
        event.time = cursor_u64(&block);
        event.duration = cursor_u64(&block);
        event.address = cursor_u64(&block);
        event.line = cursor_u32(&block);
        event.text = cursor_string(&block);
        event.file = cursor_string(&block);
    }
    bool is_sound = !block.failed && event.pid && event.time + event.duration >= event.time;
    return is_sound ? event : (struct jitdump_event){0};
}

static bool parse_debug_info(struct cursor *body, uint64_t size, struct jitdump_debug_info *info)
{
    info->address = cursor_u64(body);
    info->entry_count = cursor_u64(body);
    info->has_wrong_size = false;
    struct cursor first = *body;
    info->first_address = cursor_u64(&first);
    info->message =
        info->entry_count ? (struct jitdump_event){0} : parse_message(*body, info->address);
    info->entries = cursor_rest(body);
    return info->entry_count <= size / SMALLEST_DEBUG_ENTRY;
}

static bool parse_unwinding_info(struct cursor *body, uint64_t size,
                                 struct jitdump_unwinding_info *info)
{
    uint64_t data_size = cursor_u64(body);
    info->header_size = cursor_u64(body);
    info->mapped_size = cursor_u64(body);
    info->data = cursor_bytes(body, data_size);
    return data_size <= size && info->header_size <= data_size;
}

static enum jitdump_status parse_as_stated(const struct jitdump_header *header, struct span bytes,
                                           struct jitdump_record *record)
{
    struct cursor cursor = cursor_over(bytes);
    cursor.swapped = header->swapped;
    record->type = cursor_u32(&cursor);
    record->size = cursor_u32(&cursor);
    record->time = cursor_u64(&cursor);
    if (cursor.failed) {
        record->size = JITDUMP_RECORD_HEADER_SIZE;
        return JITDUMP_INCOMPLETE;
    }
    if (record->type > HIGHEST_PLAUSIBLE_TYPE || record->size < JITDUMP_RECORD_HEADER_SIZE ||
        record->size > JITDUMP_LARGEST_RECORD)
        return JITDUMP_MALFORMED;

    uint64_t size = record->size - JITDUMP_RECORD_HEADER_SIZE;
    bool whole = size <= cursor_left(&cursor);
    struct cursor body = cursor_split(&cursor, whole ? size : cursor_left(&cursor));
    bool sound = true;
    if (record->type == JITDUMP_LOAD)
        sound = parse_load(&body, size, &record->load);
    else if (record->type == JITDUMP_MOVE)
        sound = parse_move(&body, size, &record->move);
    else if (record->type == JITDUMP_DEBUG_INFO)
        sound = parse_debug_info(&body, size, &record->debug_info);
    else if (record->type == JITDUMP_UNWINDING_INFO)
        sound = parse_unwinding_info(&body, size, &record->unwinding_info);
    else if (record->type == JITDUMP_CLOSE)
        sound = size <= MOST_PADDING;

    if (!sound || (whole && body.failed))
        return JITDUMP_MALFORMED;
    return whole ? JITDUMP_OK : JITDUMP_INCOMPLETE;
}

// Noise does not have fields that agree with each other.
static bool is_convincing(const struct jitdump_record *record)
{
    uint64_t size = record->size - JITDUMP_RECORD_HEADER_SIZE;
    const struct jitdump_load *load = &record->load;
    const struct jitdump_debug_info *debug = &record->debug_info;
    const struct jitdump_unwinding_info *unwinding = &record->unwinding_info;
    switch (record->type) {
    case JITDUMP_LOAD:
        return load->size && load->name.size &&
               size - (LOAD_FIELDS_SIZE + load->name.size + 1 + load->size) < MOST_PADDING;
    case JITDUMP_MOVE:
        return size == MOVE_FIELDS_SIZE && record->move.from && record->move.to &&
               record->move.size;
    case JITDUMP_DEBUG_INFO:
        return debug->entry_count && debug->address >= LOWEST_CODE_ADDRESS &&
               debug->first_address - debug->address + NEAR < 2 * NEAR;
    case JITDUMP_UNWINDING_INFO:
        return unwinding->header_size &&
               size - (UNWINDING_FIELDS_SIZE + unwinding->data.size) < MOST_PADDING;
    default:
        return false;
    }
}

// Where a debug record's entries end if each path runs to its first NUL, or 0 if they cannot be
// read that way. SIZE_MAX if that needs more bytes.
static size_t end_of_entries(struct span bytes, const struct jitdump_debug_info *info)
{
    struct cursor cursor = cursor_over(bytes);
    cursor_seek(&cursor, JITDUMP_RECORD_HEADER_SIZE + 2 * sizeof(uint64_t));
    for (uint64_t left = info->entry_count; left; left--) {
        uint64_t address = cursor_u64(&cursor);
        cursor_skip(&cursor, 2 * sizeof(uint32_t));
        struct span path = cursor_string(&cursor);
        if (cursor.failed)
            return SIZE_MAX;
        if (address - info->address > JITDUMP_LARGEST_RECORD ||
            (left == 1 && path.size < sizeof(uint64_t)))
            return 0; // junk with NULs in it
    }
    return cursor.offset;
}

// V8 works out a debug record's size from the right file names, and then writes each one entry too
// late. Where the first and last differ, the record is longer or shorter than it says.
static enum jitdump_status correct_size(const struct jitdump_header *header, struct span bytes,
                                        struct jitdump_record *record)
{
    size_t end = end_of_entries(bytes, &record->debug_info);
    for (size_t size = end; end && size <= bytes.size && size - end < MOST_PADDING; size++) {
        struct jitdump_record next = {0};
        struct span rest = {bytes.data + size, bytes.size - size};
        if (parse_as_stated(header, rest, &next) != JITDUMP_MALFORMED && is_convincing(&next)) {
            struct span *entries = &record->debug_info.entries;
            entries->size = size - (size_t)(entries->data - bytes.data);
            record->debug_info.has_wrong_size = size != record->size;
            record->size = (uint32_t)size;
            return JITDUMP_OK;
        }
    }
    // V8 always writes more after a debug record, so it is safe to wait for that.
    if (!end || bytes.size >= (size_t)record->size + JITDUMP_LOOKAHEAD)
        return JITDUMP_OK;
    record->size = (uint32_t)bytes.size + 1;
    return JITDUMP_INCOMPLETE;
}

// A size that is too large would pass for padding, and take the next record with it.
static bool hides_next_record(const struct jitdump_header *header, struct span bytes,
                              const struct jitdump_record *record)
{
    const struct jitdump_load *load = &record->load;
    size_t end =
        JITDUMP_RECORD_HEADER_SIZE + LOAD_FIELDS_SIZE + load->name.size + 1 + load->code.size;
    struct jitdump_record next = {0};
    struct span rest = {bytes.data + end, bytes.size - end};
    return end < record->size && parse_as_stated(header, rest, &next) != JITDUMP_MALFORMED &&
           is_convincing(&next);
}

enum jitdump_status jitdump_parse_record(const struct jitdump_header *header, struct span bytes,
                                         struct jitdump_record *record)
{
    enum jitdump_status status = parse_as_stated(header, bytes, record);
    if (status == JITDUMP_OK && record->type == JITDUMP_DEBUG_INFO && header->may_misplace_files)
        return correct_size(header, bytes, record);
    if (status == JITDUMP_OK && record->type == JITDUMP_LOAD &&
        hides_next_record(header, bytes, record))
        return JITDUMP_MALFORMED;
    return status;
}

size_t jitdump_resynchronise(const struct jitdump_header *header, struct span bytes, bool *found)
{
    size_t undecided = bytes.size;
    for (size_t offset = 1; offset < bytes.size; offset++) {
        struct span rest = {bytes.data + offset, bytes.size - offset};
        struct jitdump_record record = {0};
        enum jitdump_status status = parse_as_stated(header, rest, &record);
        if (status != JITDUMP_MALFORMED && is_convincing(&record)) {
            *found = true;
            return offset;
        }
        if (status == JITDUMP_INCOMPLETE && rest.size < JITDUMP_LOOKAHEAD && offset < undecided)
            undecided = offset;
    }
    *found = false;
    return undecided;
}
