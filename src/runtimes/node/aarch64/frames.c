#include "runtimes/node/frames.h"

#include "arch/aarch64/abi.h"
#include "arch/aarch64/decoder.h"
#include "arch/aarch64/uniform_frames.h"
#include "formats/eh_frame_writer.h"

// In V8 10, a regular expression saves ten registers above its frame pointer.
const struct v8_conventions v8_conventions = {19, 32, 12 * WORD_SIZE, 2 * WORD_SIZE};

void frames_describe(struct span code, uint64_t address, struct buffer *section)
{
    AUTO_BUFFER instructions = {0};
    a64_describe_uniform_frame(code, 0, cfi_program_add_row,
                               &(struct cfi_program){.bytes = &instructions});
    eh_frame_write_function(section, address, code.size, buffer_span(&instructions));
}

bool frames_find_far_branch(struct span code, size_t *offset, uint64_t *target)
{
    struct a64_instruction next;
    while (*offset < code.size) {
        bool is_branch = a64_decode_at(code, 0, *offset, &next) &&
                         next.general.kind == INSTRUCTION_BRANCH && next.general.target < code.size;
        *offset += A64_SIZE;
        if (is_branch) {
            *target = next.general.target;
            return true;
        }
    }
    return false;
}
