// The page's large tables. Each is written a column at a time, since like values compress well
// together: the number of values, and then each in ULEB128.
#include "exports/page.h"

struct number_column {
    struct buffer bytes;
    uint32_t count, last;
};

static void put(struct number_column *column, uint32_t value)
{
    buffer_uleb(&column->bytes, value);
    column->count++;
}

// The sign goes in the lowest bit.
static void put_signed(struct number_column *column, uint32_t value)
{
    put(column, value << 1 ^ -(value >> 31));
}

static void put_difference(struct number_column *column, uint32_t value)
{
    put_signed(column, value - column->last);
    column->last = value;
}

// This frees them too.
static void write_columns(FILE *stream, struct number_column *columns, size_t count)
{
    for (struct number_column *column = columns; column < columns + count; column++) {
        AUTO_BUFFER size = {0};
        buffer_uleb(&size, column->count);
        fwrite(size.items, 1, size.count, stream);
        fwrite(buffer_text(&column->bytes), 1, column->bytes.count, stream);
        buffer_deinit(&column->bytes);
    }
}

static uint32_t bits_of(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

// The one that ends the sample's language frames, from 1. Or 0.
static uint32_t placeholder_of(const struct page *page, const struct profile_sample *sample)
{
    if (!page->has_language)
        return PLACEHOLDER_NONE;
    uint32_t stack = language_stacks_find(page->language_selection->language_stacks, sample);
    uint32_t function = profile_code_of(page->profile, stack)->function;
    uint32_t recorded = page_count_recorded_functions(page);
    return function < recorded ? PLACEHOLDER_NONE : function - recorded + 1;
}

// A sample whose stack is new has the last of the nodes that it adds.
void page_write_samples(FILE *stream, struct page *page)
{
    enum {
        TICKS,
        TASK,
        NEW_NODES,
        OLD_NODE,
        PLACEHOLDER,
        ACTIVITY,
        ORIGIN,
        REPEATS,
        WEIGHT,
        COUNT
    };
    struct number_column columns[COUNT] = {0};
    struct profile_sample part;
    profile_each (sample, &page->profile->samples) {
        if (!selection_take(page->selection, sample, &part))
            continue;
        struct trace trace = selection_trace_of(page->selection, sample);
        size_t known = page->graph.nodes.count;
        uint32_t node = call_graph_add(&page->graph, part.stack, part.end);
        put_difference(&columns[TICKS],
                       (uint32_t)((part.time - MIN(part.time, page->start)) / page->tick));
        put(&columns[TASK], part.thread << 1 | (part.state == SAMPLE_OFF_CPU));
        put(&columns[NEW_NODES], (uint32_t)(page->graph.nodes.count - known));
        if (node < known)
            put(&columns[OLD_NODE], node);
        put(&columns[PLACEHOLDER], placeholder_of(page, sample));
        put(&columns[ACTIVITY], trace.activity);
        put(&columns[ORIGIN], trace.origin);
        put(&columns[REPEATS], part.repeats);
        put_difference(&columns[WEIGHT], bits_of((float)part.weight));
    }
    write_columns(stream, columns, COUNT);
}

// `node` is that of the stack's innermost inlined call, or 0.
static void mark_if_shown(const struct page *page, uint32_t stack, uint32_t node, bool *is_shown)
{
    const struct language *language = page->selection->language;
    const struct call_graph *graph = &page->graph;
    bool is_own_only = page->language_selection->frames == FRAMES_OWN;
    for (; node && stack && language->stacks[stack].innermost == stack;
         node = graph->nodes.items[node].caller) {
        const struct call_frame *frame = &graph->frames.items[graph->nodes.items[node].frame];
        is_shown[node] = !is_own_only || language->functions[frame->label.id].origin == ORIGIN_OWN;
        if (!frame->inline_depth)
            break;
    }
}

// By node: whether it is one of the language frames. The page makes their tree from this.
static bool *find_shown(const struct page *page)
{
    const struct call_graph *graph = &page->graph;
    bool *is_shown = memory_zeroed(graph->nodes.count, sizeof *is_shown);
    for (uint32_t stack = 1; stack < page->selection->profile->stacks.count; stack++)
        mark_if_shown(page, stack, graph->complete_nodes[stack], is_shown);
    map_each (slot, &graph->marked_nodes) {
        uint32_t stack = (uint32_t)slot->key;
        is_shown[slot->value] = !stack;
        mark_if_shown(page, stack, (uint32_t)slot->value, is_shown);
    }
    return is_shown;
}

// A frame calls few others. So a node says only which of those it is, in the order in which they
// first came, and the frame is spelled out just then. It is 0 if it is the next that is unused.
void page_write_nodes(FILE *stream, struct page *page)
{
    enum { CALLEE_COUNT, BRANCH, CHOICE, CALLEE, COUNT };
    struct number_column columns[COUNT] = {0};
    const struct call_graph *graph = &page->graph;
    AUTO_FREE bool *is_shown = find_shown(page);
    AUTO_FREE uint32_t *callee_counts = memory_zeroed(graph->frames.count, sizeof *callee_counts);
    CLEANUP(map_deinit) struct map choices = {0}; // from 1
    for (uint32_t id = 1, unused = 1; id < graph->nodes.count; id++) {
        struct call_node node = graph->nodes.items[id];
        uint32_t calling = graph->nodes.items[node.caller].frame;
        uint64_t key = map_pair_key(calling, node.frame << 1 | is_shown[id]);
        uint32_t choice = (uint32_t)map_get(&choices, key);
        if (!choice) {
            map_set(&choices, key, choice = ++callee_counts[calling]);
            put(&columns[CALLEE], (node.frame == unused ? 0 : node.frame) << 1 | is_shown[id]);
            unused += node.frame == unused;
        }
        bool follows_caller = node.caller == id - 1;
        put(&columns[CHOICE], (choice - 1) << 1 | !follows_caller);
        if (!follows_caller)
            put(&columns[BRANCH], node.caller);
    }
    for (size_t frame = 0; frame < graph->frames.count; frame++)
        put(&columns[CALLEE_COUNT], callee_counts[frame]);
    write_columns(stream, columns, COUNT);
}

// Its code or its location gives a frame's function, unless it is a mark.
void page_write_frames(FILE *stream, struct page *page)
{
    enum { MARK, CODE, OFFSET, SKID, LOCATION, FLAGS, COUNT };
    enum { IS_INNERMOST = 1, IS_INLINED = 2 };
    struct number_column columns[COUNT] = {0};
    vec_each (call, &page->graph.frames) {
        const struct profile_frame *frame = &page->profile->frames.items[call->frame];
        put(&columns[MARK],
            call->label.kind == LABEL_STATUS ? page_function_number(page, call->label) : 0);
        put_difference(&columns[CODE], frame->code);
        put_difference(&columns[OFFSET], (uint32_t)frame_blamed_offset(frame));
        put_signed(&columns[SKID], (uint32_t)(frame->offset - frame_blamed_offset(frame)));
        put_difference(&columns[LOCATION], call->location);
        put(&columns[FLAGS],
            (call->is_innermost ? IS_INNERMOST : 0) | (call->inline_depth ? IS_INLINED : 0));
    }
    write_columns(stream, columns, COUNT);
}

void page_write_locations(FILE *stream, struct page *page)
{
    enum { FUNCTION, SOURCE, LINE, CALLER, COUNT };
    struct number_column columns[COUNT] = {0};
    vec_each (location, &page->profile->locations) {
        put_difference(&columns[FUNCTION], location->function);
        put_difference(&columns[SOURCE], location->file);
        put_difference(&columns[LINE], location->line);
        put_difference(&columns[CALLER], location->caller);
    }
    write_columns(stream, columns, COUNT);
}
