// An unwind rule says how to find the caller from one instruction. The BPF walker includes this
// header too, so it needs no C library.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum saved_how {
    SAVED_UNCHANGED,
    SAVED_NOWHERE,     // for the return address, this marks the outermost frame
    SAVED_AT_CFA,      // in memory at CFA + offset
    SAVED_AT_REGISTER, // in memory at base + offset
    SAVED_IN_REGISTER, // in base
    SAVED_UNSUPPORTED,
};

struct saved_register {
    uint8_t how, base;
    int16_t offset;
};

// The CFA, or canonical frame address, is the caller's stack pointer before its call.
enum cfa_how {
    CFA_UNKNOWN,
    CFA_REGISTER,       // base + offset
    CFA_LOADED,         // the word at base + offset, plus extra
    CFA_PLT,            // base + offset, plus a word from byte `extra` of each 16-byte stub on
    CFA_ON_OTHER_STACK, // base + offset, which may be anywhere, since the function switches stacks
};

enum { SAVED_PC, SAVED_FP, SAVED_BASE, SAVED_COUNT };

// How to find the caller from one instruction. It has no padding, so it can be hashed.
struct frame_rule {
    int32_t cfa_offset;
    uint8_t cfa_how, cfa_base, cfa_extra;
    bool is_signal; // the "caller" was interrupted, so its pc is no return address
    struct saved_register saved[SAVED_COUNT];
};

// Beyond a copy of the stack, an address this near is taken for more stack, and one further for
// junk.
enum { LARGEST_STACK = 256 << 20 };
