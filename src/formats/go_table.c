#include "formats/go_table.h"

#include "arch/host.h"
#include "formats/dwarf_codes.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    WORD = sizeof(uint64_t),
    LARGEST_HEADER = 128, // with its padding
    MOST_ROWS = 1 << 16,  // in one of a function's lists of values
    DEEPEST_INLINING = 128,

    // Words of a module.
    MODULE_FUNCTIONS = 13,
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA = 38,
    MODULE_COVERAGE_WORDS = 2, // Go 1.20 put these before the last

    // Places in a function's two lists of offsets.
    CALLS_IN_VALUES = 2,
    CALLS_IN_DATA = 3,

    IS_TOP_FRAME = 1,
    WRITES_STACK_POINTER = 2,
};

static struct cursor cursor_at(struct span bytes, uint64_t offset)
{
    struct cursor cursor = cursor_over(bytes);
    cursor_seek(&cursor, offset);
    return cursor;
}

static uint64_t word_at(struct cursor cursor, size_t index)
{
    cursor_skip(&cursor, index * WORD);
    return cursor_u64(&cursor);
}

// A module begins with the addresses of the table and of its names, which follow the header.
bool go_module_seek(struct cursor *data, uint64_t *table)
{
    for (; cursor_left(data); cursor_skip(data, WORD)) {
        *table = word_at(*data, 0);
        if (*table &&
            word_at(*data, 1) - *table - GO_HEADER_SIZE <= LARGEST_HEADER - GO_HEADER_SIZE)
            return true;
    }
    return false;
}

static bool take_magic(struct cursor *header, bool *has_first_lines)
{
    uint32_t magic = cursor_u32(header);
    *has_first_lines = magic == MAGIC_1_20;
    // Padding, the size of the shortest instruction, and that of a pointer.
    return (magic == MAGIC_1_18 || magic == MAGIC_1_20) &&
           span_same(cursor_bytes(header, 4), (struct span){"\0\0\1\10", 4});
}

bool go_module_parse(struct cursor data, struct span header, struct go_module *module)
{
    struct cursor fields = cursor_over(header);
    bool is_newer;
    uint64_t table = word_at(data, 0);
    if (!take_magic(&fields, &is_newer) || word_at(data, 1) != table + word_at(fields, 3))
        return false;
    *module = (struct go_module){
        .table = table,
        .table_size = word_at(data, MODULE_FUNCTIONS) + word_at(data, MODULE_FUNCTIONS + 1) - table,
        .text = word_at(data, MODULE_TEXT),
        .function_data =
            word_at(data, MODULE_FUNCTION_DATA + (is_newer ? MODULE_COVERAGE_WORDS : 0)),
    };
    return true;
}

bool go_table_init(struct go_table *table, struct span bytes, uint64_t text)
{
    struct go_table read = {.text = text};
    struct cursor header = cursor_over(bytes);
    bool is_known = take_magic(&header, &read.has_first_lines);
    uint64_t count = cursor_u64(&header);
    cursor_skip(&header, 2 * WORD);
    struct span *parts[] = {&read.names, &read.units, &read.files, &read.values, &read.functions};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        struct cursor part = cursor_at(bytes, cursor_u64(&header));
        *parts[i] = cursor_rest(&part);
    }
    if (!is_known || header.failed || count >= MIN(read.functions.size / WORD, UINT32_MAX))
        return false;
    read.function_count = (uint32_t)count;
    *table = read;
    return true;
}

static struct span string_at(struct span strings, uint32_t offset)
{
    struct cursor text = cursor_at(strings, offset);
    return cursor_string(&text);
}

static uint32_t item_of(struct span list, size_t index, uint32_t fallback)
{
    struct cursor item = cursor_at(list, index * sizeof(uint32_t));
    uint32_t value = cursor_u32(&item);
    return item.failed ? fallback : value;
}

// The functions begin with an index: where each one's code starts, and where its record does.
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
    struct cursor entry = cursor_at(table->functions, (uint64_t)index * WORD);
    uint32_t start = cursor_u32(&entry);
    struct cursor record = cursor_at(table->functions, cursor_u32(&entry));
    uint32_t end = cursor_u32(&entry);
    *function = (struct go_function){.start = table->text + start, .size = end - start};
    bool is_its_own = cursor_u32(&record) == start;
    function->name = string_at(table->names, cursor_u32(&record));
    cursor_skip(&record, 2 * sizeof(uint32_t));
    function->depths = cursor_u32(&record);
    function->files = cursor_u32(&record);
    function->lines = cursor_u32(&record);
    uint32_t value_count = cursor_u32(&record);
    function->unit = cursor_u32(&record);
    function->first_line = table->has_first_lines ? cursor_u32(&record) : 0;
    cursor_u8(&record);
    function->flags = cursor_u8(&record);
    cursor_u8(&record);
    uint8_t data_count = cursor_u8(&record);
    function->calls =
        item_of(cursor_array(&record, value_count, sizeof(uint32_t)), CALLS_IN_VALUES, 0);
    function->call_list =
        item_of(cursor_array(&record, data_count, sizeof(uint32_t)), CALLS_IN_DATA, UINT32_MAX);
    return is_its_own && start < end && function->name.size && !entry.failed && !record.failed;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint32_t low = 0;
    for (uint32_t high = table->function_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (item_of(table->functions, 2 * (size_t)middle, 0) <= address - table->text)
            low = middle + 1;
        else
            high = middle;
    }
    return low && go_table_function(table, low - 1, function) &&
           address - function->start < function->size;
}

// One value for each run of a function's code.
struct value_list {
    struct cursor rest;
    uint64_t start, end;
    uint32_t value, count;
};

static struct value_list open_values(const struct go_table *table, uint32_t offset)
{
    return (struct value_list){cursor_at(offset ? table->values : span_of(""), offset),
                               .value = UINT32_MAX};
}

static bool next_value(struct value_list *list)
{
    uint32_t step = (uint32_t)cursor_uleb(&list->rest);
    if ((!step && list->count) || ++list->count > MOST_ROWS)
        return false;
    list->value += step & 1 ? ~(step >> 1) : step >> 1;
    list->start = list->end;
    list->end += (uint32_t)cursor_uleb(&list->rest);
    return !list->rest.failed;
}

// UINT32_MAX if there is none.
static uint32_t value_at(const struct go_table *table, uint32_t offset, uint64_t place)
{
    for (struct value_list list = open_values(table, offset); next_value(&list);) {
        if (place < list.end)
            return list.value;
    }
    return UINT32_MAX;
}

// Names the frame after an inlined call, and moves `*place` to an instruction of its caller's.
static bool take_call(const struct go_table *table, const struct go_function *function,
                      uint64_t *place, struct go_frame *frame)
{
    uint32_t index = value_at(table, function->calls, *place);
    if (index == UINT32_MAX)
        return false;
    size_t size = table->has_first_lines ? 16 : 20, name_offset = table->has_first_lines ? 4 : 12;
    struct cursor call =
        cursor_at(table->function_data, function->call_list + index * size + name_offset);
    frame->name = string_at(table->names, cursor_u32(&call));
    *place = cursor_u32(&call);
    frame->first_line = table->has_first_lines ? cursor_u32(&call) : 0;
    frame->name.size = call.failed ? 0 : frame->name.size;
    return true;
}

void go_table_find_frames(const struct go_table *table, uint64_t address, go_frames *frames)
{
    frames->count = 0;
    struct go_function function;
    if (!go_table_find(table, address, &function))
        return;
    uint64_t place = address - function.start;
    for (bool is_inlined = true; is_inlined;) {
        size_t file = (size_t)function.unit + value_at(table, function.files, place);
        struct go_frame frame = {
            .name = function.name,
            .file = string_at(table->files, item_of(table->units, file, UINT32_MAX)),
            .line = value_at(table, function.lines, place),
            .first_line = function.first_line,
        };
        is_inlined = take_call(table, &function, &place, &frame);
        if (!frame.name.size || !frame.file.size || frame.line > INT32_MAX ||
            frames->count == DEEPEST_INLINING) {
            frames->count = 0;
            return;
        }
        vec_insert(frames, 0, frame);
    }
}

// These give up the goroutine, or start a thread, so that nothing called the code below them.
static bool is_outermost(const struct go_function *function)
{
    static const char *const names[] = {"runtime.mcall", "runtime.morestack", "runtime.clone",
                                        "gogo"};
    bool is_named = false;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        is_named |= span_is(function->name, names[i]);
    return is_named || function->flags & IS_TOP_FRAME;
}

static bool has_frame(const struct go_table *table, const struct go_function *function)
{
    for (struct value_list list = open_values(table, function->depths); next_value(&list);) {
        if (list.value)
            return true;
    }
    return false;
}

// The return address is at the bottom of the frame. The caller's frame pointer lies just below
// that, but nothing needs it.
static void set_linked_rule(struct cfi_program *program, size_t offset, uint64_t depth)
{
    cfi_program_advance(program, offset);
    cfi_program_define_cfa(program, REGISTER_SP, depth);
    buffer_u8(program->bytes, (depth ? DW_CFA_offset : DW_CFA_restore) | REGISTER_RETURN);
    if (depth)
        buffer_uleb(program->bytes, depth / WORD);
}

// A function that switches stacks leaves the frame pointer on the old one. Before Go 1.21 most of
// them made no frame, so that their direct caller is skipped.
static void write_rules(const struct go_table *table, const struct go_function *function,
                        struct cfi_program *program)
{
    if (is_outermost(function)) {
        buffer_append(program->bytes, (uint8_t[]){DW_CFA_undefined, REGISTER_RETURN}, 2);
        return;
    }
    bool switches = function->flags & WRITES_STACK_POINTER;
    bool is_frameless = switches && !has_frame(table, function);
    for (struct value_list list = open_values(table, function->depths); next_value(&list);) {
        if (HAS_LINK_REGISTER) {
            set_linked_rule(program, list.start, (uint64_t)list.value);
        } else if (switches && (list.value || is_frameless)) {
            cfi_program_set(program, list.start, REGISTER_FP, 2 * WORD, true);
            buffer_u8(program->bytes, DW_CFA_JITSCOPE_other_stack);
        } else {
            cfi_program_set(program, list.start, REGISTER_SP, (uint64_t)list.value + WORD,
                            list.value);
        }
    }
}

void go_table_write_rules(const struct go_table *table, struct eh_frame_writer *writer)
{
    AUTO_BUFFER bytes = {0};
    // Functions may share their values, but no real table repeats them this often.
    size_t room = writer->output->count + 16 * table->values.size + table->functions.size;
    for (uint32_t i = 0; i < table->function_count && writer->output->count < room; i++) {
        struct go_function function;
        if (!go_table_function(table, i, &function) || !function.depths)
            continue;
        bytes.count = 0;
        write_rules(table, &function, &(struct cfi_program){.bytes = &bytes});
        eh_frame_writer_add(writer, &cfi_function_entry, function.start, function.size,
                            buffer_span(&bytes));
    }
}
