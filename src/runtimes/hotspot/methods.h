// These functions read a method's name and lines, given the address of HotSpot's Method for it.
#pragma once

#include "runtimes/common/reader.h"
#include "runtimes/hotspot/structs.h"

// All zeros is an empty one.
struct java_method {
    struct buffer name, file; // as in names.h
    uint64_t bytecodes;       // their address
    uint32_t bytecode_count;
    position_lines lines; // by bytecode index

    uint64_t constant_part;
    bool has_lines;
};

// False for anything that is not a method.
bool java_method_read(struct java_method *method, struct hotspot *vm, uint64_t address);
void java_method_read_lines(struct java_method *method, struct hotspot *vm);
void java_method_deinit(struct java_method *method);
// For the above.
void java_method_decode_lines(struct java_method *method, struct span bytes, uint32_t version);
