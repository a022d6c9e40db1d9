// This header reads an ELF object that a JIT has loaded: its functions, with their lines and unwind
// data. Both the GDB JIT interface and libjitscope-object are read through this.
//
// Addresses are those at run time. Nothing but the given bytes is ever opened.
#pragma once

#include "base/buffer.h"
#include "formats/eh_frame.h"
#include "formats/line_table.h"

struct object_function {
    uint64_t address, size;
    const char *name;
    struct span code; // as the object has it: perhaps empty, or not relocated
    uint8_t rank;     // of several names for one address, the lowest is kept
};

struct jit_object {
    VEC(struct object_function) functions; // in order of address
    bool is_relocatable;
    bool has_run_out; // of memory, which counts as a shortage and makes every call below fail

    // The rest is its own.
    struct buffer image;
    uint64_t bias;
    struct Elf *elf;
    bool has_read_debug_info, has_bad_debug_info, has_read_unwind_info, has_bad_unwind_info;
    struct debug_info *debug_info;
    struct eh_frame eh_frame;
    eh_frame_fdes fdes;
};

// Takes over `image`, which it changes, also when it fails. `bias` is added to its addresses.
bool jit_object_init(struct jit_object *object, struct buffer *image, uint64_t bias);
void jit_object_deinit(struct jit_object *object);

// These two replace their last argument's contents, and are false if the object's data is
// malformed. The table's text is NUL-terminated, and lasts as long as the object.
bool jit_object_read_lines(struct jit_object *object, const struct object_function *function,
                           struct line_table *table);
// An .eh_frame of the function's own, taken to lie at the function's address.
bool jit_object_read_eh_frame(struct jit_object *object, const struct object_function *function,
                              struct buffer *section);
