#include "stackwalk/short_copy.h"

static struct span name_at(const struct profile *profile, const struct walk *walk, size_t index)
{
    const struct site *site = site_of(walk->frames.items[index].site);
    uint32_t code = site->has_symbol ? profile->frames.items[site->native_frame].code : 0;
    return profile_text(profile,
                        profile->functions.items[profile->codes.items[code].function].name);
}

// NULL unless the function is called only once.
static const char *only_caller_of(const struct process *process, struct span function)
{
    each_runtime (runtime, process->runtimes) {
        if (runtime->start_up.function && span_is(function, runtime->start_up.function))
            return runtime->start_up.caller;
    }
    return NULL;
}

void short_copy_extend(struct site_finder *finder, const struct event_sample *sample,
                       struct walk *walk)
{
    AUTO_BUFFER stack = {0};
    target_read_memory(&finder->process->target, sample->registers.values[REGISTER_SP],
                       sample->stack_limit, &stack);
    size_t count = walk->frames.count;
    const char *caller = only_caller_of(finder->process, name_at(finder->profile, walk, count - 1));
    if (!caller || stack.count <= sample->stack.size)
        return;
    memcpy(stack.items, sample->stack.data, sample->stack.size);
    walk_stack_copy(walk, &finder->resolver, &sample->registers,
                    (struct stack_copy){buffer_span(&stack), sample->stack_limit});
    // If the function has returned since, other frames have taken its callers' place.
    if (walk->end != WALK_COMPLETE || walk->frames.count <= count ||
        !span_starts_with(name_at(finder->profile, walk, count), caller))
        walk_stack_copy(walk, &finder->resolver, &sample->registers,
                        (struct stack_copy){sample->stack, sample->stack_limit});
}
