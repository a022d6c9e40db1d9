#include "pipeline/waits.h"

#include "base/clock.h"
#include "target/procfs.h"

enum { PROBED_STACK_SIZE = 64 << 10 };

void wait_deinit(struct wait *wait)
{
    buffer_deinit(&wait->bytes);
}

void wait_hold_sample(struct wait *wait, const struct event_sample *sample, uint64_t time)
{
    wait_end(wait);
    wait->sample = *sample;
    struct span *spans[] = {&wait->sample.kernel_chain, &wait->sample.user_chain,
                            &wait->sample.stack, &wait->sample.bpf_frames, &wait->sample.vm_stack};
    size_t size = 1;
    for (size_t i = 0; i < ARRAY_LENGTH(spans); i++)
        size += spans[i]->size;
    wait->bytes.count = 0;
    vec_reserve(&wait->bytes, size);
    wait->has_sample = true;
    wait->sampled_at = time;
    for (size_t i = 0; i < ARRAY_LENGTH(spans); i++) {
        const char *copy = wait->bytes.items + wait->bytes.count;
        buffer_append(&wait->bytes, spans[i]->data, spans[i]->size);
        spans[i]->data = copy;
    }
}

void wait_begin(struct wait *wait, uint64_t time, bool is_preempted)
{
    // The last wait's end was lost, or was before a probe that took the thread for blocked.
    if (wait->counted_until)
        wait_end(wait);
    wait->counted_until = time;
    wait->is_preempted = is_preempted;
}

void wait_end(struct wait *wait)
{
    wait->counted_until = wait->probed_until = wait->stack = 0;
    wait->has_sample = wait->was_probed = false;
}

static uint32_t unseen_stack(struct profile *profile, bool is_preempted)
{
    uint32_t code =
        profile_unknown_code(profile, is_preempted ? FUNCTION_RUNNABLE : FUNCTION_BLOCKED, "");
    uint32_t frame = (uint32_t)map_get(&profile->placeholder_frames, code);
    if (!frame) {
        frame = profile_add_frame(profile, code, 0, false);
        map_set(&profile->placeholder_frames, code, frame);
    }
    return profile_stack(profile, 0, frame);
}

static void resolve(struct wait *wait, const struct waiting_thread *waiter)
{
    struct profile_sample row = {.time = wait->sampled_at};
    stacks_resolve(waiter->stacks, waiter->process, &wait->sample, &row);
    wait->stack = row.stack;
    wait->end = wait->probed_until && row.end != WALK_COMPLETE ? WALK_WAIT_UNSEEN : row.end;
}

void wait_count(struct wait *wait, const struct waiting_thread *waiter, uint64_t time)
{
    if (!wait->counted_until || time <= wait->counted_until)
        return;
    uint64_t period = waiter->period, first = wait->counted_until + (period - wait->carried);
    wait->carried += time - wait->counted_until;
    wait->counted_until = time;
    uint64_t count = MIN(wait->carried / period, UINT32_MAX);
    wait->carried %= period;
    if (!count)
        return;
    if (wait->has_sample && !wait->stack && time >= wait->probed_until)
        resolve(wait, waiter);
    stacks_push(waiter->stacks, (struct profile_sample){
                                    .time = first,
                                    .weight = count * period,
                                    .thread = waiter->row,
                                    .stack = wait->stack ? wait->stack
                                                         : unseen_stack(waiter->stacks->profile,
                                                                        wait->is_preempted),
                                    .event = 1,
                                    .repeats = (uint32_t)(count - 1),
                                    .end = wait->stack ? wait->end : WALK_WAIT_UNSEEN,
                                    .state = SAMPLE_OFF_CPU,
                                });
}

static void probe(struct wait *wait, const struct waiting_thread *waiter)
{
    AUTO_BUFFER stack = {0}, vm_stack = {0};
    struct event_sample sample = {.stack_limit = PROBED_STACK_SIZE};
    uint64_t since = wait->counted_until;
    if (target_read_blocked(&waiter->process->target, (pid_t)waiter->tid, &sample.registers,
                            PROBED_STACK_SIZE, &stack)) {
        late_stack_read(&waiter->stacks->late_reader, waiter->process, waiter->tid,
                        &sample.registers, &vm_stack);
        sample.stack = buffer_span(&stack);
        sample.vm_stack = buffer_span(&vm_stack);
        wait_hold_sample(wait, &sample, clock_now());
        wait->probed_until = wait->sampled_at;
        wait->counted_until = since;
    }
    wait->was_probed = true;
}

// A VM's frames must be read while they are there, and its process may end with the wait.
static void resolve_early(struct wait *wait, const struct waiting_thread *waiter)
{
    AUTO_BUFFER vm_stack = {0};
    struct event_sample *sample = &wait->sample;
    struct span held = sample->vm_stack;
    if (!held.size && registers_has(&sample->registers, REGISTER_SP)) {
        late_stack_read(&waiter->stacks->late_reader, waiter->process, waiter->tid,
                        &sample->registers, &vm_stack);
        sample->vm_stack = buffer_span(&vm_stack);
    }
    resolve(wait, waiter);
    sample->vm_stack = held;
}

void wait_probe(struct wait *wait, const struct waiting_thread *waiter, uint64_t horizon)
{
    if (!wait->counted_until || wait->counted_until + waiter->period / 2 > horizon + wait->carried)
        return;
    if (!wait->has_sample && !wait->was_probed && !wait->is_preempted)
        probe(wait, waiter);
    else if (wait->has_sample && !wait->stack && waiter->process->vms.count &&
             horizon >= wait->probed_until)
        resolve_early(wait, waiter);
}

void wait_adopt(struct wait *wait, const struct waiting_thread *waiter)
{
    probe(wait, waiter);
    if (wait->has_sample)
        wait->counted_until = wait->probed_until;
    else if (procfs_is_sleeping(target_directory(&waiter->process->target), (pid_t)waiter->tid))
        wait->counted_until = clock_now();
    else
        wait_end(wait);
}
