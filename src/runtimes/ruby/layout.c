#include "runtimes/ruby/layout.h"

#include "base/cursor.h"
#include "runtimes/common/function_code.h"

enum {
    VM_MAIN_THREAD = 40,
    SEQUENCE_BODY = 16,
    STRING_CONTENT = 16,
    SCOPE_IS_LOCAL = 2,
    INTERNAL_TYPE_MASK = 0xf01f,
    TYPE_SPECIAL_VARIABLES = 0x201a, // such as $~, which take the place of a method's entry
    SMALLEST_ADDRESS = 1 << 16,
};

static const struct ruby_fields versions[] = {
    {31, 40, 144, 64, 120, 176, 0x1000, 0, 0},     {32, 48, 152, 64, 112, 168, 0x1000, 0, 0},
    {33, 48, 152, 56, 112, 168, 0x1000, 152, 128}, {34, 48, 144, 56, 112, 168, 0x2000, 152, 128},
    {40, 48, 176, 56, 112, 176, 0x2000, 152, 136},
};

static void find_version(struct ruby_layout *layout, const struct module *module)
{
    AUTO_BUFFER bytes = {0};
    elf_file_read(module->file, module_find_export(module, "ruby_api_version"),
                  2 * sizeof(uint32_t), &bytes);
    struct cursor version = cursor_over(buffer_span(&bytes));
    layout->major = cursor_u32(&version);
    layout->minor = cursor_u32(&version);
}

// From 3.3 on, a stripped Ruby has neither this symbol nor the next.
static uint64_t find_vm(const struct module *module)
{
    uint64_t address = module_find_variable(module, "ruby_current_vm_ptr");
    CLEANUP(function_uses_deinit) struct function_uses uses;
    function_uses_init(&uses, module, module_find_export(module, "ruby_vm_at_exit"));
    return address || !uses.data.count ? address : uses.data.items[0];
}

static uint64_t find_evaluator(const struct module *module)
{
    uint64_t address = module_find_variable(module, "rb_vm_exec");
    CLEANUP(function_uses_deinit) struct function_uses uses;
    function_uses_init(&uses, module, module_find_export(module, "rb_iseq_eval_main"));
    return address ? address : uses.tail_callee;
}

// A symbol's name is looked up through a few variables, and the reader tries each.
static void guess_symbol_table(struct ruby_layout *layout, const struct module *module)
{
    if ((layout->symbol_tables[0] = module_find_variable(module, "ruby_global_symbols")))
        return;
    CLEANUP(function_uses_deinit) struct function_uses outer, inner;
    function_uses_init(&outer, module, module_find_export(module, "rb_id2str"));
    function_uses_init(&inner, module, outer.tail_callee);
    size_t count = 0;
    vec_each (operand, outer.tail_callee ? &inner.data : &outer.data) {
        if (*operand >= SMALLEST_ADDRESS && count < MOST_SYMBOL_TABLE_GUESSES)
            layout->symbol_tables[count++] = *operand;
    }
}

// Each fiber has a context, with the bounds of its native stack and an array of frames.
static struct vm_stack_layout describe_stack(const struct ruby_fields *at)
{
    return (struct vm_stack_layout){
        .threads =
            {
                .shape = VM_CIRCLES_THREADS,
                .first = VM_MAIN_THREAD,
                .stack_top = {2, {at->context, at->stack_top}},
                .stack_size = {2, {at->context, (int16_t)(at->stack_top + 16)}},
            },
        .frames =
            {
                .shape = VM_HAS_FRAME_ARRAY,
                .innermost = {2, {at->context, 16}},
                .size = at->frame_size,
                .position = 0,
                .function = 16,
                .flags = 32,
                .array_start = {2, {at->context, 0}},
                .array_words = {2, {at->context, 8}},
                .outermost_scope_flag = SCOPE_IS_LOCAL,
                .native_flag = RUBY_FRAME_IS_NATIVE,
                .owner_type_mask = INTERNAL_TYPE_MASK,
                .indirect_owner_type = TYPE_SPECIAL_VARIABLES,
            },
        // The collector may move a sequence, but not its body. A later one can have all the same
        // pointers, so the start of its label counts too.
        .functions = {.body = {1, {SEQUENCE_BODY}},
                      .identity = {{.count = (uint16_t)(at->line_table / 8 + 1)},
                                   {{1, {BODY_LABEL}}, STRING_CONTENT, 3}}},
    };
}

void ruby_layout_init(struct ruby_layout *layout, const struct module *module)
{
    *layout = (struct ruby_layout){0};
    find_version(layout, module);
    for (size_t i = 0; i < ARRAY_LENGTH(versions); i++) {
        if (versions[i].version / 10 == layout->major && versions[i].version % 10 == layout->minor)
            layout->at = versions[i];
    }
    layout->stack.root = find_vm(module);
    if (!layout->at.version || !layout->stack.root)
        return;
    layout->stack.layout = describe_stack(&layout->at);
    layout->stack.evaluator = find_evaluator(module);
    layout->stack.evaluator_calls_out = true;
    layout->stack.callers_push_frames = true;
    layout->yjit_flag = module_find_variable(module, "rb_yjit_enabled_p");
    guess_symbol_table(layout, module);
}
