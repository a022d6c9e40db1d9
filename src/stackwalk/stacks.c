#include "stackwalk/stacks.h"

#include "base/clock.h"
#include "stackwalk/bpf_rows.h"
#include "stackwalk/compiled_frames.h"
#include "stackwalk/jit_details.h"
#include "stackwalk/merging.h"
#include "stackwalk/naming.h"
#include "stackwalk/short_copy.h"
#include "stackwalk/site_resolver.h"
#include "unwind/call_chain.h"

#define LATEST_READ (5 * MILLISECOND)
#define HINT_LIFETIME MILLISECOND

enum {
    DEFERRED_CHAIN_LIMIT = 510, // what fits in the page that the kernel keeps for it
    MOST_WAITING_BYTES = 32 << 20,
};

void stacks_deinit(struct stacks *stacks)
{
    vec_each (waiting, &stacks->awaiting_rules)
        free(waiting->bytes);
    vec_deinit(&stacks->awaiting_rules);
    map_each (slot, &stacks->sites) {
        process_sites_clear(slot->pointer);
        free(slot->pointer);
    }
    map_deinit(&stacks->sites);
    walk_deinit(&stacks->walk);
    free(stacks->late_reader);
    vec_deinit(&stacks->frames);
    vec_deinit(&stacks->samples_by_stack);
    kernel_frames_deinit(&stacks->kernel);
    bpf_store_deinit(&stacks->bpf);
}

void stacks_forget_sites(struct stacks *stacks)
{
    map_each (slot, &stacks->sites)
        process_sites_clear(slot->pointer);
}

void stacks_start_over(struct stacks *stacks)
{
    vec_deinit(&stacks->samples_by_stack);
    kernel_frames_start_over(&stacks->kernel);
    stacks->gap_frame = 0;
    stacks->copy_count = 0;
}

struct process_sites *stacks_sites_of(const struct stacks *stacks, const struct process *process)
{
    return map_get_pointer(&stacks->sites, (uintptr_t)process);
}

struct process_sites *stacks_need_sites(struct stacks *stacks, struct process *process)
{
    struct process_sites *sites = stacks_sites_of(stacks, process);
    if (!sites) {
        sites = memory_zeroed(1, sizeof *sites);
        sites->process = process;
        sites->keeps_all_code = stacks->keeps_all_code;
        map_set_pointer(&stacks->sites, (uintptr_t)process, sites);
    }
    return sites;
}

static struct site_finder finder_for(struct stacks *stacks, struct process *process, uint64_t time)
{
    struct site_finder finder;
    site_finder_init(&finder, stacks->profile, stacks_need_sites(stacks, process), time);
    return finder;
}

void stacks_update_bpf(struct stacks *stacks, const struct process *process)
{
    struct process_sites *sites = stacks_sites_of(stacks, process);
    if (sites)
        bpf_rows_catch_up(&stacks->bpf, sites);
}

void stacks_take_hint(struct stacks *stacks, struct process *process, const struct event *hint,
                      struct thread_stacks *thread)
{
    struct site_finder finder = finder_for(stacks, process, hint->time);
    merging_introduce_thread(finder.sites, hint->sample.vm_stack);
    bpf_rows_take_hint(&stacks->bpf, &finder, &hint->sample);
    thread->vm_stack.count = 0;
    buffer_append(&thread->vm_stack, hint->sample.vm_stack.data, hint->sample.vm_stack.size);
    thread->hinted_at = thread->vm_stack.count ? hint->time : 0;
}

void stacks_add_vm_stack(struct stacks *stacks, struct process *process, struct event *sample,
                         struct thread_stacks *thread)
{
    const struct registers *registers = &sample->sample.registers;
    if (sample->sample.bpf_outcome || !registers_has(registers, REGISTER_SP) ||
        !process_vm_stack(process, &(uint8_t){0}))
        return;
    if (!thread->hinted_at ||
        MAX(sample->time, thread->hinted_at) - MIN(sample->time, thread->hinted_at) >
            HINT_LIFETIME) {
        stacks->read_late_at = clock_now();
        thread->vm_stack.count = 0;
        if (stacks->read_late_at < sample->time + LATEST_READ || process->target.import)
            late_stack_read(&stacks->late_reader, process, sample->tid, registers,
                            &thread->vm_stack);
        // The recorder may have been held up meanwhile.
        if (!process->target.import && clock_now() > sample->time + 2 * LATEST_READ)
            thread->vm_stack.count = 0;
    }
    thread->hinted_at = 0;
    sample->sample.vm_stack = buffer_span(&thread->vm_stack);
    merging_introduce_thread(stacks_need_sites(stacks, process), sample->sample.vm_stack);
}

void stacks_rename(struct stacks *stacks, const struct process *process)
{
    struct process_sites *sites = stacks_sites_of(stacks, process);
    if (sites)
        naming_catch_up(stacks->profile, sites);
}

void stacks_split_unannounced(struct stacks *stacks, const struct process *process)
{
    struct process_sites *sites = stacks_sites_of(stacks, process);
    if (!sites)
        return;
    naming_split_unannounced(stacks->profile, sites);
    compiled_frames_add_machine_code(stacks->profile, sites);
}

void stacks_end_process(struct stacks *stacks, const struct process *process)
{
    struct process_sites *sites = stacks_sites_of(stacks, process);
    if (sites)
        bpf_store_remove_process(&stacks->bpf, &sites->in_bpf);
}

void stacks_forget_process(struct stacks *stacks, const struct process *process)
{
    AUTO_FREE struct process_sites *sites = stacks_sites_of(stacks, process);
    if (sites)
        process_sites_clear(sites);
    map_remove(&stacks->sites, (uintptr_t)process);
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

static uint32_t gap_frame(struct stacks *stacks)
{
    if (!stacks->gap_frame)
        stacks->gap_frame = profile_add_frame(
            stacks->profile, profile_unknown_code(stacks->profile, FUNCTION_GAP, ""), 0, true);
    return stacks->gap_frame;
}

// Puts the profile's frames for a walked one in `stacks->frames`, the outermost first.
static void name_frame(struct stacks *stacks, struct site_finder *finder,
                       const struct walked_frame *walked)
{
    const struct vm_frame *vm_frames =
        walked->vm_frame_count ? &stacks->walk.vm_frames.items[walked->first_vm_frame] : NULL;
    stacks->frames.count = 0;
    for (size_t i = walked->vm_frame_count; i-- > 0;) {
        if (vm_frames[i].tag)
            vm_frames_name(stacks->profile, finder->sites, &vm_frames[i], finder->time,
                           &stacks->frames);
        else
            vec_push(&stacks->frames, gap_frame(stacks));
    }
    struct site *site = walked->site ? site_of(walked->site) : NULL;
    if (walked->is_compiled)
        compiled_frames_substitute(finder, walked, stacks->walk.is_vm_stack_late, &stacks->frames);
    if (stacks->frames.count)
        return;
    if (site && site->is_checked_by_vm)
        site_finder_check_code(finder, site, vm_frames);
    vec_push(&stacks->frames, site
                                  ? naming_frame(stacks->profile, finder->sites, site, finder->time)
                                  : gap_frame(stacks));
}

// `last` may be NULL.
static uint32_t intern_walk(struct stacks *stacks, struct process *process, uint64_t time,
                            struct last_stack *last)
{
    const struct walk *walk = &stacks->walk;
    struct site_finder finder = finder_for(stacks, process, time);
    size_t depth = last ? last_stack_rewind(last, walk->shared_count) : 0;
    uint32_t stack = depth ? last->rows.items[depth - 1].stack : 0;
    for (size_t i = walk->frames.count; i-- > 0;) {
        const struct walked_frame *walked = &walk->frames.items[i];
        name_frame(stacks, &finder, walked);
        vec_each (frame, &stacks->frames)
            stack = last ? last_stack_intern(last, stacks->profile, depth++, *frame)
                         : profile_stack(stacks->profile, stack, *frame);
        if (last && walked->bytes_left)
            last_stack_add_frame(last, walked, depth);
    }
    return stack;
}

static bool has_coarse_line(const struct walk *walk)
{
    struct code_site *leaf = walk->frames.count ? walk->frames.items[0].site : NULL;
    const struct jit_function *function = leaf ? site_of(leaf)->vm_table_function : NULL;
    return function && function->has_coarse_lines;
}

// Completes the row with the user frames of the last walk. `thread` may be NULL.
static struct profile_sample complete(struct stacks *stacks, struct process *process,
                                      struct profile_sample row, const struct event_sample *sample,
                                      struct thread_stacks *thread)
{
    struct profile *profile = stacks->profile;
    size_t code_count = profile->codes.count;
    if (sample->vm_stack.size)
        merging_add_vm_stack(&stacks->walk, stacks_need_sites(stacks, process), profile,
                             sample->vm_stack);
    else if (sample->stack.size && stacks->vm_sampled_at)
        merging_miss_vm_stack(&stacks->walk, process);
    row.stack = intern_walk(stacks, process, row.time, thread ? &thread->last : NULL);
    process->coarse_sample_count += has_coarse_line(&stacks->walk);
    if (sample->vm_stack.size)
        stacks->vm_sampled_at = row.time;
    if (sample->vm_stack.size && profile->codes.count > code_count)
        stacks->vm_news_at = row.time;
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
    vec_push(&stacks->profile->samples, row);
    stacks->sample_count += sample_count_of(&row);
    // A long wait is no reason to keep machine code, so it counts once.
    vec_extend(&stacks->samples_by_stack, (size_t)row.stack + 1);
    stacks->samples_by_stack.items[row.stack]++;
}

static void commit(struct stacks *stacks, struct process *process, struct profile_sample row,
                   const struct event_sample *sample, struct thread_stacks *thread)
{
    row = complete(stacks, process, row, sample, thread);
    stacks_push(stacks, row);
    stacks->has_incomplete_stack |= stack_status_of(row.end) != STACK_COMPLETE;
    jit_details_count_sample(stacks->profile, stacks_need_sites(stacks, process), &row);
    if (thread && row.event == 1)
        thread->last_row = row;
}

// Until an exec is done, the thread's user registers are still those of the old program.
static bool has_user_stack(struct process *process, const struct event_sample *sample, uint64_t pc)
{
    process->has_run |= !sample->in_kernel;
    return !sample->in_kernel ||
           (pc && (process->has_run || mappings_find(&process->mappings, pc)));
}

enum walk_result {
    WALK_IS_FINAL,
    WALK_MAY_IMPROVE, // with unwind data that is still to be announced
};

// For a sample that the BPF walker did not walk.
static enum walk_result unwind_sample(struct stacks *stacks, struct process *process, uint64_t time,
                                      const struct event_sample *sample)
{
    struct site_finder finder = finder_for(stacks, process, time);
    struct walk *walk = &stacks->walk;
    const struct registers *registers = &sample->registers;
    uint64_t pc =
        registers->known ? registers->values[REGISTER_PC] : address_in(sample->user_chain, 0);
    bool is_copied = registers->known && (sample->stack_limit || !sample->user_chain.size);
    if (!has_user_stack(process, sample, pc)) {
        walk_clear(walk, WALK_KERNEL_ONLY);
    } else if (!pc || sample->is_32_bit) {
        pc = pc ? pc : sample->ip;
        walk_call_chain(walk, &finder.resolver, (struct span){(const char *)&pc, sizeof pc}, false,
                        NO_LINK);
        walk->end = sample->is_32_bit ? WALK_FOREIGN_ABI : WALK_CHAIN_MISSING;
    } else if (is_copied) {
        if (!registers_has(registers, REGISTER_FP))
            site_finder_seek_frames(&finder);
        walk_stack_copy(walk, &finder.resolver, registers,
                        (struct stack_copy){sample->stack, sample->stack_limit});
        if (walk->end == WALK_SHORT_COPY)
            short_copy_extend(&finder, sample, walk);
        bpf_rows_learn(&stacks->bpf, &finder, walk);
        if (walk->end == WALK_OTHER_STACK)
            walk_on_along_chain(walk, &finder.resolver, registers, sample->stack,
                                sample->user_chain);
    } else {
        size_t length = length_of(sample->user_chain);
        bool at_limit = sample->user_chain_is_deferred
                            ? length >= DEFERRED_CHAIN_LIMIT
                            : length + length_of(sample->kernel_chain) >= stacks->chain_limit;
        const struct arch *arch = target_arch(&process->target);
        struct sampled_link link = {sample->link, arch ? arch->link_register : NO_REGISTER};
        walk_call_chain(walk, &finder.resolver, sample->user_chain, at_limit, link);
    }
    walk->end = sample->has_no_stack ? WALK_NOT_RECORDED : walk->end;
    // The functions on a VM's own stack may not last until then.
    bool may_improve = is_copied && !sample->vm_stack.size &&
                       stack_status_of(walk->end) == STACK_BROKEN && finder.met_unannounced_code &&
                       jit_feed_may_give_unwind_data(&process->feed);
    return may_improve ? WALK_MAY_IMPROVE : WALK_IS_FINAL;
}

static void put_aside(waiting_samples *list, struct process *process, struct profile_sample row,
                      const struct event_sample *sample)
{
    struct waiting_sample waiting = {process, row, *sample, NULL};
    struct span *parts[] = {&waiting.sample.kernel_chain, &waiting.sample.user_chain,
                            &waiting.sample.stack, &waiting.sample.vm_stack};
    size_t size = 1;
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        size += parts[i]->size;
    struct buffer bytes = {0};
    vec_reserve(&bytes, size);
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        buffer_append(&bytes, parts[i]->data, parts[i]->size);
        parts[i]->data = bytes.items + bytes.count - parts[i]->size;
    }
    waiting.bytes = bytes.items;
    vec_push(list, waiting);
}

static void add_walked(struct stacks *stacks, struct process *process, struct profile_sample row,
                       const struct event_sample *sample, struct thread_stacks *thread)
{
    process->has_run = true;
    struct site_finder finder = finder_for(stacks, process, row.time);
    // The same native frames may have run any of a VM's own, so then none are shared.
    struct span frames = sample->vm_stack.size ? span_of("") : sample->bpf_frames;
    last_stack_compare(&thread->last, process, frames, row.time);
    site_table_prefetch(&finder.sites->table,
                        (struct span){frames.data, frames.size - thread->last.shared_bytes});
    bpf_rows_check_walk(&stacks->bpf, &finder, sample, &thread->last, &stacks->walk);
    commit(stacks, process, row, sample, thread);
    last_stack_keep(&thread->last, stacks->walk.end == WALK_COMPLETE ? frames : span_of(""));
}

void stacks_resolve(struct stacks *stacks, struct process *process,
                    const struct event_sample *sample, struct profile_sample *row)
{
    if (sample->bpf_outcome) {
        struct site_finder finder = finder_for(stacks, process, row->time);
        bpf_rows_check_walk(&stacks->bpf, &finder, sample, &(struct last_stack){0}, &stacks->walk);
    } else {
        unwind_sample(stacks, process, row->time, sample);
    }
    *row = complete(stacks, process, *row, sample, NULL);
}

void stacks_add(struct stacks *stacks, struct process *process, struct profile_sample row,
                const struct event_sample *sample, struct thread_stacks *thread)
{
    process->sample_count++;
    stacks->copy_count += sample->stack_limit > 0;
    if (sample->bpf_outcome) {
        add_walked(stacks, process, row, sample, thread);
        return;
    }
    last_stack_keep(&thread->last, span_of(""));
    if (sample->user_chain_is_deferred) {
        put_aside(&thread->awaiting_chain, process, row, sample);
    } else if (unwind_sample(stacks, process, row.time, sample) == WALK_MAY_IMPROVE &&
               stacks->awaiting_rules_size < MOST_WAITING_BYTES) {
        put_aside(&stacks->awaiting_rules, process, row, sample);
        stacks->awaiting_rules_size += sample->stack.size;
    } else {
        commit(stacks, process, row, sample, thread);
    }
}

static void commit_without_chain(struct stacks *stacks, struct waiting_sample *waiting,
                                 enum walk_end end)
{
    unwind_sample(stacks, waiting->process, waiting->row.time, &waiting->sample);
    if (waiting->sample.in_kernel)
        stacks->walk.end = end;
    commit(stacks, waiting->process, waiting->row, &waiting->sample, NULL);
}

void stacks_add_deferred_chain(struct stacks *stacks, const struct event_sample *chain,
                               struct thread_stacks *thread)
{
    waiting_samples *awaiting_chain = &thread->awaiting_chain;
    // One chain serves every sample since the thread last entered the kernel.
    vec_each (waiting, awaiting_chain) {
        if (waiting->sample.cookie == chain->cookie) {
            waiting->sample.user_chain = chain->user_chain;
            unwind_sample(stacks, waiting->process, waiting->row.time, &waiting->sample);
            commit(stacks, waiting->process, waiting->row, &waiting->sample, NULL);
            if (waiting->row.event == 1)
                thread->last_row = *vec_last(&stacks->profile->samples);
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
    buffer_deinit(&thread->vm_stack);
}

void stacks_retry(struct stacks *stacks, uint64_t time)
{
    size_t kept = 0;
    vec_each (waiting, &stacks->awaiting_rules) {
        if (waiting->row.time > time && !waiting->process->has_ended) {
            stacks->awaiting_rules.items[kept++] = *waiting;
            continue;
        }
        unwind_sample(stacks, waiting->process, waiting->row.time, &waiting->sample);
        commit(stacks, waiting->process, waiting->row, &waiting->sample, NULL);
        stacks->awaiting_rules_size -= waiting->sample.stack.size;
        free(waiting->bytes);
    }
    stacks->awaiting_rules.count = kept;
}
