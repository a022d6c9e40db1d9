#include "runtimes/hotspot/compiled_frames.h"

#include "arch/aarch64/abi.h"
#include "arch/aarch64/decoder.h"
#include "arch/aarch64/uniform_frames.h"
#include "formats/eh_frame_writer.h"

enum { THREAD_REGISTER = 28 };

void compiled_frames_describe(struct span code, uint64_t address, uint32_t frame_size,
                              struct buffer *section)
{
    AUTO_BUFFER instructions = {0};
    ON_OUT_OF_MEMORY {
        buffer_deinit(&instructions); // the JVM carries on
        memory_fail();
    }
    if (frame_size >= 2 * WORD_SIZE)
        a64_describe_uniform_frame(code, frame_size, cfi_program_add_row,
                                   &(struct cfi_program){.bytes = &instructions});
    eh_frame_write_function(section, address, code.size, buffer_span(&instructions));
}

// It puts its own address in the link register.
bool compiled_frames_is_deopt_handler(struct span code)
{
    struct a64_instruction first;
    return a64_decode_at(code, 0, 0, &first) && first.transfer.kind == TAKES_ADDRESS &&
           first.transfer.registers[0] == REGISTER_LR && !first.transfer.address;
}

// It takes its stack pointer from the thread.
bool compiled_frames_is_return_barrier(struct span code)
{
    struct a64_instruction load, move;
    return a64_decode_at(code, 0, 0, &load) && load.transfer.kind == LOADS &&
           load.transfer.base == THREAD_REGISTER && a64_decode_at(code, 0, A64_SIZE, &move) &&
           move.transfer.kind == ADDS && move.transfer.registers[0] == REGISTER_SP &&
           move.transfer.base == load.transfer.registers[0];
}

// The stub has pushed the frame pointer and that address.
uint64_t compiled_frames_find_trap(struct span stack)
{
    struct cursor words = cursor_over(stack);
    cursor_skip(&words, sizeof(uint64_t));
    return strip_return_address(cursor_u64(&words));
}
