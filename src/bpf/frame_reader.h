// These functions read the frames that the BPF walker sent. Each takes the next frame if it is of
// its kind, and otherwise leaves the cursor where it is.
#pragma once

#include "base/cursor.h"
#include "bpf/frames.h"

struct bpf_native_frame {
    uint64_t pc;
    uint16_t rule;
};

static inline bool bpf_take_native_frame(struct cursor *frames, struct bpf_native_frame *frame)
{
    struct cursor ahead = *frames;
    uint64_t word = cursor_u64(&ahead);
    if (ahead.failed || word & BPF_VM_FRAME_BIT)
        return false;
    *frame =
        (struct bpf_native_frame){word & BPF_ADDRESS_MASK, (uint16_t)(word >> BPF_ADDRESS_BITS)};
    frames->offset = ahead.offset;
    return true;
}

static inline bool bpf_take_vm_frame(struct cursor *frames, struct vm_frame *frame)
{
    struct cursor ahead = *frames;
    uint64_t word = cursor_u64(&ahead);
    uint8_t count = (uint8_t)(word >> BPF_ADDRESS_BITS);
    if (!(word & BPF_VM_FRAME_BIT) || count > MOST_VM_VALUES)
        return false;
    *frame = (struct vm_frame){word >> BPF_TAG_SHIFT & MOST_VM_TAGS,
                               .values = {word & BPF_ADDRESS_MASK}};
    for (size_t i = 1; i < count; i++)
        frame->values[i] = cursor_u64(&ahead);
    *frames = ahead;
    return !ahead.failed;
}
