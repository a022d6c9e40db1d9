#include "runtimes/python/layout.h"

#include "base/cursor.h"

enum { OLDEST = 9, FIRST_WITH_TABLE = 13, NEWEST = 14, TABLE_SIZE = 1024, WORD = 8 };

// In the order of enum python_field. From 3.13 on these are places in the binary's own table.
static const uint16_t versions[NEWEST - OLDEST + 1][PYTHON_FIELD_COUNT] = {
    {32, 0, 8, 8, 176, 24, 24, 32, 104, 0, 104, 112, 112, 120, 40, 48, 0, 8, 48},
    {32, 0, 8, 8, 176, 24, 24, 32, 96, 0, 104, 112, 112, 120, 40, 48, 0, 8, 48},
    {40, 0, 16, 8, 152, 56, 48, 32, 56, 68, 112, 120, 128, 136, 72, 184, 0, 8, 48},
    {40, 0, 72, 8, 136, 56, 8, 0, 56, 70, 112, 120, 128, 136, 68, 192, 0, 8, 40},
    {40, 64, 72, 168, 192, 184, 232, 240, 248, 264, 280, 288, 296, 304, 312, 344, 0, 360, 560},
    {40, 64, 72, 192, 216, 208, 256, 264, 272, 288, 320, 328, 336, 344, 352, 384, 392, 408, 640},
};

static uint32_t find_minor(const struct module *module)
{
    AUTO_BUFFER bytes = {0};
    uint64_t address = module_find_export(module, "Py_Version");
    if (address && elf_file_read(module->file, address, sizeof(uint32_t), &bytes)) {
        struct cursor version = cursor_over(buffer_span(&bytes));
        return cursor_u32(&version) >> 16 & UINT8_MAX;
    }
    // Each of these came with its version.
    if (module_find_export(module, "Py_NewRef"))
        return 10;
    return module_find_export(module, "PyFrame_GetBack") ? 9 : 8;
}

static bool look_up_offsets(struct python_layout *layout, const struct module *module,
                            uint64_t runtime)
{
    AUTO_BUFFER bytes = {0};
    elf_file_read(module->file, runtime, TABLE_SIZE, &bytes);
    struct cursor table = cursor_over(buffer_span(&bytes));
    bool is_valid = cursor_accept(&table, "xdebugpy");
    // The table may change until the first release candidate.
    is_valid &= (cursor_u64(&table) >> 4 & 0xf) >= 0xc;
    layout->is_free_threaded = cursor_u64(&table);
    for (size_t field = 0; field < PYTHON_FIELD_COUNT; field++) {
        if (!layout->at[field])
            continue;
        cursor_seek(&table, layout->at[field]);
        uint64_t offset = cursor_u64(&table);
        is_valid &= offset <= INT16_MAX;
        layout->at[field] = (uint16_t)offset;
    }
    return is_valid && !table.failed;
}

static void describe_stack(struct python_layout *layout)
{
    const uint16_t *at = layout->at;
    uint16_t identity = at[CODE_FIRST_LINE] / WORD * WORD;
    uint16_t last_field = MAX(MAX(at[FRAME_CALLER], at[FRAME_INSTRUCTION]), at[FRAME_ENTRY]);
    struct vm_stack_layout *stack = &layout->stack.layout;
    stack->threads = (struct vm_thread_layout){
        .shape = VM_LISTS_THREADS,
        .next_group = at[INTERPRETER_NEXT],
        .first = at[INTERPRETER_THREADS],
        .next = at[THREAD_NEXT],
        .stack_top = {1, {(int16_t)at[THREAD_ID]}},
    };
    stack->frames = (struct vm_frame_layout){
        .shape = VM_LINKS_FRAMES,
        .innermost = {layout->minor == 11 || layout->minor == 12 ? 2 : 1,
                      {(int16_t)at[THREAD_FRAME], layout->minor == 11 ? 8 : 0}},
        .size = (uint16_t)(last_field / WORD * WORD + WORD),
        .caller = at[FRAME_CALLER],
        .function = at[FRAME_CODE],
        .position = at[FRAME_INSTRUCTION],
        .flags = at[FRAME_ENTRY] / 4 * 4,
    };
    stack->functions.identity[0] = (struct vm_words){
        .offset = (int16_t)identity, .count = (uint16_t)((at[CODE_LINES] - identity) / WORD + 1)};
    // From 3.12 on those words hold a serial number. Before, the hash of the name has to do.
    if (layout->minor < 12)
        stack->functions.identity[1] = (struct vm_words){
            {1, {(int16_t)at[CODE_NAME]}}, (int16_t)python_hash_offset(layout), 1};
}

void python_layout_init(struct python_layout *layout, const struct module *module)
{
    *layout = (struct python_layout){.minor = find_minor(module)};
    uint64_t runtime = module_find_export(module, "_PyRuntime");
    uint64_t evaluator = module_find_export(module, "_PyEval_EvalFrameDefault");
    if (layout->minor < OLDEST || layout->minor > NEWEST || !runtime || !evaluator)
        return;
    memcpy(layout->at, versions[layout->minor - OLDEST], sizeof layout->at);
    if (layout->minor >= FIRST_WITH_TABLE && !look_up_offsets(layout, module, runtime))
        return;
    layout->stack.root = runtime + layout->at[RUNTIME_INTERPRETERS];
    describe_stack(layout);
    if (layout->stack.layout.functions.identity[0].count <= VM_BLOCK_WORDS &&
        layout->stack.layout.frames.size <= VM_BLOCK_WORDS * WORD)
        layout->stack.evaluator = evaluator;
}
