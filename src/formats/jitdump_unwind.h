// These functions find the .eh_frame inside a jitdump's unwinding record. Writers lay that record
// out in four ways, which docs/jit-formats.md describes.
#pragma once

#include "formats/eh_frame.h"
#include "formats/jitdump.h"

// Whether the record holds more than a header. A bare header means "use the frame pointer".
bool jitdump_unwind_has_rules(const struct jitdump_unwinding_info *info);
bool jitdump_unwind_has_header_first(const struct jitdump_unwinding_info *info);
// Succeeds if the record gives its own address, and so may serve many functions. Otherwise its
// pointers are relative to the function that is loaded next. Unless `near` is an address in its
// code, only the low 32 bits of the result are certain.
bool jitdump_unwind_locate_anchored(const struct jitdump_unwinding_info *info, uint64_t near,
                                    struct eh_frame *section);
// False if the record does not describe the function that was loaded at `address`.
bool jitdump_unwind_locate(const struct jitdump_unwinding_info *info, uint64_t address,
                           uint64_t size, struct eh_frame *section);
