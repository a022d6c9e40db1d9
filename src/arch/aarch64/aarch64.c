#include "arch/aarch64/aarch64.h"

#include "arch/aarch64/abi.h"
#include "arch/aarch64/formatter.h"
#include "arch/aarch64/frame_model.h"
#include "arch/aarch64/infer.h"
#include "arch/aarch64/instructions.h"
#include "arch/aarch64/operands.h"
#include "arch/aarch64/plt_stubs.h"
#include "arch/aarch64/shape.h"
#include "arch/aarch64/signal_frames.h"

const struct arch aarch64_arch = {
    .name = "aarch64",
    .elf_machine = ELF_MACHINE,
    .alignment = A64_SIZE,
    .link_register = REGISTER_LR,
    .decode = a64_decode,
    .ends_with_call = a64_ends_with_call,
    .format = a64_format,
    .append_shape = a64_append_shape,
    .guess_targets = a64_guess_targets,
    .data_operand = a64_data_operand,
    .infer_rule = a64_infer_rule,
    .frame_model = &a64_frame_model,
    .signal_rule = a64_signal_rule,
    .frame_depth = a64_frame_depth,
    .slot_content = a64_slot_content,
    .stub_size = a64_stub_size,
    .slot_of_stub = a64_slot_of_stub,
};
