#include "runtimes/common/function_code.h"

#include "arch/table.h"
#include "base/cursor.h"

enum { LONGEST_FUNCTION = 1024 };

void function_uses_init(struct function_uses *uses, const struct module *module, uint64_t address)
{
    *uses = (struct function_uses){0};
    AUTO_BUFFER bytes = {0};
    if (!address || !elf_file_read(module->file, address, LONGEST_FUNCTION, &bytes))
        return;
    const struct arch *arch = arch_of_host();
    struct instruction instruction;
    for (uint64_t offset = 0, reach = 0; offset <= reach; offset += instruction.size) {
        struct cursor code = cursor_over(buffer_span(&bytes));
        cursor_seek(&code, offset);
        struct span rest = cursor_rest(&code);
        if (!arch->decode(rest, address + offset, &instruction))
            return;
        uint64_t data = arch->data_operand(buffer_span(&bytes), address, offset);
        uint64_t target = instruction.target;
        if (data && !(instruction.traits & IS_PADDING))
            vec_push(&uses->data, data);
        if (instruction.kind != INSTRUCTION_CALL && target - address < LONGEST_FUNCTION)
            reach = MAX(reach, target - address);
        else if (instruction.kind == INSTRUCTION_JUMP && !uses->tail_callee)
            uses->tail_callee = target;
        reach = MAX(reach, instruction_ends_block(&instruction) ? 0 : offset + instruction.size);
    }
}

void function_uses_deinit(struct function_uses *uses)
{
    vec_deinit(&uses->data);
}
