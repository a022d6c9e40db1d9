#include "views/reach.h"

struct stack_reach {
    runtime_set runtime; // the innermost that the stack passes through
    bool is_reached;     // a language frame has come since the stack entered it
};

// Of several that one binary holds, the first.
static runtime_set owner_of(const struct language *language, uint32_t module)
{
    return language->owners[module] & -language->owners[module];
}

const struct runtime *reach_owner(const struct language *language, uint32_t module)
{
    runtime_set owner = owner_of(language, module);
    return owner ? runtime_table[runtime_set_first(owner)] : NULL;
}

static struct stack_reach *follow_stacks(const struct language *language)
{
    const struct profile *profile = language->profile;
    struct stack_reach *stacks = memory_zeroed(profile->stacks.count, sizeof *stacks);
    for (uint32_t row = 1; row < profile->stacks.count; row++) {
        struct stack_reach stack = stacks[profile->stacks.items[row].caller];
        uint32_t function = profile_code_of(profile, row)->function;
        runtime_set owner = owner_of(language, profile->functions.items[function].module);
        if (owner && stack.runtime && owner != stack.runtime)
            stack.is_reached = false;
        stack.runtime = owner ? owner : stack.runtime;
        stack.is_reached |= language->stacks[row].innermost == row;
        stacks[row] = stack;
    }
    return stacks;
}

// Gives each process a runtime that it ran, whether or not the filters keep the proof.
static runtime_set *follow_processes(const struct profile *profile,
                                     const struct stack_reach *stacks)
{
    runtime_set *processes = memory_zeroed(profile->processes.count, sizeof *processes);
    profile_each (sample, &profile->samples) {
        if (stacks[sample->stack].runtime)
            processes[profile->threads.items[sample->thread].process] =
                stacks[sample->stack].runtime;
    }
    return processes;
}

// A stack that is incomplete, or is one of the runtime's own, need not pass through its binary.
static bool may_be_runtimes(const struct language *language, const struct trace *trace)
{
    const struct language_stack *stack = &language->stacks[trace->stack];
    return stack->innermost || stack->has_runtime || stack_status_of(trace->end) != STACK_COMPLETE;
}

static int busiest_first(const void *left, const void *right)
{
    const struct reach *a = left, *b = right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples)
                                    : strcmp(a->runtime->name, b->runtime->name);
}

void reach_measure(reach_list *reaches, const struct selection *selection)
{
    const struct language *language = selection->language;
    const struct profile *profile = selection->profile;
    if (!language->runtimes)
        return;
    AUTO_FREE struct stack_reach *stacks = follow_stacks(language);
    AUTO_FREE runtime_set *processes = follow_processes(profile, stacks);
    struct reach all[MOST_RUNTIMES] = {0};
    vec_each (trace, &selection->traces) {
        runtime_set runtime = stacks[trace->stack].runtime;
        if (!runtime && may_be_runtimes(language, trace))
            runtime = processes[profile->threads.items[trace->thread].process];
        // A runtime's idle helper threads would outweigh the program many times over.
        bool is_idle =
            trace->activity == ACTIVITY_WAITING && !language->stacks[trace->stack].has_program;
        if (!runtime || is_idle)
            continue;
        struct reach *reach = &all[runtime_set_first(runtime)];
        reach->runtime = runtime_table[runtime_set_first(runtime)];
        reach->samples += trace->amount.samples;
        if (stacks[trace->stack].is_reached)
            reach->reached += trace->amount.samples;
        else if (language->stacks[trace->stack].has_program &&
                 trace->activity != ACTIVITY_COMPILER && trace->activity != ACTIVITY_COLLECTION)
            reach->unseen += trace->amount.samples;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(all); i++) {
        if (all[i].samples)
            vec_push(reaches, all[i]);
    }
    vec_sort(reaches, busiest_first);
}
