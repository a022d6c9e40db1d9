#include "arch/aarch64/instructions.h"

bool a64_decode(struct span code, uint64_t address, struct instruction *instruction)
{
    struct a64_instruction whole;
    if (!a64_decode_at(code, address, 0, &whole))
        return false;
    *instruction = whole.general;
    return true;
}

bool a64_ends_with_call(struct span code)
{
    struct instruction last;
    return code.size >= A64_SIZE &&
           a64_decode((struct span){code.data + code.size - A64_SIZE, A64_SIZE}, 0, &last) &&
           last.kind == INSTRUCTION_CALL;
}

void a64_guess_targets(struct span code, uint64_t address, address_list *targets)
{
    struct a64_instruction each;
    for (size_t offset = 0; offset < code.size; offset += A64_SIZE) {
        if (a64_decode_at(code, address, offset, &each) && each.general.target)
            vec_push(targets, each.general.target);
    }
}
