#include "case_process.h"

#include "base/sort.h"
#include "case_module.h"

#include <fcntl.h>
#include <unistd.h>

static uint64_t end_of(const struct piece *piece)
{
    return piece->address + MIN(piece->bytes.count, UINT64_MAX - piece->address);
}

static void index_memory(struct case_process *process)
{
    vec_each (piece, &process->saved->pieces) {
        if (piece->kind == PIECE_MEMORY)
            vec_push(&process->ranges, (struct saved_range){piece->address, piece});
    }
    vec_sort_by(&process->ranges, start);
    vec_each (range, &process->ranges) {
        if (range > process->ranges.items && end_of(range[-1].furthest) > end_of(range->furthest))
            range->furthest = range[-1].furthest;
    }
}

static enum read_status read_memory(struct remote_memory *memory, uint64_t address, void *to,
                                    size_t *size)
{
    const struct case_process *process = CONTAINER_OF(memory, struct case_process, memory);
    size_t done = 0;
    while (done < *size) {
        size_t count = vec_count_up_to(&process->ranges, start, address);
        const struct piece *piece = count ? process->ranges.items[count - 1].furthest : NULL;
        if (!piece || address >= end_of(piece))
            break;
        size_t part = MIN(*size - done, end_of(piece) - address);
        memcpy((char *)to + done, piece->bytes.items + (address - piece->address), part);
        done += part;
        address += part;
    }
    *size = done;
    return done ? READ_DONE : READ_UNMAPPED;
}

// A runtime may map a part of its file a second time. The file is rebuilt from the largest mapping.
static const struct piece *largest_mapping(const struct replay_case *saved,
                                           const struct piece *module)
{
    vec_each (piece, &saved->pieces) {
        if (piece->kind == PIECE_MODULE && piece->size > module->size &&
            span_same(buffer_span(&piece->bytes), buffer_span(&module->bytes)))
            module = piece;
    }
    return module;
}

static uint64_t file_offset_of(const struct replay_case *saved, const struct piece *mapping)
{
    const struct piece *whole =
        mapping->kind == PIECE_MODULE ? largest_mapping(saved, mapping) : mapping;
    return CASE_MODULE_CODE_OFFSET + (mapping->address - mapping->bias) -
           (whole->address - whole->bias);
}

static int open_file(struct case_process *process, const struct piece *module)
{
    if (!map_get(&process->files, module->address))
        map_set(&process->files, module->address,
                (uint32_t)(case_module_open(process->saved, module) + 1));
    return fcntl((int)map_get(&process->files, module->address) - 1, F_DUPFD_CLOEXEC, 0);
}

static int open_module(const struct import_context *context, const struct event_mapping *mapping)
{
    struct case_process *process = CONTAINER_OF(context, struct case_process, context);
    vec_each (piece, &process->saved->pieces) {
        if (piece->kind == PIECE_MODULE && piece->address == mapping->start)
            return open_file(process, largest_mapping(process->saved, piece));
    }
    return -1;
}

// An item is the index of a function's piece.
struct case_source {
    struct jit_source base;
    const struct replay_case *saved;
    struct line_table tier_only;
};

static bool describe(struct jit_source *base, uint64_t item, bool name_only,
                     struct jit_description *description)
{
    (void)name_only;
    struct case_source *source = CONTAINER_OF(base, struct case_source, base);
    const struct piece *function = &source->saved->pieces.items[item];
    source->tier_only.tier = span_of("");
    *description =
        (struct jit_description){function->address, function->size, buffer_span(&function->bytes),
                                 .lines = &source->tier_only};
    const struct piece *end = case_end_of_owned(source->saved, function);
    for (const struct piece *piece = function + 1; piece < end; piece++) {
        if (piece->kind == PIECE_CODE)
            description->bytes = buffer_span(&piece->bytes);
        else if (piece->kind == PIECE_EH_FRAME)
            description->eh_frame = (struct eh_frame){buffer_span(&piece->bytes), piece->address};
        else if (piece->kind == PIECE_TIER)
            source->tier_only.tier = buffer_span(&piece->bytes);
    }
    return true;
}

static void poll_nothing(struct jit_source *source, struct jit_poll *poll)
{
    (void)source, (void)poll;
}

static void announce_functions(const struct replay_case *saved, struct process *process)
{
    static const struct jit_source_kind kind = {.poll = poll_nothing, .describe = describe};
    struct case_source *source = NULL;
    vec_each (piece, &saved->pieces) {
        if (piece->kind != PIECE_DUMP_FUNCTION && piece->kind != PIECE_MAP_FUNCTION)
            continue;
        if (!source) {
            source = jit_source_create(&kind, sizeof *source, -1, span_of("the case"), NULL, 0);
            source->saved = saved;
            source->base.runtimes = process->runtimes;
            jit_feed_add_source(&process->feed, &source->base);
        }
        timeline_add(&process->feed.timeline, (struct announcement){
                                                  .start = piece->address,
                                                  .source = &source->base,
                                                  .item = (uint64_t)(piece - saved->pieces.items),
                                                  .size = (uint32_t)piece->size,
                                                  .is_from_map = piece->kind == PIECE_MAP_FUNCTION,
                                              });
    }
}

static void add_mappings(const struct replay_case *saved, struct tasks *tasks,
                         struct process *process)
{
    AUTO_BUFFER path = {0};
    vec_each (piece, &saved->pieces) {
        if (piece->kind != PIECE_MODULE && piece->kind != PIECE_MAPPING)
            continue;
        path.count = 0;
        buffer_format(&path, piece->kind == PIECE_MODULE ? "/%.*s" : "//anon",
                      SPAN_ARGS(buffer_span(&piece->bytes)));
        tasks_handle_mapping(tasks, process,
                             &(struct event_mapping){piece->address, piece->size,
                                                     file_offset_of(saved, piece),
                                                     .path = buffer_span(&path)});
    }
}

void case_process_init(struct case_process *process, const struct replay_case *saved,
                       struct pipeline *pipeline)
{
    *process = (struct case_process){
        .saved = saved,
        .context = {arch_of_host(), .recorded_until = UINT64_MAX, .open_copy = open_module},
        .memory.read = read_memory,
    };
    index_memory(process);
    // With no root, nothing on this machine is opened.
    struct tasks *tasks = &pipeline->tasks;
    tasks->self =
        (struct target){.root_fd = -1, .import = &process->context, .memory = &process->memory};
    struct process *replayed = tasks_thread(tasks, CASE_PID, CASE_PID)->process;
    add_mappings(saved, tasks, replayed);
    announce_functions(saved, replayed);
}

void case_process_deinit(struct case_process *process)
{
    vec_deinit(&process->ranges);
    map_each (slot, &process->files)
        close((int)slot->value - 1);
    map_deinit(&process->files);
}
