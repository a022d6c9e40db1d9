#include "stackwalk/merging.h"

#include "bpf/frame_reader.h"
#include "stackwalk/evaluators.h"

// Both are innermost first.
struct merger {
    struct walk *walk;
    index_list run_ends;   // in the walk's VM frames
    index_list evaluators; // in its native frames
    size_t first_frame;
    uint64_t ending;
    bool has_gap;
};

static void merger_deinit(struct merger *merger)
{
    vec_deinit(&merger->run_ends);
    vec_deinit(&merger->evaluators);
}

static void take_runs(struct merger *merger, const struct vm *vm, struct span frames)
{
    struct walk *walk = merger->walk;
    merger->first_frame = walk->vm_frames.count;
    struct cursor rest = cursor_over(frames);
    for (struct vm_frame frame; bpf_take_vm_frame(&rest, &frame);) {
        if (!cursor_left(&rest)) {
            merger->ending = frame.values[0];
            break;
        }
        vec_push(&walk->vm_frames, frame);
        merger->has_gap |= !frame.tag;
        if (frame.tag && vm->runtime->reader->is_entry(vm->state, &frame))
            vec_push(&merger->run_ends, walk->vm_frames.count);
    }
    size_t taken = merger->run_ends.count ? *vec_last(&merger->run_ends) : merger->first_frame;
    // What no evaluator runs at the start of a whole stack is native.
    if (merger->run_ends.count && merger->ending & VM_STACK_IS_WHOLE)
        *vec_last(&merger->run_ends) = walk->vm_frames.count;
    else if (walk->vm_frames.count > taken)
        vec_push(&merger->run_ends, walk->vm_frames.count);
}

// Gives a native frame the runs from `first` up to `end`.
static void give_runs(const struct merger *merger, struct walked_frame *frame, size_t first,
                      size_t end)
{
    size_t start = first ? merger->run_ends.items[first - 1] : merger->first_frame;
    frame->first_vm_frame = (uint32_t)start;
    frame->vm_frame_count = (uint32_t)(merger->run_ends.items[end - 1] - start);
}

// The outermost evaluator takes all the runs that are left, unless it has lost its callers, or
// they are on the stack from which its coroutine was resumed.
static void pair(struct merger *merger, size_t skipped, bool is_native_whole)
{
    struct walk *walk = merger->walk;
    size_t runs = merger->run_ends.count, paired = MIN(runs, merger->evaluators.count - skipped);
    for (size_t i = 0; i < paired; i++)
        give_runs(merger, &walk->frames.items[merger->evaluators.items[skipped + i]], i,
                  i + 1 == paired && is_native_whole ? runs : i + 1);
    if (paired < runs && !is_native_whole) {
        if (walk->end != WALK_COMPLETE)
            vec_push(&walk->frames, (struct walked_frame){0});
        vec_push(&walk->frames, (struct walked_frame){0});
        give_runs(merger, vec_last(&walk->frames), paired, runs);
    }
}

// The frame of a call that native code is about to make, or has just finished, has no evaluator. It
// would take that of its caller, and so move every run outwards.
static void drop_pending_call(struct merger *merger)
{
    index_list *ends = &merger->run_ends;
    if (ends->count != merger->evaluators.count + 1 || ends->items[0] != merger->first_frame + 1)
        return;
    merger->first_frame++;
    vec_drop_first(ends, 1);
}

// The native frames between the evaluators belong to another moment, and a gap takes their place.
static void keep_apart(struct merger *merger)
{
    struct walk *walk = merger->walk;
    struct walked_frame *frames = walk->frames.items;
    size_t inner = merger->evaluators.items[0], outer = *vec_last(&merger->evaluators);
    give_runs(merger, &frames[outer], 0, merger->run_ends.count);
    if (frames[inner].is_compiled)
        frames[outer].site = frames[inner].site;
    frames[outer].is_compiled = frames[inner].is_compiled;
    memmove(frames + inner, frames + outer, (walk->frames.count - outer) * sizeof *frames);
    walk->frames.count -= outer - inner;
    if (inner)
        vec_insert(&walk->frames, inner, (struct walked_frame){0});
    walk->end = WALK_VM_STACK_APART;
}

// A runtime may have been asked to call each function through announced code of its own.
static bool is_trampoline(const struct walked_frame *frame, const struct profile *profile)
{
    const struct jit_function *function = frame->site ? site_of(frame->site)->function : NULL;
    return function && profile->codes.items[function->code].kind == CODE_INTERPRETED;
}

static bool has_trampolines(const struct merger *merger, const struct profile *profile)
{
    size_t caller = merger->evaluators.count ? merger->evaluators.items[0] + 1 : SIZE_MAX;
    return caller < merger->walk->frames.count &&
           is_trampoline(&merger->walk->frames.items[caller], profile);
}

static void drop_trampolines(struct walk *walk, const struct profile *profile)
{
    size_t kept = 0;
    bool follows_run = false;
    vec_each (frame, &walk->frames) {
        bool is_dropped = follows_run && is_trampoline(frame, profile);
        follows_run = frame->vm_frame_count;
        if (!is_dropped)
            walk->frames.items[kept++] = *frame;
    }
    walk->frames.count = kept;
}

void merging_add_vm_stack(struct walk *walk, struct process_sites *sites,
                          const struct profile *profile, struct span frames)
{
    uint8_t tag;
    const struct vm_stack *stack = process_vm_stack(sites->process, &tag);
    if (!stack || !walk->frames.count)
        return;
    const struct vm *vm = process_vm(sites->process, tag);
    CLEANUP(merger_deinit) struct merger merger = {.walk = walk};
    take_runs(&merger, vm, frames);
    if (!merger.run_ends.count)
        return;
    evaluators_find(walk, sites, tag, stack, &merger.evaluators);
    walk->is_vm_stack_late = merger.ending & VM_STACK_IS_LATE;
    const struct code_site *root = vec_last(&walk->frames)->site;
    bool is_complete = walk->end == WALK_COMPLETE, is_whole = merger.ending & VM_STACK_IS_WHOLE;
    bool is_native_whole = is_complete && !(root && root->is_planted);
    if (!merger.evaluators.count && (is_complete || !(merger.ending & VM_STACK_IS_OWN)))
        return;
    if (stack->callers_push_frames && is_whole && is_native_whole && !walk->is_vm_stack_late)
        drop_pending_call(&merger);
    size_t runs = merger.run_ends.count, evaluators = merger.evaluators.count;
    // Those are of the sample's own moment.
    if (walk->is_vm_stack_late && has_trampolines(&merger, profile))
        return;
    bool is_mismatch = is_whole && (is_native_whole ? evaluators != runs : evaluators > runs);
    if ((is_mismatch || merger.has_gap) && evaluators && walk->is_vm_stack_late)
        keep_apart(&merger);
    else // an evaluator that is just starting or returning has no run
        pair(&merger, is_whole && evaluators == runs + 1, is_native_whole);
    if (!is_whole && is_complete)
        walk->end =
            walk->vm_frames.count < MOST_VM_STACK_FRAMES ? WALK_VM_STACK_APART : WALK_DEPTH_LIMIT;
    drop_trampolines(walk, profile);
}

void merging_miss_vm_stack(struct walk *walk, const struct process *process)
{
    uint8_t tag;
    if (walk->end == WALK_COMPLETE && process_vm_stack(process, &tag) &&
        evaluators_are_announced(walk, process, tag))
        walk->end = WALK_VM_STACK_APART;
}

void merging_introduce_thread(struct process_sites *sites, struct span frames)
{
    struct cursor rest = cursor_over(frames);
    cursor_seek(&rest, frames.size - sizeof(uint64_t));
    struct vm_frame ending;
    const struct vm *vm =
        bpf_take_vm_frame(&rest, &ending) ? process_vm(sites->process, ending.tag) : NULL;
    if (!vm || !vm->runtime->reader->meet_thread ||
        !vm->runtime->reader->meet_thread(vm->state,
                                          ending.values[0] & ~(uint64_t)VM_STACK_ENDINGS))
        return;
    site_table_each (site, &sites->table)
        site->examine_again_at = site->binary ? site->examine_again_at : 0;
}
