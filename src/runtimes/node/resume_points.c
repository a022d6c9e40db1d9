#include "runtimes/node/resume_points.h"

#include "base/interner.h"
#include "base/sort.h"
#include "runtimes/node/frames.h"

enum {
    // Indexes in the data. Each exit has a bytecode's offset, a translation and an address.
    DATA_TRANSLATIONS = 0,
    DATA_BYTECODES = 2,
    DATA_LITERALS = 3,
    DATA_FIRST_EXIT = 12,
    EXIT_WORDS = 3,
    MOST_EXITS = 1 << 14,
    MOST_OPERATIONS = 1 << 14, // in one translation

    // A translation is a list of operations. These two kinds are JavaScript frames, outermost
    // first.
    LAST_FRAME_OPERATION = 1,
    FIRST_BEGIN_OPERATION = 14, // there are two
    SAFEPOINTS_HEADER = 16,
};

// The last operation copies some from an earlier translation, as do the numbers beyond it.
static const uint8_t operand_counts[] = {6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
                                         3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                         1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1};

struct operation {
    uint8_t kind;
    uint32_t operands[3];
};

typedef VEC(struct operation) operation_list;

struct resume_point {
    uint64_t offset; // in the code, just after the instruction
    struct code_position_entry place;
    bool is_call;
};

struct builder {
    struct v8_heap *heap;
    struct v8_object bytecodes, literals;
    struct buffer exits, translations;
    operation_list operations, basis;
    size_t basis_offset;       // plus 1
    struct map tables;         // of positions, by their bytecode's index
    struct interner call_keys; // an id is a call's number
    inlined_functions calls;
    VEC(struct resume_point) points;
};

static void builder_deinit(struct builder *builder)
{
    buffer_deinit(&builder->exits);
    buffer_deinit(&builder->translations);
    vec_deinit(&builder->operations);
    vec_deinit(&builder->basis);
    map_each (slot, &builder->tables) {
        position_table_deinit(slot->pointer);
        free(slot->pointer);
    }
    map_deinit(&builder->tables);
    interner_deinit(&builder->call_keys);
    vec_deinit(&builder->calls);
    vec_deinit(&builder->points);
}

static bool is_begin(int kind)
{
    return kind == FIRST_BEGIN_OPERATION || kind == FIRST_BEGIN_OPERATION + 1;
}

static bool expand(const struct builder *builder, size_t offset, const operation_list *basis,
                   operation_list *list)
{
    size_t kind_count = ARRAY_LENGTH(operand_counts);
    struct cursor rest = cursor_over(buffer_span(&builder->translations));
    cursor_seek(&rest, offset);
    for (list->count = 0; cursor_left(&rest) && is_begin(cursor_peek(&rest)) == !list->count;) {
        struct operation operation = {.kind = cursor_u8(&rest)};
        for (size_t i = 0; operation.kind < kind_count && i < operand_counts[operation.kind]; i++) {
            uint32_t operand = (uint32_t)cursor_uleb(&rest);
            if (i < ARRAY_LENGTH(operation.operands))
                operation.operands[i] = operand;
        }
        size_t copied =
            operation.kind < kind_count ? operation.operands[0] : operation.kind - kind_count;
        if (operation.kind + 1U < kind_count && list->count < MOST_OPERATIONS)
            vec_push(list, operation);
        else if (operation.kind + 1U < kind_count || !basis || list->count + copied > basis->count)
            return false;
        for (; operation.kind + 1U >= kind_count && copied; copied--)
            vec_push(list, basis->items[list->count]);
    }
    return list->count && !rest.failed;
}

// Its first operand says how far back the translation is that it copies from.
static bool read_translation(struct builder *builder, size_t offset)
{
    struct cursor start = cursor_over(buffer_span(&builder->translations));
    cursor_seek(&start, offset + 1);
    size_t basis = offset - cursor_uleb(&start);
    if (basis != offset && builder->basis_offset != basis + 1)
        builder->basis_offset = expand(builder, basis, NULL, &builder->basis) ? basis + 1 : 0;
    return expand(builder, offset, builder->basis_offset == basis + 1 ? &builder->basis : NULL,
                  &builder->operations);
}

static uint32_t position_in(struct builder *builder, uint32_t bytecode_index, uint32_t offset)
{
    struct v8_heap *heap = builder->heap;
    position_table *table = map_get_pointer(&builder->tables, bytecode_index);
    if (!table) {
        map_set_pointer(&builder->tables, bytecode_index, table = memory_zeroed(1, sizeof *table));
        struct v8_object bytecode;
        AUTO_BUFFER bytes = {0};
        heap_read_object(heap, heap_read_element(heap, &builder->bytecodes, bytecode_index),
                         &bytecode);
        heap_read_byte_array(heap, object_word(&bytecode, heap->version->bytecode.positions),
                             &bytes);
        positions_decode(heap->version, buffer_span(&bytes), object_length(&bytecode), table);
    }
    size_t count = vec_count_up_to(table, offset, offset);
    return count ? table->items[count - 1].position : NO_POSITION;
}

static uint32_t enter_call(struct builder *builder, struct code_position_entry site,
                           uint32_t literal)
{
    const uint32_t key[] = {site.call, site.position, literal};
    uint32_t call = interner_add(&builder->call_keys, (struct span){(const char *)key, sizeof key});
    if (call > builder->calls.count)
        vec_push(&builder->calls,
                 (struct inlined_function){
                     site, heap_read_element(builder->heap, &builder->literals, literal)});
    return call;
}

static uint32_t exit_field(const struct builder *builder, size_t exit, size_t field)
{
    struct cursor words = cursor_over(buffer_span(&builder->exits));
    cursor_seek(&words, (exit * EXIT_WORDS + field) * sizeof(uint64_t));
    return (uint32_t)small_integer(cursor_u64(&words));
}

// A frame's operands are a bytecode's offset, and the indexes of its function and its bytecode.
// The lowest bit of each is a sign.
static bool add_point(struct builder *builder, uint64_t offset, size_t exit, bool is_call)
{
    if (!read_translation(builder, exit_field(builder, exit, 1)))
        return false;
    struct code_position_entry place = {0};
    uint32_t frame_count = 0;
    vec_each (operation, &builder->operations) {
        if (operation->kind > LAST_FRAME_OPERATION)
            continue;
        const uint32_t *operands = operation->operands;
        place.call = frame_count++ ? enter_call(builder, place, operands[1] / 2) : 0;
        place.position =
            position_in(builder, operands[2] / 2, operands[0] % 2 ? 0 : operands[0] / 2);
    }
    vec_push(&builder->points, (struct resume_point){offset, place, is_call});
    return frame_count && frame_count <= builder->operations.items->operands[2] / 2;
}

static uint32_t take_number(struct cursor *cursor, uint32_t size)
{
    uint32_t number = 0;
    for (uint32_t i = 0; i < size; i++)
        number |= (uint32_t)cursor_u8(cursor) << (8 * i % 32);
    return number;
}

// The table of safepoints follows the instructions. An entry has a call's return address, its exit
// plus 1, and more that is of no use here.
static bool add_calls(struct builder *builder, uint64_t address)
{
    AUTO_BUFFER bytes = {0};
    heap_read_bytes(builder->heap, address, SAFEPOINTS_HEADER, &bytes);
    struct cursor header = cursor_over(buffer_span(&bytes));
    cursor_u32(&header);
    uint32_t count = cursor_u32(&header), sizes = cursor_u32(&header);
    uint32_t offset_size = sizes >> 4 & 7, exit_size = sizes >> 7 & 7;
    size_t entry_size = 2 * offset_size + exit_size + 1 + (sizes >> 1 & 7);
    if (!(sizes & 1))
        return true;
    if (count > MOST_EXITS ||
        !heap_read_bytes(builder->heap, address + SAFEPOINTS_HEADER, count * entry_size, &bytes))
        return false;
    for (struct cursor entries = cursor_over(buffer_span(&bytes)); cursor_left(&entries);) {
        struct cursor entry = cursor_split(&entries, entry_size);
        uint32_t offset = take_number(&entry, offset_size), exit = take_number(&entry, exit_size);
        if (exit && !add_point(builder, offset, exit - 1, true))
            return false;
    }
    return true;
}

// A check is a branch to an exit.
static bool add_checks(struct builder *builder, struct span code, size_t exit_count)
{
    CLEANUP(map_deinit) struct map exits = {0};
    for (size_t exit = 0; exit < exit_count; exit++)
        map_set(&exits, exit_field(builder, exit, 2), exit + 1);
    uint64_t target;
    for (size_t offset = 0; frames_find_far_branch(code, &offset, &target);) {
        uint64_t exit = map_get(&exits, target);
        if (exit && !add_point(builder, offset, exit - 1, false))
            return false;
    }
    return true;
}

// A call has a higher number than the one that it is in.
static struct code_position_entry common_part(const inlined_functions *calls,
                                              struct code_position_entry a,
                                              struct code_position_entry b)
{
    while (a.call != b.call) {
        struct code_position_entry *inner = a.call > b.call ? &a : &b;
        *inner = calls->items[inner->call - 1].site;
    }
    a.position = a.position == b.position ? a.position : NO_POSITION;
    return a;
}

static bool find_points(struct builder *builder, uint64_t data, uint64_t start, uint32_t size)
{
    struct v8_heap *heap = builder->heap;
    struct v8_object array;
    AUTO_BUFFER code = {0};
    heap_read_object(heap, data, &array);
    size_t exit_count = (object_length(&array) - (size_t)DATA_FIRST_EXIT) / EXIT_WORDS;
    heap_read_object(heap, heap_read_element(heap, &array, DATA_BYTECODES), &builder->bytecodes);
    heap_read_object(heap, heap_read_element(heap, &array, DATA_LITERALS), &builder->literals);
    if (exit_count > MOST_EXITS ||
        !heap_read_bytes(heap, data - 1 + ARRAY_HEADER + DATA_FIRST_EXIT * sizeof data,
                         exit_count * EXIT_WORDS * sizeof data, &builder->exits) ||
        !heap_read_byte_array(heap, heap_read_element(heap, &array, DATA_TRANSLATIONS),
                              &builder->translations) ||
        !heap_read_bytes(heap, start, size, &code) || !add_calls(builder, start + size) ||
        !add_checks(builder, buffer_span(&code), exit_count))
        return false;
    vec_sort_by(&builder->points, offset);
    return true;
}

void resume_points_make_table(struct v8_heap *heap, uint64_t data, uint64_t start, uint32_t size,
                              position_table *table, inlined_functions *calls)
{
    CLEANUP(builder_deinit) struct builder builder = {.heap = heap};
    if (!find_points(&builder, data, start, size))
        return;
    vec_each (call, &builder.calls)
        vec_push(calls, *call);
    struct code_position_entry outside = {.position = NO_POSITION};
    vec_push(table, outside);
    vec_each (point, &builder.points) {
        struct code_position_entry at = point->place;
        struct code_position_entry after =
            point == vec_last(&builder.points) ? outside : common_part(calls, at, point[1].place);
        after.offset = (uint32_t)MAX(point->offset, 1);
        at.offset = after.offset - 1;
        vec_push(table, at);
        vec_push(table, after);
    }
}

// Whether two lists of calls agree on the functions around a place.
static bool has_same_callers(const inlined_functions *calls, uint32_t call,
                             const inlined_functions *resumed_calls, uint32_t resumed)
{
    for (; call && resumed; resumed = resumed_calls->items[resumed - 1].site.call) {
        if (call > calls->count ||
            calls->items[call - 1].shared != resumed_calls->items[resumed - 1].shared)
            return false;
        call = calls->items[call - 1].site.call;
    }
    return call == resumed;
}

static void copy_sites(inlined_functions *calls, uint32_t call,
                       const inlined_functions *resumed_calls, uint32_t resumed)
{
    while (resumed) {
        struct code_position_entry *site = &calls->items[call - 1].site;
        const struct code_position_entry *true_site = &resumed_calls->items[resumed - 1].site;
        site->position = true_site->position == NO_POSITION ? site->position : true_site->position;
        call = site->call;
        resumed = true_site->call;
    }
}

void resume_points_correct_calls(struct v8_heap *heap, uint64_t data, uint64_t start, uint32_t size,
                                 position_table *table, inlined_functions *calls)
{
    CLEANUP(builder_deinit) struct builder builder = {.heap = heap};
    if (!find_points(&builder, data, start, size))
        return;
    position_table corrected = {0};
    size_t copied = 0;
    vec_each (point, &builder.points) {
        for (; copied < table->count && table->items[copied].offset < point->offset; copied++)
            vec_push(&corrected, table->items[copied]);
        struct code_position_entry given = copied ? table->items[copied - 1] : point->place;
        if (!copied || !has_same_callers(calls, given.call, &builder.calls, point->place.call))
            continue;
        copy_sites(calls, given.call, &builder.calls, point->place.call);
        if (point->is_call && point->place.position != NO_POSITION) {
            uint32_t end = (uint32_t)point->offset;
            vec_push(&corrected,
                     (struct code_position_entry){end - 1, point->place.position, given.call});
            vec_push(&corrected, (struct code_position_entry){end, given.position, given.call});
        }
    }
    for (; copied < table->count; copied++)
        vec_push(&corrected, table->items[copied]);
    vec_deinit(table);
    *table = corrected;
}
