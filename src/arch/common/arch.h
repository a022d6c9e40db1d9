// This header is all that generic code knows about a processor's machine code. Each folder beside
// this one fills in one `struct arch`, and arch/table.h finds it by a file's or a profile's word.
#pragma once

#include "arch/common/frame_rule.h"
#include "arch/common/instruction.h"
#include "base/buffer.h"

enum assembly_syntax { SYNTAX_INTEL, SYNTAX_ATT };

typedef VEC(uint64_t) address_list;

struct code_reader {
    // Replaces `bytes` with up to `size` bytes of code. False if there are none.
    bool (*read)(struct code_reader *reader, uint64_t address, size_t size, struct buffer *bytes);
};

// What reading on from an instruction showed about its caller.
struct inference {
    enum {
        SHOWS_NOTHING,
        SHOWS_FRAME_POINTER, // the code relies on it
        SHOWS_RETURN,        // and so gives `rule`
        SHOWS_TAIL_CALL,     // the same, but the jump may be a switch
    } finding;
    struct frame_rule rule;
    bool has_frame; // the frame pointer belongs to this function
};

// `rule` holds from `address` on. NULL starts a gap.
typedef void rule_visitor(void *context, uint64_t address, const struct frame_rule *rule);

// What the loader puts in the slot of the global offset table that a relocation is for.
enum slot_content { SLOT_OTHER, SLOT_SYMBOL, SLOT_RESOLVER_RESULT };

struct arch {
    const char *name; // as uname gives it, and as a profile's `arch` fact does
    uint16_t elf_machine;
    uint8_t alignment;     // of its instructions
    uint8_t link_register; // where a call leaves its return address, or NO_REGISTER

    // `code` begins at `address`. False if it does not begin with a whole, valid instruction, and
    // `*instruction` is then left as it was.
    bool (*decode)(struct span code, uint64_t address, struct instruction *instruction);
    // Whether some call instruction ends exactly where `code` ends.
    bool (*ends_with_call)(struct span code);
    // Appends one instruction as text, or returns false. `target` replaces the address that it
    // calls or jumps to, unless that is NULL.
    bool (*format)(struct span code, uint64_t address, enum assembly_syntax syntax,
                   const char *target, struct buffer *text);
    // Appends bytes that are the same for two instructions if those differ only in their addresses,
    // their registers and their slots on the stack.
    void (*append_shape)(struct span code, struct buffer *shape);
    // Appends the addresses that the code may call, jump to or load, and some that it does not.
    // This is for when there is no time to decode it.
    void (*guess_targets)(struct span code, uint64_t address, address_list *targets);
    // What a function's instruction at `offset` reads, writes or takes the address of: a fixed
    // address, or else its offset from a register other than the stack pointer. 0 for neither.
    uint64_t (*data_operand)(struct span function, uint64_t address, size_t offset);

    // See unwind/code_rules.h for these two.
    struct inference (*infer_rule)(struct code_reader *reader, uint64_t pc, bool is_return_address);
    const struct frame_model *frame_model;
    // The rule for code that returns from a signal handler, or NULL if this is other code. The
    // function itself is NULL where such code has unwind data.
    const struct frame_rule *(*signal_rule)(struct span code);
    // How far a prologue moves the stack pointer below the frame pointer that it sets up.
    bool (*frame_depth)(struct span prologue, uint64_t *depth);

    // For naming the linker's stubs. `stated_size` is the section header's, which may be wrong.
    enum slot_content (*slot_content)(uint64_t relocation_type);
    size_t (*stub_size)(struct span section, size_t offset, uint64_t stated_size);
    // The address of the slot that a stub jumps through, or 0.
    uint64_t (*slot_of_stub)(struct span stub, uint64_t address);
};

// Zeros may decode, but are data.
static inline bool arch_is_at_zeros(const struct arch *arch, struct span code)
{
    return span_is_zeros((struct span){code.data, MIN(code.size, MAX(arch->alignment, 2U))});
}
