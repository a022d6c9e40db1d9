// This header lists every way that a walk up the stack can end. The values are stored in profiles,
// and a reader classes one that it does not know by its range.
#pragma once

enum walk_end {
    WALK_COMPLETE = 0,
    WALK_KERNEL_ONLY = 1, // the thread had no user stack: it was in exec, or exiting

    WALK_FIRST_TRUNCATED = 16,
    WALK_FRAME_LIMIT = 16,   // the kernel's, on a frame-pointer chain
    WALK_COPY_LIMIT = 17,    // the stack is larger than its copy
    WALK_SHORT_COPY = 18,    // the copy stopped at a page that had never been touched
    WALK_PARKED_FRAMES = 19, // a virtual thread's outer frames were not on the stack
    WALK_DEPTH_LIMIT = 20,   // the BPF walker's
    WALK_ROWS_MISSING = 21,  // it lacked rows further up than a copy would reach
    WALK_OTHER_STACK = 22,   // the callers are on one of the runtime's own stacks
    WALK_NOT_RECORDED = 23,  // perf was asked for no stacks
    WALK_WAIT_UNSEEN = 24,   // a thread was off the CPU, and its stack could not be had whole
    WALK_TOO_DEEP = 25,      // for a runtime that took the sample itself

    WALK_FIRST_BROKEN = 32,
    WALK_NO_RULE = 32,          // neither unwind data nor a frame pointer
    WALK_BAD_RULE = 33,         // unwind data that did not lead to a caller
    WALK_UNREADABLE_STACK = 34, // the kernel could not copy it
    WALK_NO_FRAME_POINTER = 35, // a frame-pointer chain skips a frame, or stops early
    WALK_CHAIN_MISSING = 36,    // a deferred call chain never came
    WALK_FOREIGN_ABI = 37,      // a 32-bit process
    WALK_STALE_ROWS = 38,       // the BPF walker used rows for code that had been replaced
    WALK_VM_STACK_APART = 39,   // a VM's own stack was read late, and did not fit the native one
};

enum stack_status { STACK_COMPLETE, STACK_TRUNCATED, STACK_BROKEN, STACK_STATUS_COUNT };

static inline enum stack_status stack_status_of(unsigned end)
{
    if (end >= WALK_FIRST_BROKEN)
        return STACK_BROKEN;
    return end >= WALK_FIRST_TRUNCATED ? STACK_TRUNCATED : STACK_COMPLETE;
}
