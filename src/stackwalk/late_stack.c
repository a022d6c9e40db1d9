#include "stackwalk/late_stack.h"

#include "bpf/vm_stack_walk.h"

enum {
    MOST_READS = 4,
    REMEMBERED = 1 << 16,
    MOST_PROBES = 8,
    LOOK_DEPTH = 6,
    MOST_FIRST_LOOKS = 8,
    MOST_FURTHER_LOOKS = 48,
    WINDOW_SIZE = 1024,
    PAGE = 4096
};

struct read_frame {
    uint64_t address, values[MOST_VM_STACK_VALUES];
};

// The innermost frames at one moment.
struct look {
    struct read_frame frames[LOOK_DEPTH];
    size_t count;
    uint64_t next, last, position, coroutine; // as the walk had them afterwards
    size_t first_lasting;                     // the first that the look before had too, or `count`
};

// Frames that lie together are read together, and so as of one moment.
struct window {
    uint64_t start;
    size_t size;
    char bytes[WINDOW_SIZE];
};

struct late_reader {
    struct vm_stack_walk walk;
    const struct vm *vm;
    const struct vm_stack_layout *layout;
    struct read_frame frames[MOST_VM_STACK_FRAMES]; // an address of 0 is a gap
    size_t count;
    bool uses_windows;
    struct window below, above;
    struct remote_memory *memory;
    uint32_t seen[REMEMBERED]; // hashes of functions with their identities
};

static struct late_reader *current;

static bool read_exactly(void *to, size_t size, uint64_t address)
{
    size_t got = size;
    return current->memory->read(current->memory, address, to, &got) == READ_DONE && got == size;
}

// Callers lie below, except for the frames of an array. A single word is no frame, and lies
// elsewhere.
static bool bpf_walk_read(void *to, uint32_t size, uint64_t address)
{
    if (!current->uses_windows || size == sizeof(uint64_t))
        return read_exactly(to, size, address);
    bool is_above =
        current->layout->frames.shape == VM_HAS_FRAME_ARRAY && address == current->walk.frame;
    struct window *window = is_above ? &current->above : &current->below;
    uint64_t offset = address - window->start;
    if (offset > window->size || offset + size > window->size) {
        offset = is_above ? 0 : MIN(WINDOW_SIZE - size, address % PAGE);
        size_t wanted =
            is_above ? MAX(MIN(current->walk.last - address, WINDOW_SIZE), size) : offset + size;
        window->start = address - offset;
        window->size = read_exactly(window->bytes, wanted, window->start) ? wanted : 0;
    }
    if (window->size)
        memcpy(to, window->bytes + offset, size);
    return window->size;
}

// Links that were read at different moments may form a ring.
static bool has_come_round(const struct read_frame *frames, size_t count, uint64_t address)
{
    return count > LOOK_DEPTH && frames[count / 2].address == address;
}

// Returns how many it read.
static size_t read_frames(struct late_reader *reader, struct read_frame *frames, size_t most)
{
    struct vm_stack_walk *walk = &reader->walk;
    size_t count = 0;
    reader->uses_windows = true;
    reader->below.size = reader->above.size = walk->values[VM_OWNER] = 0;
    for (uint64_t address;
         count < most && (address = walk->frame) && !has_come_round(frames, count, address) &&
         vm_stack_step(reader->layout, walk);
         count++) {
        frames[count].address = address;
        memcpy(frames[count].values, walk->values, sizeof walk->values);
    }
    reader->uses_windows = false;
    return count;
}

static bool run_the_same(const struct read_frame *one, const struct read_frame *other)
{
    return one->values[VM_FUNCTION] == other->values[VM_FUNCTION] &&
           (one->values[VM_FUNCTION] || one->values[VM_OWNER] == other->values[VM_OWNER]);
}

static bool look_has(const struct look *look, const struct read_frame *frame)
{
    for (size_t i = 0; i < look->count; i++) {
        if (look->frames[i].address == frame->address && run_the_same(&look->frames[i], frame))
            return true;
    }
    return false;
}

// Whether native code can have called it. A linked frame that has just returned or yielded may have
// lost its caller.
static bool can_be_outermost(const struct late_reader *reader, const struct read_frame *frame)
{
    struct vm_frame last = {0};
    memcpy(last.values, frame->values, sizeof frame->values);
    return reader->layout->frames.shape != VM_LINKS_FRAMES ||
           reader->vm->runtime->reader->is_entry(reader->vm->state, &last);
}

// The innermost frame is still in memory after it has returned, when a native function may have
// taken its caller's place.
static bool has_false_caller(const struct late_reader *reader, const struct look *look)
{
    const struct vm_function_layout *functions = &reader->layout->functions;
    return look->count > 1 && !can_be_outermost(reader, &look->frames[0]) &&
           vm_stack_is_native(functions, look->frames[1].values[VM_FUNCTION]) &&
           !vm_stack_is_native(functions, look->frames[0].values[VM_FUNCTION]);
}

static void look_again(struct late_reader *reader, struct look *look)
{
    struct look before = *look;
    vm_stack_rewind(reader->layout, &reader->walk);
    look->count = read_frames(reader, look->frames, LOOK_DEPTH);
    look->next = reader->walk.frame;
    look->last = reader->walk.last;
    look->position = reader->walk.position;
    look->coroutine = reader->walk.coroutine;
    if (look->count && (look->next ? look->count < LOOK_DEPTH
                                   : !can_be_outermost(reader, &look->frames[look->count - 1])))
        look->count = 0;
    // From the outside in, since a frame may look the same under another caller. The outermost may
    // lie beyond the last look.
    size_t first = look->count;
    while (first && !look_has(&before, &look->frames[first - 1]))
        first--;
    first = first ? first : look->count;
    while (first && look_has(&before, &look->frames[first - 1]))
        first--;
    look->first_lasting = first <= 1 && has_false_caller(reader, look) ? 2 : first;
}

static bool is_usable(const struct look *look)
{
    return look->first_lasting < look->count;
}

// A frame is surely the callee of one that was there before it was read.
static bool is_whole(const struct look *look)
{
    return is_usable(look) && look->first_lasting <= 1;
}

// A frame without a function is native. Its time counts for its caller, which a gap would hide.
static void drop_brief_native_frames(struct look *look)
{
    size_t count = 0;
    while (look->first_lasting > count + 1 && !look->frames[count].values[VM_FUNCTION])
        count++;
    look->count -= count;
    look->first_lasting -= count;
    memmove(look->frames, look->frames + count, look->count * sizeof *look->frames);
}

// Taking the first whole look would favour the functions that run longest. So the first usable one
// chooses the function, and further ones may only find its callers.
static bool choose_look(struct late_reader *reader, struct look *chosen)
{
    struct look look = {0};
    for (int i = 0; i < MOST_FIRST_LOOKS && !is_usable(&look); i++)
        look_again(reader, &look);
    *chosen = look;
    if (!is_usable(chosen))
        return false;
    drop_brief_native_frames(chosen);
    for (int i = 0; i < MOST_FURTHER_LOOKS && !is_whole(chosen); i++) {
        look_again(reader, &look);
        if (look.count && !look_has(&look, &chosen->frames[chosen->first_lasting]))
            break;
        if (is_whole(&look) && run_the_same(look.frames, chosen->frames))
            *chosen = look;
    }
    return true;
}

// Returns whether it had been seen before.
static bool remember(struct late_reader *reader, uint64_t function, uint32_t identity)
{
    uint32_t hash = vm_identity_add(identity, function), place = hash >> 16;
    uint32_t *slot = NULL;
    for (int probe = 0; probe < MOST_PROBES && (!slot || (*slot && *slot != hash)); probe++)
        slot = &reader->seen[place++ % REMEMBERED];
    bool was_seen = *slot == hash;
    *slot = hash;
    return was_seen;
}

// A function may have been replaced since its frame was read, unless it was the same before that.
static bool resolve_frames(struct late_reader *reader)
{
    struct vm_stack_walk *walk = &reader->walk;
    bool were_seen = true;
    for (size_t i = 0; i < reader->count; i++) {
        uint64_t *values = reader->frames[i].values;
        bool is_new = values[VM_FUNCTION] != walk->resolved.function;
        memcpy(walk->values, values, sizeof walk->values);
        vm_stack_resolve(reader->layout, walk, i == 0);
        memcpy(values, walk->values, sizeof walk->values);
        if (is_new)
            were_seen &= remember(reader, values[VM_FUNCTION], (uint32_t)values[VM_DETAILS]);
    }
    return were_seen;
}

static bool read_stack(struct late_reader *reader)
{
    struct vm_stack_walk *walk = &reader->walk;
    const struct vm_stack_layout *layout = reader->layout;
    if (vm_stack_begin(layout, walk))
        vm_stack_find_thread(layout, walk);
    struct look look;
    if (!walk->thread.address || !choose_look(reader, &look))
        return false;
    reader->count = 0;
    for (size_t i = 0; i < look.count; i++) {
        if (i == 0 || i >= look.first_lasting)
            reader->frames[reader->count++] = look.frames[i];
        else if (i == 1)
            reader->frames[reader->count++] = (struct read_frame){0};
    }
    walk->frame = look.next;
    walk->last = look.last;
    walk->position = look.position;
    walk->coroutine = look.coroutine;
    reader->count +=
        read_frames(reader, reader->frames + reader->count, MOST_VM_STACK_FRAMES - reader->count);
    if (reader->count < MOST_VM_STACK_FRAMES &&
        (walk->frame || !can_be_outermost(reader, &reader->frames[reader->count - 1])))
        return false;
    return resolve_frames(reader);
}

void late_stack_read(struct late_reader **reader, const struct process *process, uint32_t tid,
                     const struct registers *registers, struct buffer *frames)
{
    uint8_t tag;
    const struct vm_stack *stack = process_vm_stack(process, &tag);
    frames->count = 0;
    if (!stack)
        return;
    current = *reader = *reader ? *reader : memory_zeroed(1, sizeof **reader);
    struct vm_stack_walk *walk = &current->walk;
    current->vm = process_vm(process, tag);
    current->layout = &stack->layout;
    walk->root = stack->root;
    walk->sp = registers->values[REGISTER_SP];
    for (size_t i = 0; i < VM_REGISTER_COUNT; i++) {
        unsigned number = stack->layout.registers[i];
        walk->registers[i] = registers_has(registers, number) ? registers->values[number] : 0;
    }
    walk->process = process->serial;
    walk->is_main_thread = tid == (uint32_t)process->target.pid;
    current->memory = process->target.memory;
    bool is_read = false;
    for (int i = 0; i < MOST_READS && !is_read; i++)
        is_read = read_stack(current);
    if (!is_read)
        return;
    unsigned count = vm_stack_value_count(current->layout);
    for (const struct read_frame *frame = current->frames; frame < current->frames + current->count;
         frame++) {
        buffer_u64(frames, bpf_vm_frame_start(frame->address ? tag : 0, count, *frame->values));
        buffer_append(frames, frame->values + 1, (count - 1) * sizeof *frame->values);
    }
    uint64_t ending = vm_stack_ending(current->layout, walk) | VM_STACK_IS_LATE;
    buffer_u64(frames, bpf_vm_frame_start(tag, 1, ending));
}
