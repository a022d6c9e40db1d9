#include "lib/records.h"

#include "arch/host.h"

// Fields are in this machine's byte order, and none of these structs has padding.
#define APPEND(output, ...) buffer_append(output, &(__VA_ARGS__), sizeof(__VA_ARGS__))

struct record_header {
    uint32_t type, size;
    uint64_t time;
};

// Its size is filled in by end_record().
static size_t begin_record(struct buffer *output, enum jitdump_type type, struct record_stamp stamp)
{
    size_t start = output->count;
    APPEND(output, (struct record_header){type, JITDUMP_RECORD_HEADER_SIZE, stamp.time});
    return start;
}

// False, having taken the record back, if readers would refuse it for its size.
static bool end_record(struct buffer *output, size_t start)
{
    size_t size = output->count - start;
    buffer_patch_u32(output, start + offsetof(struct record_header, size), (uint32_t)size);
    if (size > JITDUMP_LARGEST_RECORD)
        output->count = start;
    return size <= JITDUMP_LARGEST_RECORD;
}

void records_header(struct buffer *output, struct record_stamp stamp)
{
    APPEND(output, (uint32_t[]){JITDUMP_MAGIC, 1, JITDUMP_HEADER_SIZE, ELF_MACHINE, 0, stamp.pid});
    APPEND(output, (uint64_t[]){stamp.time, 0});
}

static bool has_sound_lines(const struct jitscope_function *function)
{
    if ((function->line_count && !function->lines) ||
        (function->inline_count && !function->inlines))
        return false;
    for (size_t i = 0; i < function->inline_count; i++) {
        if (!function->inlines[i].name || function->inlines[i].caller > i)
            return false;
    }
    for (size_t i = 0; i < function->line_count; i++) {
        const struct jitscope_line *entry = &function->lines[i];
        if (entry->offset > function->code_size || (i && entry->offset < entry[-1].offset) ||
            entry->inlined > function->inline_count || entry->line > INT32_MAX ||
            (entry->line && !(entry->file && *entry->file)))
            return false;
    }
    return true;
}

static bool has_sound_remarks(const struct jitscope_function *function)
{
    for (size_t i = 0; i < function->remark_count; i++) {
        const struct jitscope_remark *remark = function->remarks ? &function->remarks[i] : NULL;
        if (!remark || !remark->text ||
            (uint64_t)remark->offset + remark->size > function->code_size)
            return false;
    }
    return true;
}

static const struct jitscope_line *first_with_line(const struct jitscope_function *function)
{
    for (size_t i = 0; i < function->line_count; i++) {
        if (function->lines[i].line)
            return &function->lines[i];
    }
    return NULL;
}

static void append_entry(struct buffer *output, uint64_t address,
                         const struct jitscope_line *source)
{
    struct {
        uint64_t address;
        uint32_t line, column;
    } entry = {address, source->line, source->column};
    APPEND(output, entry);
    buffer_string(output, source->file);
}

static size_t begin_block(struct buffer *output, enum jitdump_block tag)
{
    buffer_uleb(output, tag);
    buffer_u32(output, 0);
    return output->count;
}

static void end_block(struct buffer *output, size_t start)
{
    buffer_patch_u32(output, start - sizeof(uint32_t), (uint32_t)(output->count - start));
}

static void append_inlines(struct buffer *output, const struct jitscope_function *function)
{
    size_t start = begin_block(output, JITDUMP_BLOCK_INLINES);
    buffer_uleb(output, function->inline_count);
    for (size_t i = 0; i < function->inline_count; i++) {
        const struct jitscope_inline *call = &function->inlines[i];
        buffer_uleb(output, call->caller);
        buffer_uleb(output, call->line);
        buffer_string(output, call->name);
        buffer_string(output, call->file ? call->file : "");
    }
    for (size_t i = 0; i < function->line_count; i++)
        buffer_uleb(output, (uint64_t)function->lines[i].inlined << 1 | !function->lines[i].line);
    buffer_uleb(output, 0); // for the closing entry
    end_block(output, start);
}

static void append_remarks(struct buffer *output, const struct jitscope_function *function)
{
    size_t start = begin_block(output, JITDUMP_BLOCK_REMARKS);
    for (size_t i = 0; i < function->remark_count; i++) {
        buffer_uleb(output, function->remarks[i].offset);
        buffer_uleb(output, function->remarks[i].size);
        buffer_string(output, function->remarks[i].text);
    }
    end_block(output, start);
}

// The format has no way to say "no line", so such code borrows one, and the extension says so.
// Returns whether the extension is needed.
static bool append_entries(struct buffer *output, const struct jitscope_function *function)
{
    static const struct jitscope_line nowhere = {.line = 1, .file = "?"};
    const struct jitscope_line *source = first_with_line(function);
    source = source ? source : &nowhere;
    bool needs_extension = function->inline_count;
    for (size_t i = 0; i < function->line_count; i++) {
        const struct jitscope_line *entry = &function->lines[i];
        source = entry->line ? entry : source;
        needs_extension |= !entry->line;
        append_entry(output, function->address + entry->offset, source);
    }
    // perf drops the last entry.
    append_entry(output, function->address + function->code_size, source);
    return needs_extension;
}

static bool append_debug_info(struct buffer *output, struct record_stamp stamp,
                              const struct jitscope_function *function, bool with_lines,
                              bool with_remarks)
{
    with_lines = with_lines && function->line_count;
    with_remarks = with_remarks && function->remark_count;
    if (!with_lines && !with_remarks && !function->tier)
        return true;
    size_t start = begin_record(output, JITDUMP_DEBUG_INFO, stamp);
    APPEND(output, (uint64_t[]){function->address, with_lines ? function->line_count + 1 : 0});
    bool has_inlines = with_lines && append_entries(output, function);
    // Even alone, the mark tells readers that the addresses are not shifted.
    buffer_append(output, JITDUMP_EXTENSION_MARK, strlen(JITDUMP_EXTENSION_MARK));
    if (function->tier) {
        size_t block = begin_block(output, JITDUMP_BLOCK_TIER);
        buffer_append(output, function->tier, strlen(function->tier));
        end_block(output, block);
    }
    if (has_inlines)
        append_inlines(output, function);
    if (with_remarks)
        append_remarks(output, function);
    return end_record(output, start);
}

static bool append_unwinding_info(struct buffer *output, struct record_stamp stamp,
                                  const struct jitscope_function *function,
                                  struct unwind_scratch *scratch)
{
    if (!function->steps && !function->eh_frame)
        return !function->step_count;
    size_t start = begin_record(output, JITDUMP_UNWINDING_INFO, stamp), fields = output->count;
    APPEND(output, (uint64_t[]){0, 0, 0});
    size_t data = output->count, header_size = unwind_data_append(output, function, scratch);
    if (!header_size) {
        output->count = start;
        return false;
    }
    uint32_t size = (uint32_t)(output->count - data);
    buffer_patch_u32(output, fields, size);
    buffer_patch_u32(output, fields + sizeof(uint64_t), (uint32_t)header_size);
    buffer_patch_u32(output, fields + 2 * sizeof(uint64_t), size); // how much perf is to map
    return end_record(output, start);
}

// Any thread of the process will do for readers, and asking the kernel which would cost a call.
static uint64_t pid_and_tid(struct record_stamp stamp)
{
    return (uint64_t)stamp.pid << 32 | stamp.pid;
}

int records_function(struct buffer *output, struct record_stamp stamp,
                     const struct jitscope_function *function, struct unwind_scratch *scratch)
{
    bool has_lines = has_sound_lines(function), has_remarks = has_sound_remarks(function);
    bool fits = append_debug_info(output, stamp, function, has_lines, has_remarks);
    bool has_rules = append_unwinding_info(output, stamp, function, scratch);

    size_t start = begin_record(output, JITDUMP_LOAD, stamp);
    APPEND(output, (uint64_t[]){pid_and_tid(stamp), function->address, function->address,
                                function->code_size, stamp.index});
    buffer_string(output, function->name);
    buffer_append(output, function->code, function->code_size);
    end_record(output, start);
    if (!has_lines || !has_remarks || !fits)
        return JITSCOPE_BAD_DEBUG_INFO;
    return has_rules ? 0 : JITSCOPE_BAD_UNWIND_INFO;
}

void records_move(struct buffer *output, struct record_stamp stamp, uint64_t from,
                  const struct jitscope_function *function)
{
    size_t start = begin_record(output, JITDUMP_MOVE, stamp);
    APPEND(output, (uint64_t[]){pid_and_tid(stamp), function->address, from, function->address,
                                function->code_size, stamp.index});
    end_record(output, start);
}

// The format has no record for these. A debug record without entries is one that all readers pass
// over. Returns where its block starts.
static size_t begin_message(struct buffer *output, struct record_stamp stamp, uint64_t address,
                            enum jitdump_block kind)
{
    begin_record(output, JITDUMP_DEBUG_INFO, stamp);
    APPEND(output, (uint64_t[]){address, 0});
    buffer_append(output, JITDUMP_EXTENSION_MARK, strlen(JITDUMP_EXTENSION_MARK));
    size_t block = begin_block(output, kind);
    buffer_u32(output, stamp.pid);
    return block;
}

void records_retire(struct buffer *output, struct record_stamp stamp, uint64_t address)
{
    size_t start = output->count;
    end_block(output, begin_message(output, stamp, address, JITDUMP_BLOCK_RETIRED));
    end_record(output, start);
}

// The record's own address is 0, so that no reader gives it to a LOAD.
bool records_event(struct buffer *output, struct record_stamp stamp,
                   const struct jitdump_event *event)
{
    size_t start = output->count, block = begin_message(output, stamp, 0, event->kind);
    buffer_u32(output, event->tid);
    APPEND(output, (uint64_t[]){event->time, event->duration, event->address});
    buffer_u32(output, event->line);
    buffer_string(output, event->text.data);
    buffer_string(output, event->file.data);
    end_block(output, block);
    return end_record(output, start);
}

void records_close(struct buffer *output, struct record_stamp stamp)
{
    begin_record(output, JITDUMP_CLOSE, stamp);
}

// printf would cost more than the write does.
static void append_hex_field(struct buffer *output, uint64_t value)
{
    char text[2 * sizeof value + 1], *start = text + sizeof text;
    *--start = ' ';
    do {
        *--start = "0123456789abcdef"[value % 16];
    } while (value /= 16);
    buffer_append(output, start, (size_t)(text + sizeof text - start));
}

void records_map_line(struct buffer *output, const struct jitscope_function *function)
{
    append_hex_field(output, function->address);
    append_hex_field(output, function->code_size);
    for (const char *rest = function->name; *rest; rest++) {
        size_t size = strcspn(rest, "\r\n");
        buffer_append(output, rest, size);
        rest += size;
        if (!*rest)
            break;
        buffer_u8(output, ' '); // a line break would end the line
    }
    buffer_u8(output, '\n');
}
