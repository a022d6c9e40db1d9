#include "views/diff.h"

#include <math.h>

// Changes are numbered from 1.
static uint32_t number_change(struct diff *diff, const struct selection *selection,
                              struct label function)
{
    CLEANUP(label_text_deinit) struct label_text text = {0};
    label_describe(selection, function, &text);
    // A region is named by its address, which is another in each run.
    bool is_region = span_is(buffer_span(&text.place), MODULE_ANONYMOUS);
    uint32_t name =
        interner_add(&diff->names, is_region ? span_of("[unknown]") : buffer_span(&text.name));
    if (name > diff->changes.count)
        vec_push(&diff->changes, (struct change){.name = name});
    return name;
}

// Functions of one name count as one, so a stack that passes through two of them counts once.
static void add_side(struct diff *diff, int side)
{
    const struct selection *selection = diff->sides[side];
    const struct profile *profile = selection->profile;
    CLEANUP(frame_labels_deinit) struct frame_labels frames;
    frame_labels_init(&frames, selection, LABEL_FUNCTION);
    AUTO_FREE uint32_t *numbers = memory_zeroed(profile->functions.count, sizeof *numbers);
    AUTO_FREE const struct trace **last_traces =
        memory_zeroed(diff->changes.count + profile->functions.count + 1, sizeof(struct trace *));
    vec_each (trace, &selection->traces) {
        for (uint32_t stack = trace->stack; stack;
             stack = diff->options.by_total ? profile->stacks.items[stack].caller : 0) {
            struct label_range range = frame_labels_of(&frames, stack);
            range.end = diff->options.by_total ? range.end : MIN(range.end, range.start + 1);
            for (uint32_t i = range.start; i < range.end; i++) {
                uint32_t *number = &numbers[frames.labels.items[i].id];
                *number =
                    *number ? *number : number_change(diff, selection, frames.labels.items[i]);
                if (last_traces[*number] != trace)
                    amount_add(&diff->changes.items[*number - 1].amounts[side], trace->amount);
                last_traces[*number] = trace;
            }
        }
    }
}

// Shares are binomial. Time is a Poisson count of samples, each of its run's mean weight.
static void measure(const struct diff *diff, struct change *change)
{
    double counts[2], wholes[2], variance = 0;
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        struct amount total = diff->sides[side]->total;
        double whole =
            (double)MAX(diff->sides[diff->options.is_absolute ? DIFF_OLD : side]->total.weight, 1);
        counts[side] = (double)change->amounts[side].samples;
        wholes[side] = (double)MAX(total.samples, 1);
        change->sizes[side] = 100 * (double)change->amounts[side].weight / whole;
        double each = (double)total.weight / wholes[side] / whole;
        variance += MAX(counts[side], 1) * each * each;
    }
    if (!diff->options.is_absolute) {
        double pooled =
            (counts[DIFF_OLD] + counts[DIFF_NEW] + 1) / (wholes[DIFF_OLD] + wholes[DIFF_NEW] + 2);
        variance = pooled * (1 - pooled) * (1 / wholes[DIFF_OLD] + 1 / wholes[DIFF_NEW]);
    }
    change->difference = change->sizes[DIFF_NEW] - change->sizes[DIFF_OLD];
    change->noise = 100 * DIFF_SIGMAS * sqrt(variance);
}

bool change_is_significant(const struct change *change)
{
    return fabs(change->difference) > change->noise;
}

static int clearest_first(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    bool is_clear = change_is_significant(a);
    if (is_clear != change_is_significant(b))
        return is_clear ? -1 : 1;
    double size_a = fabs(a->difference) - (is_clear ? a->noise : 0);
    double size_b = fabs(b->difference) - (is_clear ? b->noise : 0);
    return size_a < size_b || size_a > size_b ? COMPARE(size_b, size_a) : COMPARE(a->name, b->name);
}

void diff_init(struct diff *diff, const struct selection *old, const struct selection *new,
               struct diff_options options)
{
    *diff = (struct diff){.sides = {old, new}, .options = options};
    add_side(diff, DIFF_OLD);
    add_side(diff, DIFF_NEW);
    vec_each (change, &diff->changes)
        measure(diff, change);
    vec_sort(&diff->changes, clearest_first);
    doubts_find(&diff->doubts, diff->sides, options.by_total);
}

void diff_deinit(struct diff *diff)
{
    interner_deinit(&diff->names);
    vec_deinit(&diff->changes);
    doubts_deinit(&diff->doubts);
}

const struct change *diff_worst(const struct diff *diff)
{
    const struct change *worst = NULL;
    vec_each (change, &diff->changes) {
        if (change->difference > change->noise &&
            (!worst || change->difference > worst->difference))
            worst = change;
    }
    return worst;
}
