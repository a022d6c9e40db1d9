// The x86-64 registers, numbered as DWARF numbers them. The BPF walker includes this too.
#pragma once

enum {
    REGISTER_BX = 3, // the dynamic linker's resolver keeps its frame here
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    REGISTER_COUNT = 17,
    WORD_SIZE = 8,
};
