// This header lays out what the BPF walker sends for a sample. The walker includes it too, so it
// needs no C library.
#pragma once

#include <stdint.h>

enum bpf_walk_outcome {
    BPF_WALK_COMPLETE = 1,
    BPF_WALK_TOO_DEEP,
    BPF_WALK_STUCK, // further up the stack than a copy would reach
    // Not a sample. The walk was stuck, perhaps for want of rows, so the kernel will send a copy.
    // The one native frame is where it stopped, with a rule of 1 if that is a return address.
    BPF_WALK_HINT,
};

enum { MOST_BPF_WORDS = 7168, MOST_KERNEL_FRAMES = 127 };

struct bpf_sample {
    uint64_t period;
    uint32_t event;         // the number that the recorder gave it
    uint32_t process_key;   // its pid outside all namespaces, which the recorder may not know
    uint16_t word_count;    // of the user frames, which bpf/frames.h describes
    uint16_t vm_word_count; // the first of those, which are from a VM's own stack
    uint16_t kernel_count;  // the kernel's own frames follow those, a word each
    uint16_t outcome;
    uint64_t words[MOST_BPF_WORDS + MOST_KERNEL_FRAMES + 8];
};
