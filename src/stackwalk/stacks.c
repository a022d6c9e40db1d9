#include "stackwalk/stacks.h"

#include "runtimes/hotspot/jvm.h"
#include "stackwalk/naming.h"

enum {
    DEFERRED_CHAIN_LIMIT = 510, // what fits in the page that the kernel keeps for it
    MOST_WAITING_BYTES = 32 << 20,
};

void stacks_deinit(struct stacks *stacks)
{
    vec_each (waiting, &stacks->awaiting_rules)
        free(waiting->bytes);
    vec_deinit(&stacks->awaiting_rules);
    vec_deinit(&stacks->walk.frames);
    vec_deinit(&stacks->samples_by_stack);
    kernel_frames_deinit(&stacks->kernel);
    bpf_store_deinit(&stacks->rows.store);
}

static size_t length_of(struct span chain)
{
    return chain.size / sizeof(uint64_t);
}

static uint64_t address_in(struct span chain, size_t index)
{
    struct cursor cursor = cursor_over(chain);
    cursor_seek(&cursor, index * sizeof(uint64_t));
    return cursor_u64(&cursor);
}

static uint32_t frame_of(struct stacks *stacks, struct process *process,
                         const struct walked_frame *frame, uint64_t time)
{
    uint32_t interpreted =
        frame->words[0] ? jvm_methods_frame(process->jvm, stacks->profile, frame->words, time) : 0;
    if (interpreted)
        return interpreted;
    if (frame->site)
        return naming_frame(stacks->profile, process, CONTAINER_OF(frame->site, struct site, base),
                            time);
    if (!stacks->gap_frame)
        stacks->gap_frame = profile_add_frame(
            stacks->profile, profile_unknown_code(stacks->profile, FUNCTION_GAP, ""), 0, true);
    return stacks->gap_frame;
}

// `last` may be NULL.
static uint32_t intern_walk(struct stacks *stacks, struct process *process, uint64_t time,
                            struct last_stack *last)
{
    const struct walk *walk = &stacks->walk;
    size_t depth = walk->shared_count;
    uint32_t stack = last && depth ? last->frames.items[depth - 1].stack : 0;
    for (size_t i = walk->frames.count; i-- > 0; depth++) {
        const struct walked_frame *walked = &walk->frames.items[i];
        uint32_t frame = frame_of(stacks, process, walked, time);
        stack = last ? last_stack_intern(last, stacks->profile, depth, stack, frame, walked, time)
                     : profile_stack(stacks->profile, stack, frame);
    }
    if (last)
        last->frames.count = MIN(last->frames.count, depth);
    return stack;
}

// Completes the row with the user frames of the last walk. `thread` may be NULL.
static struct profile_sample complete(struct stacks *stacks, struct process *process,
                                      struct profile_sample row, const struct event_sample *sample,
                                      struct thread_stacks *thread)
{
    struct profile *profile = stacks->profile;
    row.stack = intern_walk(stacks, process, row.time, thread ? &thread->last : NULL);
    struct span kernel_chain = sample->kernel_chain;
    if (sample->in_kernel && !kernel_chain.size)
        kernel_chain = (struct span){(const char *)&sample->ip, sizeof sample->ip};
    for (size_t i = length_of(kernel_chain); i-- > 0;)
        row.stack = profile_stack(
            profile, row.stack,
            kernel_frames_get(&stacks->kernel, profile, address_in(kernel_chain, i), i > 0));
    row.end = (uint8_t)stacks->walk.end;
    return row;
}

void stacks_push(struct stacks *stacks, struct profile_sample row)
{
    stacks->sample_count += vec_push(&stacks->profile->samples, row) ? sample_count_of(&row) : 0;
    // A long wait is no reason to keep machine code, so it counts once.
    if (vec_extend(&stacks->samples_by_stack, (size_t)row.stack + 1))
        stacks->samples_by_stack.items[row.stack]++;
}

static void commit(struct stacks *stacks, struct process *process, struct profile_sample row,
                   const struct event_sample *sample, struct thread_stacks *thread)
{
    stacks_push(stacks, complete(stacks, process, row, sample, thread));
}

// Until an exec is done, the thread's user registers are still those of the old program.
static bool has_user_stack(struct process *process, const struct event_sample *sample, uint64_t pc)
{
    process->has_run |= !sample->in_kernel;
    return !sample->in_kernel ||
           (pc && (process->has_run || mappings_find(&process->mappings, pc)));
}

// Returns whether an announcement that is still to come might improve the result.
static bool walk(struct stacks *stacks, struct process *process, uint64_t time,
                 const struct event_sample *sample)
{
    struct site_finder finder;
    site_finder_init(&finder, stacks->profile, process, time);
    struct walk *walk = &stacks->walk;
    walk->shared_count = 0;
    const struct registers *registers = &sample->registers;
    uint64_t pc =
        registers->known ? registers->values[REGISTER_PC] : address_in(sample->user_chain, 0);
    bool is_copied = registers->known && !sample->user_chain.size;
    if (!has_user_stack(process, sample, pc)) {
        walk->frames.count = 0;
        walk->end = WALK_KERNEL_ONLY;
    } else if (!pc || sample->is_32_bit) {
        pc = pc ? pc : sample->ip;
        walk_call_chain(walk, &finder.resolver, (struct span){(const char *)&pc, sizeof pc}, false);
        walk->end = sample->is_32_bit ? WALK_FOREIGN_ABI : WALK_CHAIN_MISSING;
    } else if (is_copied) {
        if (!registers_has(registers, REGISTER_FP))
            site_finder_seek_frames(&finder);
        walk_stack_copy(walk, &finder.resolver, registers,
                        (struct stack_copy){sample->stack, sample->stack_limit});
        bpf_rows_learn(&stacks->rows, &finder, walk);
    } else {
        size_t length = length_of(sample->user_chain);
        bool at_limit = sample->user_chain_is_deferred
                            ? length >= DEFERRED_CHAIN_LIMIT
                            : length + length_of(sample->kernel_chain) >= stacks->chain_limit;
        walk_call_chain(walk, &finder.resolver, sample->user_chain, at_limit);
    }
    walk->end = sample->has_no_stack ? WALK_NOT_RECORDED : walk->end;
    return is_copied && stack_status_of(walk->end) == STACK_BROKEN && finder.met_unannounced_code &&
           jit_feed_may_give_unwind_data(&process->feed);
}

static bool put_aside(waiting_samples *list, struct process *process, struct profile_sample row,
                      const struct event_sample *sample)
{
    struct span chain = sample->kernel_chain, stack = sample->stack;
    struct buffer bytes = {0};
    if (vec_reserve(&bytes, chain.size + stack.size + 1)) {
        buffer_append(&bytes, chain.data, chain.size);
        buffer_append(&bytes, stack.data, stack.size);
        struct waiting_sample waiting = {process, row, *sample, bytes.items};
        waiting.sample.kernel_chain.data = bytes.items;
        waiting.sample.stack.data = bytes.items + chain.size;
        if (vec_push(list, waiting))
            return true;
    }
    buffer_deinit(&bytes);
    return false;
}

static void add_walked(struct stacks *stacks, struct process *process, struct profile_sample row,
                       const struct event_sample *sample, struct thread_stacks *thread)
{
    process->has_run = true;
    struct site_finder finder;
    site_finder_init(&finder, stacks->profile, process, row.time);
    last_stack_compare(&thread->last, process, sample->bpf_frames, row.time);
    struct span words = sample->bpf_frames;
    site_table_prefetch(&process->sites,
                        (struct span){words.data, words.size - thread->last.shared_bytes});
    bpf_rows_check_walk(&stacks->rows, &finder, sample, &thread->last, &stacks->walk);
    commit(stacks, process, row, sample, thread);
    last_stack_keep(&thread->last, sample->bpf_frames, stacks->walk.end == WALK_COMPLETE);
}

void stacks_resolve(struct stacks *stacks, struct process *process,
                    const struct event_sample *sample, struct profile_sample *row)
{
    if (sample->bpf_outcome) {
        struct site_finder finder;
        site_finder_init(&finder, stacks->profile, process, row->time);
        bpf_rows_check_walk(&stacks->rows, &finder, sample, &(struct last_stack){0}, &stacks->walk);
    } else {
        walk(stacks, process, row->time, sample);
    }
    *row = complete(stacks, process, *row, sample, NULL);
}

void stacks_add(struct stacks *stacks, struct process *process, struct profile_sample row,
                const struct event_sample *sample, struct thread_stacks *thread)
{
    process->feed.sample_count++;
    stacks->copy_count += sample->stack_limit > 0;
    if (sample->bpf_outcome) {
        add_walked(stacks, process, row, sample, thread);
        return;
    }
    last_stack_keep(&thread->last, span_of(""), false);
    if (sample->user_chain_is_deferred) {
        put_aside(&thread->awaiting_chain, process, row, sample);
    } else if (walk(stacks, process, row.time, sample) &&
               stacks->awaiting_rules_size < MOST_WAITING_BYTES &&
               put_aside(&stacks->awaiting_rules, process, row, sample)) {
        stacks->awaiting_rules_size += sample->stack.size;
    } else {
        commit(stacks, process, row, sample, thread);
    }
}

static void commit_without_chain(struct stacks *stacks, struct waiting_sample *waiting,
                                 enum walk_end end)
{
    walk(stacks, waiting->process, waiting->row.time, &waiting->sample);
    if (waiting->sample.in_kernel)
        stacks->walk.end = end;
    commit(stacks, waiting->process, waiting->row, &waiting->sample, NULL);
}

void stacks_add_deferred_chain(struct stacks *stacks, const struct event_sample *chain,
                               waiting_samples *awaiting_chain)
{
    // One chain serves every sample since the thread last entered the kernel.
    vec_each (waiting, awaiting_chain) {
        if (waiting->sample.cookie == chain->cookie) {
            waiting->sample.user_chain = chain->user_chain;
            walk(stacks, waiting->process, waiting->row.time, &waiting->sample);
            commit(stacks, waiting->process, waiting->row, &waiting->sample, NULL);
        } else {
            commit_without_chain(stacks, waiting, WALK_CHAIN_MISSING);
        }
        free(waiting->bytes);
    }
    awaiting_chain->count = 0;
}

void stacks_end_thread(struct stacks *stacks, struct thread_stacks *thread, enum walk_end end)
{
    vec_each (waiting, &thread->awaiting_chain) {
        commit_without_chain(stacks, waiting, end);
        free(waiting->bytes);
    }
    vec_deinit(&thread->awaiting_chain);
    last_stack_deinit(&thread->last);
}

void stacks_retry(struct stacks *stacks, uint64_t time)
{
    size_t kept = 0;
    vec_each (waiting, &stacks->awaiting_rules) {
        if (waiting->row.time > time && !waiting->process->has_ended) {
            stacks->awaiting_rules.items[kept++] = *waiting;
            continue;
        }
        walk(stacks, waiting->process, waiting->row.time, &waiting->sample);
        commit(stacks, waiting->process, waiting->row, &waiting->sample, NULL);
        stacks->awaiting_rules_size -= waiting->sample.stack.size;
        free(waiting->bytes);
    }
    stacks->awaiting_rules.count = kept;
}
