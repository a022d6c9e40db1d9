// The walker goes up a sampled stack, from a copy of it.
// It knows nothing of processes or JITs: it asks a resolver what is known about each address, or
// site, that it meets.
#pragma once

#include "arch/registers.h"
#include "base/memory.h"
#include "formats/eh_frame.h"
#include "unwind/vm_frame.h"
#include "unwind/walk_end.h"

enum rule_source {
    RULE_FRAME_POINTER, // nothing better is known
    RULE_TABLE,         // from unwind data
    RULE_INFERRED,      // from the instructions; the frame pointer is the fallback
    RULE_GUESSED,       // the same, on weaker evidence
    // For code whose frame pointer is not to be trusted. The caller must follow a call, and if it
    // does not, the resolver is asked for another rule.
    RULE_CHECKED,
};

struct code_site {
    bool is_code;
    bool is_root;         // a thread's stack may begin here
    bool is_planted;      // no call precedes this return address: it starts a coroutine's stack
    bool has_frame;       // the frame pointer belongs to this function, as far as is known
    bool may_leave_stack; // its frame may lie on another stack than its callee's
    bool lends_registers; // as the innermost frame, to the VM slots of its caller
    bool runs_no_frames;  // of a VM's own stack, although it is in that VM's evaluator
    enum rule_source source;
    struct frame_rule rule;
    uint8_t vm_tag;           // of the VM whose code this is, or 0
    struct vm_slots vm_slots; // where its frame says what it is running
};

enum call_check {
    CALL_ABSENT,
    CALL_PRESENT,
    CALL_UNREADABLE,
    CALL_PARKED, // the code there fetches the true caller from elsewhere
};

struct site_resolver {
    // The site must outlive the walk.
    struct code_site *(*find)(struct site_resolver *resolver, uint64_t pc, bool is_return_address);
    // Whether a call instruction ends at a return address's site.
    enum call_check (*check_call)(struct site_resolver *resolver, struct code_site *site);
    // For RULE_CHECKED. NULL if there is none.
    const struct frame_rule *(*second_rule)(struct site_resolver *resolver, struct code_site *site);
    // For a walk that starts without the frame pointer: how far above the stack pointer the site's
    // frame pointer most likely is. May be NULL.
    bool (*frame_depth)(struct site_resolver *resolver, struct code_site *site, uint64_t *depth);
};

struct walked_frame {
    struct code_site *site;                  // NULL stands for frames that were skipped
    const struct frame_rule *rule;           // the one that led to its caller, in a walk of a copy
    size_t bytes_left;                       // of the BPF walker's frames, from this one on
    uint32_t first_vm_frame, vm_frame_count; // those that ran in it
    bool is_compiled;     // it is the machine code of the innermost of those that is not native
    bool has_called_back; // native code that it called is running more of that VM's frames
};

// All zeros is an empty one.
struct walk {
    VEC(struct walked_frame) frames; // innermost first, as are the next
    VEC(struct vm_frame) vm_frames;
    size_t shared_count; // how many more frames follow, which the thread's last stack had too
    enum walk_end end;
    uint64_t last_fp;      // where the walk of a copy ended
    bool is_vm_stack_late; // it was read after the sample
};

static inline void walk_clear(struct walk *walk, enum walk_end end)
{
    walk->frames.count = walk->vm_frames.count = walk->shared_count = 0;
    walk->end = end;
}

void walk_deinit(struct walk *walk);
// Adds it to the last of the native frames.
void walk_add_vm_frame(struct walk *walk, struct vm_frame frame);

struct stack_copy {
    struct span bytes; // from the stack pointer up
    uint64_t limit;    // the size that was asked for
};

void walk_stack_copy(struct walk *walk, struct site_resolver *resolver,
                     const struct registers *registers, struct stack_copy copy);
bool site_is_outermost(const struct code_site *site);
// Whether a rule of the site's would be allowed to lead to this caller.
bool walk_accepts_caller(struct site_resolver *resolver, const struct code_site *site,
                         struct code_site *caller);
// Whether code under this rule, from a table, has set up its frame pointer.
bool rule_has_frame(const struct frame_rule *rule);
// Whether it finds the caller just as `frame_pointer_rule` does.
bool rule_is_frame_pointer(const struct frame_rule *rule);

extern const struct frame_rule frame_pointer_rule;
// For a frame of `size` bytes, of which the top two words are the return address and the frame
// pointer.
struct frame_rule rule_for_fixed_frame(uint32_t size);
// For a function that has made no frame.
struct frame_rule rule_at_entry(void);
