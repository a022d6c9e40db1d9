#include "views/stack_advice.h"

#include <inttypes.h>

enum { NEARLY_LARGEST_COPY = 60000 };

#define NOT_YOURS "That code is the runtime's, and self times are still right."
#define AVOID_COPY                                                                                 \
    "Record as root with `--unwind bpf`, or with `--unwind fp` if the code keeps frame pointers."

// The BPF walker has a stack copied only when it lacks rules for it.
unsigned stack_advice_cause(const struct profile *profile, unsigned end)
{
    bool is_from_copy = end == WALK_COPY_LIMIT || end == WALK_SHORT_COPY || end == WALK_OTHER_STACK;
    return is_from_copy &&
                   span_is(profile_text(profile, profile_fact(profile, FACT_UNWIND)->text), "bpf")
               ? WALK_ROWS_MISSING
               : end;
}

// NULL where it makes no difference that perf recorded it.
static char *explain_imported(unsigned end, struct culprit culprit, uint64_t copy_size)
{
    switch (end) {
    case WALK_FRAME_LIMIT:
        return memory_format("have stacks truncated at the kernel's frame limit. Give perf "
                             "`--call-graph dwarf,65528`, or use `jitscope record`.");
    case WALK_COPY_LIMIT:
        return memory_format("have stacks truncated because they are larger than the %" PRIu64
                             " bytes copied. %s `jitscope record` as root.",
                             copy_size,
                             copy_size > NEARLY_LARGEST_COPY
                                 ? "Use"
                                 : "Give perf `--call-graph dwarf,65528`, or use");
    case WALK_NOT_RECORDED:
        return memory_format("have no callers, because perf recorded none. Give `perf record` the "
                             "option -g or --call-graph dwarf.");
    case WALK_NO_FRAME_POINTER:
    case WALK_CHAIN_MISSING:
    case WALK_FOREIGN_ABI:
        return memory_format("have broken stacks, mostly at %s, where perf's call chain skips a "
                             "caller or stops. `jitscope record` needs no frame pointers.",
                             culprit.name);
    default:
        return NULL;
    }
}

static char *explain_truncated(unsigned end, struct culprit culprit, uint64_t copy_size)
{
    switch (end) {
    case WALK_FRAME_LIMIT:
        return memory_format("have stacks truncated at the kernel's frame limit. Record with "
                             "`--unwind auto`.");
    case WALK_COPY_LIMIT:
        return memory_format(
            "have stacks truncated because they are larger than the %" PRIu64 " bytes copied. %s",
            copy_size,
            copy_size > NEARLY_LARGEST_COPY
                ? AVOID_COPY
                : "Record with `--stack-size 65528`, and raise `ulimit -l` if the size stays low. "
                  "As root, `--unwind bpf` needs no copy.");
    case WALK_SHORT_COPY:
        return memory_format("have stacks truncated because the kernel stops copying at a page "
                             "that was never touched, as in a large local array. " AVOID_COPY);
    case WALK_PARKED_FRAMES:
        return memory_format("have stacks truncated because a virtual thread keeps its outer "
                             "frames in the heap after it has been parked. No option shows those.");
    case WALK_DEPTH_LIMIT:
        return memory_format("have stacks truncated at the BPF walker's limit of some thousands of "
                             "frames. No option shows more.");
    case WALK_ROWS_MISSING:
        return memory_format("have stacks truncated while their code was new to the BPF walker. "
                             "Their share falls in a longer recording.");
    case WALK_OTHER_STACK:
        return memory_format(
            "have stacks truncated where %s left its runtime's own stack to call C. " AVOID_COPY,
            culprit.name);
    case WALK_TOO_DEEP:
        return memory_format("have a truncated stack, because it is deeper than the runtime's own "
                             "samples reach. Their innermost frames are right.");
    case WALK_WAIT_UNSEEN:
        return memory_format("are time off the CPU with a truncated stack or none. Without "
                             "privileges, only a thread that stays blocked for some milliseconds "
                             "shows where. Record as root to see every wait.");
    default:
        return NULL;
    }
}

static char *explain_broken(unsigned end, struct culprit culprit)
{
    switch (end) {
    case WALK_STALE_ROWS:
        return memory_format("have stacks broken because code was replaced just before they were "
                             "walked, mostly by %s. Record with `--unwind dwarf`.",
                             culprit.name);
    case WALK_VM_STACK_APART:
        return memory_format("have stacks broken between the language's frames and the native "
                             "ones, which were read a moment apart and did not fit together. "
                             "Record as root with `--unwind bpf`, which reads both at once.");
    case WALK_NO_RULE:
        return memory_format(
            "have stacks broken in code with neither unwind data nor a frame pointer, mostly %s. "
            "%s",
            culprit.name,
            culprit.is_runtimes ? NOT_YOURS : "If that code is yours, give it one of the two.");
    case WALK_BAD_RULE:
        return memory_format(
            "have stacks broken where the unwind data led to no caller, mostly in %s. %s",
            culprit.name,
            culprit.is_runtimes ? NOT_YOURS
                                : "If that code keeps frame pointers, record with `--unwind fp`.");
    case WALK_UNREADABLE_STACK:
        return memory_format("have stacks broken because the kernel could not copy them, as "
                             "happens while a stack grows or a process starts or exits. Self times "
                             "are still right.");
    case WALK_NO_FRAME_POINTER:
        return memory_format("have stacks broken by code without frame pointers, mostly %s. Record "
                             "with `--unwind auto`%s.",
                             culprit.name,
                             culprit.is_runtimes ? ""
                                                 : ", or build that code with "
                                                   "`-fno-omit-frame-pointer "
                                                   "-mno-omit-leaf-frame-pointer`");
    case WALK_CHAIN_MISSING:
        return memory_format("have stacks broken because the kernel never sent their user part. "
                             "Record with `--no-deferred-chains`.");
    case WALK_FOREIGN_ABI:
        return memory_format("have broken stacks because they are from 32-bit code. Record with "
                             "`--unwind fp`.");
    default:
        return NULL;
    }
}

char *stack_advice(const struct profile *profile, unsigned end, struct culprit culprit)
{
    uint64_t copy_size = profile_fact(profile, FACT_STACK_COPY)->number;
    char *text = profile_fact(profile, FACT_IMPORTED)->number
                     ? explain_imported(end, culprit, copy_size)
                     : NULL;
    if (end == WALK_VM_STACK_APART &&
        span_is(profile_text(profile, profile_fact(profile, FACT_UNWIND)->text), "bpf"))
        text =
            memory_format("have stacks broken between the language's frames and the native ones, "
                          "while their process was new to the BPF walker. Their share falls in a "
                          "longer recording.");
    text = text ? text : explain_truncated(end, culprit, copy_size);
    text = text ? text : explain_broken(end, culprit);
    return text ? text
                : memory_format(
                      "have incomplete stacks, for a reason that a newer jitscope can show.");
}
