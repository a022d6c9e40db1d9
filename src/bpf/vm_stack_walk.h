// This header is the walk of a VM's own stack. It runs in the kernel at each sample, and in the
// recorder for a sample that the kernel could only copy.
//
// A walk finds the thread, rewinds to its innermost frame, and then steps to each frame and
// resolves it. A step reads only the stack, so that a late reader can hurry through that first.
#pragma once

#include "bpf/vm_threads.h"
#include "bpf/vm_value_stack.h"

enum { MOST_SEARCH_STEPS = 4096, MOST_NESTED_SCOPES = 8 };

// Returns whether the thread has to be searched for.
BPF_INLINE bool vm_stack_begin(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    walk->resolved.function = walk->candidate = walk->frame = walk->distance = 0;
    if (layout->threads.shape == VM_HAS_ONE_THREAD) {
        walk->thread.address = walk->root;
        return false;
    }
    return layout->threads.shape == VM_HIDES_THREADS ? vm_values_recall(layout, walk)
                                                     : vm_threads_recall(layout, walk);
}

// False when the search is over.
BPF_INLINE bool vm_stack_search(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    if (layout->threads.shape == VM_HIDES_THREADS)
        return vm_values_search(layout, walk);
    return layout->threads.shape == VM_LISTS_THREADS ? vm_threads_search_list(layout, walk)
                                                     : vm_threads_search_circle(layout, walk);
}

// The whole search, outside the kernel. Inside, the verifier needs a loop of its own kind.
BPF_INLINE void vm_stack_find_thread(const struct vm_stack_layout *layout,
                                     struct vm_stack_walk *walk)
{
    for (int step = 0; step < MOST_SEARCH_STEPS && vm_stack_search(layout, walk);)
        step++;
    vm_threads_remember(layout, walk);
}

BPF_INLINE void vm_stack_rewind(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    const struct vm_frame_layout *frames = &layout->frames;
    uint64_t thread = walk->thread.address;
    if (frames->shape == VM_HAS_VALUE_STACK) {
        vm_values_rewind(layout, walk);
        return;
    }
    walk->frame = vm_stack_follow(&frames->innermost, thread);
    if (frames->shape != VM_HAS_FRAME_ARRAY)
        return;
    uint64_t start = vm_stack_follow(&frames->array_start, thread);
    walk->last =
        start + vm_stack_follow(&frames->array_words, thread) * sizeof(uint64_t) - frames->size;
    if (walk->frame < start || walk->frame >= walk->last)
        walk->frame = 0;
}

BPF_INLINE bool vm_stack_read_scopes(const struct vm_frame_layout *frames,
                                     struct vm_stack_walk *walk, uint64_t scope)
{
    enum { OWNER, ENCLOSING, FLAGS, WORDS };
    const uint64_t *words = walk->block;
    walk->values[VM_OWNER] = 0;
    for (int i = 0; i < MOST_NESTED_SCOPES; i++) {
        if (!vm_stack_read_block(walk, scope - FLAGS * sizeof(uint64_t), WORDS * sizeof(uint64_t)))
            return i > 0;
        if (i == 0)
            walk->values[VM_DETAILS] = words[FLAGS] << 32;
        if (words[FLAGS] & frames->outermost_scope_flag) {
            walk->values[VM_OWNER] = words[OWNER];
            break;
        }
        scope = words[ENCLOSING] & ~UINT64_C(3);
    }
    if (walk->values[VM_DETAILS] >> 32 & frames->native_flag)
        walk->values[VM_FUNCTION] = 0;
    return true;
}

// Puts the next frame in `values`. False if there is none.
BPF_INLINE bool vm_stack_step(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    const struct vm_frame_layout *frames = &layout->frames;
    if (!walk->frame)
        return false;
    if (frames->shape == VM_HAS_VALUE_STACK)
        return vm_values_step(walk);
    if (!vm_stack_read_block(walk, walk->frame, frames->size))
        return false;
    // The lowest bits of a pointer may be tags.
    walk->values[VM_FUNCTION] = vm_stack_field(walk, frames->function) & ~UINT64_C(7);
    walk->values[VM_POSITION] = vm_stack_field(walk, frames->position);
    uint64_t flags = vm_stack_field(walk, frames->flags);
    if (frames->shape == VM_LINKS_FRAMES) {
        walk->values[VM_DETAILS] = flags >> (frames->flags & 4) * 8 << 32;
        walk->frame = vm_stack_field(walk, frames->caller);
        return true;
    }
    if (!vm_stack_read_scopes(frames, walk, flags))
        return false;
    walk->frame = walk->frame + frames->size < walk->last ? walk->frame + frames->size : 0;
    return true;
}

BPF_INLINE void vm_stack_add_identity(const struct vm_words *part, struct vm_stack_walk *walk)
{
    uint64_t base = part->count ? vm_stack_follow(&part->path, walk->resolved.body) : 0;
    if (!base ||
        !vm_stack_read_block(walk, base + (uint64_t)part->offset, part->count * sizeof(uint64_t)))
        return;
    uint32_t identity = (uint32_t)walk->resolved.identity;
    for (int i = 0; i < VM_BLOCK_WORDS && i < part->count; i++)
        identity = vm_identity_add(identity, walk->block[i]);
    walk->resolved.identity = identity;
}

BPF_INLINE bool vm_stack_is_native(const struct vm_function_layout *functions, uint64_t function)
{
    return functions->native_mask &&
           vm_stack_word(function, functions->kind) & functions->native_mask;
}

// The first half of resolving a frame. It returns how many parts of its function's identity have to
// be added before the second.
BPF_INLINE int vm_stack_find_body(const struct vm_stack_layout *layout, struct vm_stack_walk *walk)
{
    const struct vm_function_layout *functions = &layout->functions;
    uint64_t function = walk->values[VM_FUNCTION];
    if (function && function == walk->resolved.function)
        return 0;
    bool is_native = vm_stack_is_native(functions, function);
    walk->resolved.function = function;
    walk->resolved.is_native = is_native;
    walk->resolved.body = is_native ? function : vm_stack_follow(&functions->body, function);
    walk->resolved.identity = 0;
    return is_native ? functions->native_identity_parts : VM_IDENTITY_PARTS;
}

// Native code has other uses for the register, so it counts only if it points into the function.
BPF_INLINE uint64_t vm_stack_live_position(const struct vm_function_layout *functions,
                                           const struct vm_stack_walk *walk)
{
    uint64_t live = walk->registers[VM_POSITION_REGISTER], body = walk->resolved.body;
    uint64_t count = (uint32_t)vm_stack_word(body, functions->instruction_count);
    return live - vm_stack_follow(&functions->code, body) < count * functions->instruction_size
               ? live
               : walk->values[VM_POSITION];
}

BPF_INLINE void vm_stack_finish_frame(const struct vm_stack_layout *layout,
                                      struct vm_stack_walk *walk, bool is_innermost)
{
    const struct vm_function_layout *functions = &layout->functions;
    uint64_t *values = walk->values;
    values[VM_FUNCTION] = walk->resolved.body;
    values[VM_DETAILS] |= walk->resolved.identity;
    if (is_innermost && functions->instruction_size)
        values[VM_POSITION] = vm_stack_live_position(functions, walk);
    values[VM_POSITION] = walk->resolved.is_native
                              ? VM_NATIVE_POSITION
                              : vm_stack_follow(&functions->line, values[VM_POSITION]);
    if (layout->frames.shape == VM_HAS_FRAME_ARRAY && values[VM_OWNER] &&
        vm_stack_read_block(walk, values[VM_OWNER], 2 * sizeof(uint64_t)) &&
        (walk->block[0] & layout->frames.owner_type_mask) == layout->frames.indirect_owner_type)
        values[VM_OWNER] = walk->block[1];
}

// Both halves, outside the kernel. Inside, the verifier would try each path through each part.
BPF_INLINE void vm_stack_resolve(const struct vm_stack_layout *layout, struct vm_stack_walk *walk,
                                 bool is_innermost)
{
    for (int i = 0, count = vm_stack_find_body(layout, walk); i < count; i++)
        vm_stack_add_identity(&layout->functions.identity[i], walk);
    vm_stack_finish_frame(layout, walk, is_innermost);
}

BPF_INLINE unsigned vm_stack_value_count(const struct vm_stack_layout *layout)
{
    return layout->frames.shape == VM_HAS_FRAME_ARRAY ? MOST_VM_STACK_VALUES : VM_OWNER;
}

BPF_INLINE uint64_t vm_stack_ending(const struct vm_stack_layout *layout,
                                    const struct vm_stack_walk *walk)
{
    return (walk->thread.address & ~(uint64_t)VM_STACK_ENDINGS) |
           (walk->frame ? 0 : VM_STACK_IS_WHOLE) |
           (vm_threads_is_own(layout, walk) ? VM_STACK_IS_OWN : 0);
}
