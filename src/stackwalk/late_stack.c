#include "stackwalk/late_stack.h"

#include "bpf/vm_stack_walk.h"

enum { CHECKED_FRAMES = 4, MOST_ATTEMPTS = 64, WINDOW_SIZE = 1024, PAGE = 4096 };

struct read_frame {
    uint64_t address, values[VM_STACK_VALUES];
};

struct late_reader {
    struct vm_stack_walk walk;
    struct read_frame frames[MOST_VM_STACK_FRAMES];
    size_t count;
    // Frames that lie together are read together, and so as of one moment.
    bool uses_window;
    uint64_t window_start;
    size_t window_size;
    char window[WINDOW_SIZE];
    struct remote_memory *memory;
};

static struct late_reader *current;

static bool read_exactly(void *to, size_t size, uint64_t address)
{
    size_t got = size;
    return current->memory->read(current->memory, address, to, &got) == READ_DONE && got == size;
}

// A stack grows upwards, so the callers lie below.
static bool bpf_walk_read(void *to, uint32_t size, uint64_t address)
{
    if (!current->uses_window)
        return read_exactly(to, size, address);
    uint64_t offset = address - current->window_start;
    if (offset > current->window_size || offset + size > current->window_size) {
        offset = MIN(WINDOW_SIZE - size, address % PAGE);
        current->window_start = address - offset;
        current->window_size =
            read_exactly(current->window, offset + size, address - offset) ? offset + size : 0;
    }
    if (current->window_size)
        memcpy(to, current->window + offset, size);
    return current->window_size;
}

static void read_frames(struct late_reader *reader, const struct vm_stack_layout *layout,
                        size_t most)
{
    struct vm_stack_walk *walk = &reader->walk;
    reader->uses_window = true;
    for (uint64_t address;
         reader->count < most && (address = walk->frame) && vm_stack_step(layout, walk);) {
        struct read_frame *frame = &reader->frames[reader->count++];
        frame->address = address;
        memcpy(frame->values, walk->values, sizeof frame->values);
    }
    reader->uses_window = false;
}

// The innermost frame is running, and so may have moved on.
static bool are_same_calls(const struct read_frame *a, const struct read_frame *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (a[i].address != b[i].address || a[i].values[VM_FUNCTION] != b[i].values[VM_FUNCTION] ||
            (i && a[i].values[VM_POSITION] != b[i].values[VM_POSITION]))
            return false;
    }
    return true;
}

// The likelier a function is to be seen twice, the more it would gain from that check. So the first
// look chooses the function, and the others wait for it to be seen again. If it is not, any will
// do.
static bool read_innermost_frames(struct late_reader *reader, const struct vm_stack_layout *layout)
{
    struct read_frame before[CHECKED_FRAMES];
    size_t count_before = SIZE_MAX;
    uint64_t wanted = 0;
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        reader->count = reader->window_size = 0;
        reader->walk.frame = vm_stack_follow(&layout->innermost_frame, reader->walk.thread.address);
        read_frames(reader, layout, CHECKED_FRAMES);
        uint64_t function = reader->count ? reader->frames[0].values[VM_FUNCTION] : 0;
        wanted = attempt ? wanted : function;
        if (reader->count == count_before &&
            are_same_calls(before, reader->frames, reader->count) &&
            (function == wanted || attempt >= MOST_ATTEMPTS / 2))
            return true;
        count_before = reader->count;
        memcpy(before, reader->frames, sizeof before);
    }
    return false;
}

static bool read_stack(struct late_reader *reader, const struct vm_stack_layout *layout)
{
    struct vm_stack_walk *walk = &reader->walk;
    if (vm_stack_begin(layout, walk)) {
        for (int step = 0; step < MOST_SEARCH_STEPS && vm_stack_search(layout, walk);)
            step++;
        vm_stack_end_search(layout, walk);
    }
    if (!read_innermost_frames(reader, layout))
        return false;
    read_frames(reader, layout, MOST_VM_STACK_FRAMES);
    for (size_t i = 0; i < reader->count; i++) {
        uint64_t *values = reader->frames[i].values;
        values[VM_DETAILS] |= vm_stack_identify(layout, walk, values[VM_FUNCTION]);
    }
    return true;
}

void late_stack_read(struct late_reader **reader, const struct process *process, uint32_t tid,
                     uint64_t sp, struct buffer *frames)
{
    uint8_t tag;
    const struct vm_stack *stack = process_vm_stack(process, &tag);
    frames->count = 0;
    if (!stack)
        return;
    current = *reader = *reader ? *reader : memory_zeroed(1, sizeof **reader);
    struct vm_stack_walk *walk = &current->walk;
    walk->root = stack->root;
    walk->sp = sp;
    walk->process = process->serial;
    walk->is_main_thread = tid == (uint32_t)process->target.pid;
    struct remote_memory *memory = current->memory = process->target.memory;
    memory->is_in_series = true;
    bool is_read = read_stack(current, &stack->layout);
    memory->is_in_series = false;
    if (!read_exactly(&(char){0}, 1, stack->root) || !is_read)
        return;
    for (size_t i = 0; i < current->count; i++) {
        const uint64_t *values = current->frames[i].values;
        buffer_u64(frames, bpf_vm_frame_start(tag, VM_STACK_VALUES, values[VM_FUNCTION]));
        buffer_u64(frames, values[VM_POSITION]);
        buffer_u64(frames, values[VM_DETAILS]);
    }
    buffer_u64(frames, bpf_vm_frame_start(tag, 1, vm_stack_ending(walk) | VM_STACK_IS_LATE));
}
