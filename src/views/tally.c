#include "views/tally.h"

static int hottest_row_first(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    if (a->self.weight != b->self.weight)
        return COMPARE(b->self.weight, a->self.weight);
    if (a->total.weight != b->total.weight)
        return COMPARE(b->total.weight, a->total.weight);
    return COMPARE(label_key(a->label), label_key(b->label));
}

struct counter {
    tally *rows;
    struct map positions; // by label, from 1
};

static uint32_t position_of(struct counter *counter, struct label label)
{
    uint64_t position = map_get(&counter->positions, label_key(label));
    if (!position && vec_push(counter->rows, (struct tally_row){.label = label}))
        map_set(&counter->positions, label_key(label), position = counter->rows->count);
    if (position)
        counter->rows->items[position - 1].label.is_inlined |= label.is_inlined;
    return (uint32_t)position;
}

static void count_tasks(struct counter *counter, const struct selection *selection,
                        enum label_kind grouping)
{
    vec_each (trace, &selection->traces) {
        uint32_t position = position_of(counter, label_of_task(selection, trace, grouping));
        if (position) {
            amount_add(&counter->rows->items[position - 1].self, trace->amount);
            amount_add(&counter->rows->items[position - 1].total, trace->amount);
        }
    }
}

// A row of the profile's stacks, linked to those that were selected below it.
struct branch {
    struct amount total;
    uint32_t first_child, next_sibling;
};

static struct branch *make_branches(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    struct branch *branches = memory_zeroed(profile->stacks.count, sizeof *branches);
    if (!branches)
        return NULL;
    vec_each (trace, &selection->traces)
        amount_add(&branches[trace->stack].total, trace->amount);
    for (uint32_t row = (uint32_t)profile->stacks.count; row-- > 1;) {
        struct branch *caller = &branches[profile->stacks.items[row].caller];
        if (branches[row].total.samples) {
            amount_add(&caller->total, branches[row].total);
            branches[row].next_sibling = caller->first_child;
            caller->first_child = row;
        }
    }
    return branches;
}

// Stacks share their callers, so one walk over their tree is far less work than one for each.
struct tree_walk {
    struct counter *counter;
    struct frame_labels frames;
    struct branch *branches;
    uint32_t *positions; // of each of `frames.labels`, once it has been met
    uint32_t *depths;    // by position: how often it is on the path
    VEC(uint32_t) path;  // positions
};

static void enter(struct tree_walk *walk, uint32_t stack)
{
    struct tally_row *row;
    struct branch *branch = &walk->branches[stack];
    struct label_range range = frame_labels_of(&walk->frames, stack);
    for (uint32_t i = range.end; i-- > range.start;) {
        if (!walk->positions[i])
            walk->positions[i] = position_of(walk->counter, walk->frames.labels.items[i]);
        if (!walk->positions[i] || !vec_push(&walk->path, walk->positions[i]))
            return;
        row = &walk->counter->rows->items[walk->positions[i] - 1];
        if (!walk->depths[walk->positions[i]]++)
            amount_add(&row->total, branch->total);
    }
    if (!walk->path.count)
        return;
    row = &walk->counter->rows->items[*vec_last(&walk->path) - 1];
    amount_add(&row->self, branch->total);
    for (uint32_t child = branch->first_child; child; child = walk->branches[child].next_sibling) {
        row->self.samples -= walk->branches[child].total.samples;
        row->self.weight -= walk->branches[child].total.weight;
    }
}

static void leave(struct tree_walk *walk, uint32_t stack)
{
    struct label_range range = frame_labels_of(&walk->frames, stack);
    for (uint32_t i = range.start; i < range.end && walk->path.count; i++)
        walk->depths[walk->path.items[--walk->path.count]]--;
}

static void count_frames(struct counter *counter, const struct selection *selection,
                         enum label_kind grouping)
{
    struct tree_walk walk = {counter, .branches = make_branches(selection)};
    bool is_ready = frame_labels_init(&walk.frames, selection, grouping) && walk.branches;
    walk.positions = memory_zeroed(walk.frames.labels.count + 1, sizeof *walk.positions);
    walk.depths = memory_zeroed(walk.frames.labels.count + 1, sizeof *walk.depths);
    uint32_t next = is_ready && walk.positions && walk.depths ? walk.branches[0].first_child : 0;
    while (next) {
        uint32_t stack = next;
        enter(&walk, stack);
        for (next = walk.branches[stack].first_child; !next && stack;
             stack = selection->profile->stacks.items[stack].caller) {
            leave(&walk, stack);
            next = walk.branches[stack].next_sibling;
        }
    }
    vec_deinit(&walk.path);
    free(walk.depths);
    free(walk.positions);
    free(walk.branches);
    frame_labels_deinit(&walk.frames);
}

void tally_build(tally *rows, const struct selection *selection, enum label_kind grouping)
{
    struct counter counter = {.rows = rows};
    if (label_kind_is_task(grouping))
        count_tasks(&counter, selection, grouping);
    else
        count_frames(&counter, selection, grouping);
    map_deinit(&counter.positions);
    vec_sort(rows, hottest_row_first);
}
