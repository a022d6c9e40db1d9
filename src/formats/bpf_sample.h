// What the BPF walker sends. It includes this too, so this needs no C library.
#pragma once

#include <stdint.h>

enum bpf_walk_outcome {
    BPF_WALK_COMPLETE = 1,
    BPF_WALK_TOO_DEEP,
    BPF_WALK_STUCK, // further up the stack than a copy would reach
    // Not a sample. The walk was stuck, perhaps for want of rows, so the kernel will send a copy.
    // The one word is the last frame's, with a rule of 1 if it is a return address.
    BPF_WALK_HINT,
};

enum {
    // A frame is one word: its address, and above that the id of the rule that was used for it.
    // Those of its rule's words that have a place follow.
    BPF_RULE_SHIFT = 48,
    MOST_BPF_WORDS = 7168,
    MOST_KERNEL_FRAMES = 127,
};

#define BPF_ADDRESS_MASK ((UINT64_C(1) << BPF_RULE_SHIFT) - 1)

struct bpf_sample {
    uint64_t period;
    uint32_t process_key; // its pid outside all namespaces, which the recorder may not know
    uint16_t word_count;
    uint8_t kernel_count; // the kernel's own frames come after the words
    uint8_t outcome;
    uint64_t words[MOST_BPF_WORDS + MOST_KERNEL_FRAMES + 8];
};
