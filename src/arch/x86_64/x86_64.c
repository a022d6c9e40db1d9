#include "arch/x86_64/x86_64.h"

#include "arch/x86_64/abi.h"
#include "arch/x86_64/decoder.h"
#include "arch/x86_64/formatter.h"
#include "arch/x86_64/frame_model.h"
#include "arch/x86_64/infer.h"
#include "arch/x86_64/instructions.h"
#include "arch/x86_64/plt_stubs.h"
#include "arch/x86_64/shape.h"

const struct arch x86_64_arch = {
    .name = "x86_64",
    .elf_machine = ELF_MACHINE,
    .alignment = 1,
    .link_register = NO_REGISTER,
    .decode = x86_decode,
    .ends_with_call = x86_ends_with_call,
    .format = x86_format,
    .append_shape = x86_append_shape,
    .guess_targets = x86_guess_targets,
    .data_operand = decoder_data_operand,
    .infer_rule = x86_infer_rule,
    .frame_model = &x86_frame_model,
    .frame_depth = x86_frame_depth,
    .slot_content = x86_slot_content,
    .stub_size = x86_stub_size,
    .slot_of_stub = x86_slot_of_stub,
};
