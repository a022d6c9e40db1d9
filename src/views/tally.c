#include "views/tally.h"

#include "views/stack_tree.h"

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
    if (!position) {
        vec_push(counter->rows, (struct tally_row){.label = label});
        map_set(&counter->positions, label_key(label), position = counter->rows->count);
    }
    counter->rows->items[position - 1].label.is_inlined |= label.is_inlined;
    return (uint32_t)position;
}

static void count_tasks(struct counter *counter, const struct selection *selection,
                        enum label_kind grouping)
{
    vec_each (trace, &selection->traces) {
        uint32_t position = position_of(counter, label_of_task(selection, trace, grouping));
        amount_add(&counter->rows->items[position - 1].self, trace->amount);
        amount_add(&counter->rows->items[position - 1].total, trace->amount);
    }
}

struct tree_walk {
    struct counter *counter;
    struct frame_labels frames;
    struct stack_tree stacks;
    uint32_t *positions; // of each of `frames.labels`, once it has been met
    uint32_t *depths;    // by position: how often it is on the path
    VEC(uint32_t) path;  // positions
};

static void enter(struct tree_walk *walk, uint32_t stack)
{
    tally *rows = walk->counter->rows;
    struct label_range range = frame_labels_of(&walk->frames, stack);
    for (uint32_t i = range.end; i-- > range.start;) {
        uint32_t *position = &walk->positions[i];
        if (!*position)
            *position = position_of(walk->counter, walk->frames.labels.items[i]);
        vec_push(&walk->path, *position);
        if (!walk->depths[*position]++)
            amount_add(&rows->items[*position - 1].total, walk->stacks.branches[stack].total);
    }
    if (walk->path.count)
        amount_add(&rows->items[*vec_last(&walk->path) - 1].self,
                   stack_tree_self(&walk->stacks, stack));
}

static void leave(struct tree_walk *walk, uint32_t stack)
{
    struct label_range range = frame_labels_of(&walk->frames, stack);
    for (uint32_t i = range.start; i < range.end; i++)
        walk->depths[walk->path.items[--walk->path.count]]--;
}

static void walk_stacks(struct tree_walk *walk, const struct selection *selection)
{
    vec_each (trace, &selection->traces)
        stack_tree_add(&walk->stacks, trace);
    stack_tree_sum(&walk->stacks);
    const struct branch *branches = walk->stacks.branches;
    for (uint32_t next = branches[0].first_child; next;) {
        uint32_t stack = next;
        enter(walk, stack);
        for (next = branches[stack].first_child; !next && stack;
             stack = selection->profile->stacks.items[stack].caller) {
            leave(walk, stack);
            next = branches[stack].next_sibling;
        }
    }
}

static void count_frames(struct counter *counter, const struct selection *selection,
                         enum label_kind grouping)
{
    struct tree_walk walk = {.counter = counter};
    frame_labels_init(&walk.frames, selection, grouping);
    stack_tree_init(&walk.stacks, selection->profile);
    walk.positions = memory_zeroed(walk.frames.labels.count, sizeof *walk.positions);
    walk.depths = memory_zeroed(walk.frames.labels.count + 1, sizeof *walk.depths);
    walk_stacks(&walk, selection);
    vec_deinit(&walk.path);
    free(walk.depths);
    free(walk.positions);
    stack_tree_deinit(&walk.stacks);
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

void tally_build_with_code(tally *rows, const struct selection *selection)
{
    tally_build(rows, selection, LABEL_FUNCTION);
    size_t kept = 0;
    vec_each (row, rows) {
        if (!selection_is_placeholder(selection, row->label.id))
            rows->items[kept++] = *row;
    }
    rows->count = kept;
}
