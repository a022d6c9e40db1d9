#include "runtimes/php/layout.h"

#include "base/cursor.h"
#include "runtimes/common/function_code.h"
#include "runtimes/common/name_parts.h"
#include "runtimes/php/registers.h"

#define VERSION_HEADER "X-Powered-By: PHP/"

enum {
    OLDEST = 1,
    NEWEST = 5,
    NEAREST_FRAME = 256,
    FARTHEST_FRAME = 1024,
    INSTRUCTION_SIZE = 32,
    INSTRUCTION_LINE = 24,
    FUNCTION_IS_INTERNAL = 1,
};

// In a function of each version from 8.1 on.
static const struct function_fields {
    int16_t instruction_count, instructions, file;
} versions[NEWEST - OLDEST + 1] = {
    {68, 72, 144}, {80, 88, 152}, {76, 80, 144}, {96, 104, 168}, {96, 104, 168},
};

static void find_version(struct php_layout *layout, const struct module *module)
{
    GElf_Shdr header;
    Elf_Scn *constants = elf_file_find_section(module->file, ".rodata", &header);
    struct span text = constants ? elf_file_section_bytes(constants) : span_of(""), before;
    AUTO_BUFFER found = {0};
    if (name_take_before(&text, VERSION_HEADER, &before))
        elf_file_read(module->file, header.sh_addr + before.size, sizeof VERSION_HEADER "10.10",
                      &found);
    struct cursor version = cursor_over(buffer_span(&found));
    cursor_accept(&version, VERSION_HEADER);
    layout->major = (uint32_t)cursor_decimal(&version);
    cursor_accept(&version, ".");
    layout->minor = (uint32_t)cursor_decimal(&version);
}

// Of the innermost frame, in the globals. This function does nothing but look at that.
static int16_t find_frame_offset(const struct module *module, uint64_t globals)
{
    CLEANUP(function_uses_deinit) struct function_uses uses;
    function_uses_init(&uses, module, module_find_export(module, "zend_is_executing"));
    vec_each (operand, &uses.data) {
        uint64_t offset = *operand >= globals ? *operand - globals : *operand;
        if (offset >= NEAREST_FRAME && offset < FARTHEST_FRAME)
            return (int16_t)offset;
    }
    return 0;
}

// Functions are made anew for each request, and closures for each use. So the identity has no
// address in it, only hashes and lengths of names, and lines.
static struct vm_function_layout describe_functions(const struct function_fields *fields)
{
    return (struct vm_function_layout){
        .native_mask = FUNCTION_IS_INTERNAL,
        .identity =
            {
                {{1, {PHP_FUNCTION_NAME}}, PHP_STRING_HASH, 2},
                {{2, {PHP_FUNCTION_CLASS, PHP_CLASS_NAME}}, PHP_STRING_HASH, 2},
                {{1, {fields->file}}, PHP_STRING_HASH, 2},
                {.offset = (int16_t)(fields->file + 8), 1},
            },
        .native_identity_parts = 2,
        .code = {1, {fields->instructions}},
        .instruction_count = fields->instruction_count,
        .instruction_size = INSTRUCTION_SIZE,
        .line = {1, {INSTRUCTION_LINE}},
    };
}

void php_layout_init(struct php_layout *layout, const struct module *module)
{
    *layout = (struct php_layout){0};
    find_version(layout, module);
    uint64_t globals = module_find_export(module, "executor_globals");
    layout->is_thread_safe = !globals;
    int16_t frame = find_frame_offset(module, globals);
    if (layout->major != 8 || layout->minor < OLDEST || layout->minor > NEWEST || !globals ||
        !frame)
        return;
    const struct function_fields *fields = &versions[layout->minor - OLDEST];
    layout->file = (uint16_t)fields->file;
    layout->stack.root = globals;
    layout->stack.evaluator = module_find_export(module, "execute_ex");
    layout->stack.callers_push_frames = true;
    layout->stack.layout = (struct vm_stack_layout){
        .threads.shape = VM_HAS_ONE_THREAD,
        .frames = {VM_LINKS_FRAMES,
                   {1, {frame}},
                   .size = 56,
                   .caller = 48,
                   .function = 24,
                   .position = 0,
                   .flags = 40},
        .functions = describe_functions(fields),
        .registers[VM_POSITION_REGISTER] = php_position_register,
    };
}
