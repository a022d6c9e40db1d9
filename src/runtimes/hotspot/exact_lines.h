// HotSpot's compilers keep lines only at calls and at the ends of loops, unless DebugNonSafepoints
// is on. These functions turn it on for the time of a recording, by the one write that jitscope
// ever makes to a process. The machine code stays the same.
#pragma once

#include "runtimes/hotspot/jvm.h"
#include "target/target.h"

// All zeros is ready for use.
struct exact_lines {
    bool is_settled;
    bool is_refused; // the user has turned the flag off
    uint64_t flag;   // its address, while jitscope has it on
    struct process_handle *handle;
};

// Call often.
void exact_lines_ask(struct exact_lines *lines, struct jvm *jvm, const struct target *target);
void exact_lines_restore(struct exact_lines *lines);
