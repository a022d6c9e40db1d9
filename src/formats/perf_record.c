#include "formats/perf_record.h"

#include "base/memory.h"
#include "formats/bpf_sample.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

// Newer than the kernel headers that jitscope builds with.
enum { READ_FORMAT_LOST = 1 << 4, BRANCH_COUNTERS = 1 << 19 };

#define FIELDS_FROM_TIME                                                                           \
    (PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |                 \
     PERF_SAMPLE_IDENTIFIER)

static uint64_t read_if(struct cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

static size_t size_of_fields(const struct perf_layout *layout, uint64_t fields)
{
    return (size_t)__builtin_popcountll(layout->sample_type & fields) * sizeof(uint64_t);
}

size_t perf_record_size(struct span bytes)
{
    struct cursor cursor = cursor_over(bytes);
    cursor_skip(&cursor, offsetof(struct perf_event_header, size));
    size_t size = cursor_u16(&cursor);
    return size >= sizeof(struct perf_event_header) && size <= bytes.size ? size : 0;
}

uint64_t perf_record_time(const struct perf_layout *layout, struct span record)
{
    struct cursor cursor = cursor_over(record);
    if (cursor_u32(&cursor) == PERF_RECORD_SAMPLE) {
        uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
        cursor_seek(&cursor, sizeof(struct perf_event_header) + size_of_fields(layout, before));
    } else if (layout->lacks_sample_id_all) {
        return 0;
    } else {
        cursor_seek(&cursor, record.size - size_of_fields(layout, FIELDS_FROM_TIME));
    }
    return read_if(&cursor, layout->sample_type & PERF_SAMPLE_TIME);
}

uint64_t perf_record_id(const struct perf_layout *layout, struct span record)
{
    struct cursor cursor = cursor_over(record);
    bool is_sample = cursor_u32(&cursor) == PERF_RECORD_SAMPLE;
    bool has_identifier = layout->sample_type & PERF_SAMPLE_IDENTIFIER;
    uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    if (is_sample)
        cursor_seek(&cursor, sizeof(struct perf_event_header) +
                                 (has_identifier ? 0 : size_of_fields(layout, before)));
    else
        cursor_seek(&cursor,
                    record.size -
                        size_of_fields(layout, has_identifier ? PERF_SAMPLE_IDENTIFIER : from_id));
    return read_if(&cursor, (is_sample || !layout->lacks_sample_id_all) &&
                                (layout->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)));
}

// A marker and the addresses after it, up to the next marker.
static struct span read_context(struct cursor *chain, uint64_t *marker)
{
    *marker = cursor_u64(chain);
    struct cursor ahead = *chain;
    size_t count = 0;
    while (cursor_left(&ahead) && cursor_u64(&ahead) < (uint64_t)PERF_CONTEXT_MAX)
        count++;
    return cursor_array(chain, count, sizeof(uint64_t));
}

static void parse_chain(struct cursor *cursor, struct event_sample *sample)
{
    struct cursor chain = cursor_over(cursor_array(cursor, cursor_u64(cursor), sizeof(uint64_t)));
    while (cursor_left(&chain)) {
        uint64_t marker;
        struct span addresses = read_context(&chain, &marker);
        if (marker == (uint64_t)PERF_CONTEXT_KERNEL) {
            sample->kernel_chain = addresses;
        } else if (marker == (uint64_t)PERF_CONTEXT_USER) {
            // The user part comes last, and junk in it may look like a marker.
            sample->user_chain =
                (struct span){addresses.data, addresses.size + cursor_left(&chain)};
            return;
        } else if (marker == PERF_CONTEXT_DEFERRED_CHAIN) {
            struct cursor cookie = cursor_over(addresses);
            sample->user_chain_is_deferred = true;
            sample->cookie = cursor_u64(&cookie);
        }
    }
}

static void parse_stack(struct cursor *cursor, size_t slack_size, struct event_sample *sample)
{
    sample->stack_limit = cursor_u64(cursor);
    if (!sample->stack_limit)
        return;
    sample->stack = cursor_bytes(cursor, sample->stack_limit - slack_size);
    uint64_t filled = cursor_u64(cursor);
    sample->stack.size = MIN(sample->stack.size, filled);
}

static bool is_walked(const struct perf_layout *layout, uint64_t id)
{
    return id - layout->first_walked_id < layout->walked_id_count;
}

static void parse_walked(struct cursor *cursor, struct event *event)
{
    struct event_sample *sample = &event->sample;
    cursor_skip(cursor, sizeof(uint64_t) + sizeof(uint32_t)); // the time, and the size of the rest
    sample->period = cursor_u64(cursor);
    sample->bpf_event = cursor_u32(cursor);
    sample->process_key = cursor_u32(cursor);
    uint16_t word_count = cursor_u16(cursor), vm_word_count = cursor_u16(cursor);
    uint16_t kernel_count = cursor_u16(cursor);
    sample->bpf_outcome = cursor_u16(cursor);
    sample->vm_stack = cursor_array(cursor, vm_word_count, sizeof(uint64_t));
    sample->bpf_frames =
        cursor_array(cursor, (uint16_t)(word_count - vm_word_count), sizeof(uint64_t));
    sample->kernel_chain = cursor_array(cursor, kernel_count, sizeof(uint64_t));
    // Newer kernels leave the chain's marker in.
    struct cursor chain = cursor_over(sample->kernel_chain);
    if (cursor_u64(&chain) == (uint64_t)PERF_CONTEXT_KERNEL)
        sample->kernel_chain = cursor_rest(&chain);
    if (sample->bpf_outcome == BPF_WALK_HINT)
        event->type = EVENT_WALK_HINT;
}

static void skip_counts(uint64_t format, struct cursor *cursor)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(cursor) : 1;
    read_if(cursor, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    read_if(cursor, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    size_t words = 1 + (size_t)__builtin_popcountll(format & (PERF_FORMAT_ID | READ_FORMAT_LOST));
    cursor_array(cursor, count, words * sizeof(uint64_t));
}

static void skip_branches(uint64_t type, struct cursor *cursor)
{
    uint64_t count = cursor_u64(cursor);
    read_if(cursor, type & PERF_SAMPLE_BRANCH_HW_INDEX);
    cursor_array(cursor, count,
                 sizeof(struct perf_branch_entry) +
                     (type & BRANCH_COUNTERS ? sizeof(uint64_t) : 0));
}

static void parse_sample(const struct perf_layout *layout, struct cursor *cursor, size_t slack_size,
                         struct event *event)
{
    struct event_sample *sample = &event->sample;
    uint64_t type = layout->sample_type;
    sample->id = read_if(cursor, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = read_if(cursor, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID) {
        event->pid = cursor_u32(cursor);
        event->tid = cursor_u32(cursor);
    }
    if (is_walked(layout, sample->id)) {
        parse_walked(cursor, event);
        return;
    }
    cursor_skip(cursor,
                size_of_fields(layout, PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                           PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    sample->period = read_if(cursor, type & PERF_SAMPLE_PERIOD);
    sample->has_no_stack = !(type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
    if (type & PERF_SAMPLE_READ)
        skip_counts(layout->read_format, cursor);
    if (type & PERF_SAMPLE_CALLCHAIN)
        parse_chain(cursor, sample);
    if (type & PERF_SAMPLE_RAW)
        cursor_skip(cursor, cursor_u32(cursor));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(layout->branch_sample_type, cursor);
    uint64_t abi = read_if(cursor, type & PERF_SAMPLE_REGS_USER);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE && __builtin_popcountll(layout->register_mask) == 1)
        sample->link = cursor_u64(cursor);
    else if (abi != PERF_SAMPLE_REGS_ABI_NONE)
        registers_read_perf(cursor, layout->register_mask, &sample->registers);
    sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    if (type & PERF_SAMPLE_STACK_USER)
        parse_stack(cursor, slack_size, sample);
}

static void parse_mapping(struct cursor *cursor, uint32_t type, uint16_t misc, struct event *event)
{
    event->type = misc & PERF_RECORD_MISC_MMAP_DATA ? EVENT_OTHER : EVENT_MAPPING;
    struct event_mapping *mapping = &event->mapping;
    event->pid = cursor_u32(cursor);
    event->tid = cursor_u32(cursor);
    mapping->start = cursor_u64(cursor);
    mapping->size = cursor_u64(cursor);
    mapping->file_offset = cursor_u64(cursor);
    if (type == PERF_RECORD_MMAP) {
        mapping->path = cursor_string(cursor);
        return;
    }
    struct cursor identity = cursor_split(cursor, 24);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = cursor_u8(&identity);
        cursor_skip(&identity, 3);
        mapping->build_id = cursor_bytes(&identity, size);
    } else {
        mapping->device = (uint64_t)cursor_u32(&identity) << 32;
        mapping->device |= cursor_u32(&identity);
        mapping->inode = cursor_u64(&identity);
    }
    mapping->is_writable = cursor_u32(cursor) & PROT_WRITE;
    cursor_skip(cursor, sizeof(uint32_t)); // flags
    mapping->path = cursor_string(cursor);
}

static void parse_task(struct cursor *cursor, struct event *event)
{
    event->pid = cursor_u32(cursor);
    event->parent.pid = cursor_u32(cursor);
    event->tid = cursor_u32(cursor);
    event->parent.tid = cursor_u32(cursor);
}

static void parse_deferred_chain(struct cursor *cursor, struct event *event)
{
    event->sample.cookie = cursor_u64(cursor);
    event->sample.user_chain = cursor_array(cursor, cursor_u64(cursor), sizeof(uint64_t));
    event->pid = cursor_u32(cursor); // from sample_id, which follows
    event->tid = cursor_u32(cursor);
}

bool perf_record_parse_compacted(const struct perf_layout *layout, struct span record,
                                 size_t slack_size, struct event *event)
{
    struct cursor cursor = cursor_over(record);
    uint32_t type = cursor_u32(&cursor);
    uint16_t misc = cursor_u16(&cursor);
    cursor_skip(&cursor, sizeof(uint16_t));
    memset(event, 0, sizeof *event);
    event->time = perf_record_time(layout, record);

    switch (type) {
    case PERF_RECORD_SAMPLE:
        event->type = EVENT_SAMPLE;
        event->sample.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
        parse_sample(layout, &cursor, slack_size, event);
        break;
    case PERF_RECORD_DEFERRED_CHAIN:
        event->type = EVENT_DEFERRED_CHAIN;
        parse_deferred_chain(&cursor, event);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        parse_mapping(&cursor, type, misc, event);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        event->type = EVENT_SWITCH;
        event->context_switch.is_out = misc & PERF_RECORD_MISC_SWITCH_OUT;
        event->context_switch.is_preempted = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        read_if(&cursor, type == PERF_RECORD_SWITCH_CPU_WIDE); // the other thread
        event->pid = cursor_u32(&cursor);
        event->tid = cursor_u32(&cursor);
        break;
    case PERF_RECORD_COMM:
        event->type = misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_NAME;
        event->pid = cursor_u32(&cursor);
        event->tid = cursor_u32(&cursor);
        event->name = cursor_string(&cursor);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->type = type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
        parse_task(&cursor, event);
        // perf makes these up for processes that were already there.
        if (type == PERF_RECORD_FORK && (misc & PERF_RECORD_MISC_FORK_EXEC) &&
            event->pid == event->tid)
            event->type = EVENT_OTHER;
        break;
    case PERF_RECORD_LOST:
        event->type = EVENT_LOST;
        cursor_skip(&cursor, sizeof(uint64_t));
        event->lost = cursor_u64(&cursor);
        break;
    case PERF_RECORD_THROTTLE:
        event->type = EVENT_THROTTLE;
        break;
    default:
        event->type = EVENT_OTHER;
        break;
    }
    return !cursor.failed;
}

bool perf_record_parse(const struct perf_layout *layout, struct span record, struct event *event)
{
    return perf_record_parse_compacted(layout, record, 0, event);
}

// The copy is the last field: its size, its bytes, and how many of those were filled.
struct span perf_record_slack(const struct perf_layout *layout, struct span record)
{
    struct cursor cursor = cursor_over(record);
    bool is_sample = cursor_u32(&cursor) == PERF_RECORD_SAMPLE;
    cursor_seek(&cursor, sizeof(struct perf_event_header));
    struct span none = {record.data + record.size, 0};
    if (!is_sample || !(layout->sample_type & PERF_SAMPLE_STACK_USER) ||
        is_walked(layout, cursor_u64(&cursor)))
        return none;
    uint64_t fixed = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                     PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                     PERF_SAMPLE_PERIOD;
    cursor_seek(&cursor, sizeof(struct perf_event_header) + size_of_fields(layout, fixed));
    cursor_array(&cursor, read_if(&cursor, layout->sample_type & PERF_SAMPLE_CALLCHAIN),
                 sizeof(uint64_t));
    if (read_if(&cursor, layout->sample_type & PERF_SAMPLE_REGS_USER) != PERF_SAMPLE_REGS_ABI_NONE)
        cursor_array(&cursor, (uint64_t)__builtin_popcountll(layout->register_mask),
                     sizeof(uint64_t));
    struct event_sample sample = {0};
    parse_stack(&cursor, 0, &sample);
    if (cursor.failed || !sample.stack_limit)
        return none;
    return (struct span){sample.stack.data + sample.stack.size,
                         sample.stack_limit - sample.stack.size};
}
