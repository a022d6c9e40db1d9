// Walks a sampled stack, from a copy of it or from the kernel's frame-pointer chain.
// It knows nothing of processes or JITs: it asks what is known about each address that it meets.
#pragma once

#include "arch/registers.h"
#include "base/memory.h"
#include "formats/eh_frame.h"
#include "unwind/walk_end.h"

enum rule_source {
    RULE_FRAME_POINTER, // nothing better is known
    RULE_TABLE,         // the compiler's word
    RULE_INFERRED,      // from the instructions; the frame pointer is the fallback
    RULE_GUESSED,       // the same, on weaker evidence
    // For code whose rbp is not to be trusted. The caller must follow a call, and if it does not,
    // the resolver is asked for another rule.
    RULE_CHECKED,
};

enum { SITE_WORD_COUNT = 3 };

struct code_site {
    bool is_code;
    bool is_root;         // a thread's stack may begin here
    bool has_frame;       // the frame pointer belongs to this function, as far as is known
    bool may_leave_stack; // its frame may lie on another stack than its callee's
    enum rule_source source;
    struct frame_rule rule;
    // An interpreter's frame holds what it is running, in these places.
    bool has_words;
    struct saved_register words[SITE_WORD_COUNT];
};

enum call_check {
    CALL_ABSENT,
    CALL_PRESENT,
    CALL_UNREADABLE,
    CALL_PARKED, // the code there fetches the true caller from elsewhere
};

struct site_resolver {
    // NULL only when memory runs out. The site must outlive the walk.
    struct code_site *(*find)(struct site_resolver *resolver, uint64_t pc, bool is_return_address);
    // Whether a call instruction ends at a return address's site.
    enum call_check (*check_call)(struct site_resolver *resolver, struct code_site *site);
    // For RULE_CHECKED. NULL if there is none.
    const struct frame_rule *(*second_rule)(struct site_resolver *resolver, struct code_site *site);
    // For a walk that starts without rbp: how far above the stack pointer the site's frame pointer
    // most likely is. May be NULL.
    bool (*frame_depth)(struct site_resolver *resolver, struct code_site *site, uint64_t *depth);
};

struct walked_frame {
    struct code_site *site;          // NULL stands for frames that were skipped
    uint64_t words[SITE_WORD_COUNT]; // 0 where unknown
    const struct frame_rule *rule;   // the one that led to its caller, in a walk of a copy
    size_t bytes_left;               // of the BPF walker's words, from this frame on
};

struct walk {
    VEC(struct walked_frame) frames; // innermost first
    size_t shared_count;             // how many more follow, which the thread's last stack had too
    enum walk_end end;
};

struct stack_copy {
    struct span bytes; // from the stack pointer up
    uint64_t limit;    // the size that was asked for
};

void walk_stack_copy(struct walk *walk, struct site_resolver *resolver,
                     const struct registers *registers, struct stack_copy copy);
// `chain` holds 64-bit addresses. `at_limit` says that the kernel would have given no more.
void walk_call_chain(struct walk *walk, struct site_resolver *resolver, struct span chain,
                     bool at_limit);
bool site_is_outermost(const struct code_site *site);
// Whether a rule of the site's would be allowed to lead to this caller.
bool walk_accepts_caller(struct site_resolver *resolver, const struct code_site *site,
                         struct code_site *caller);
// Whether code under this rule, from a table, has set up its frame pointer.
bool rule_has_frame(const struct frame_rule *rule);
// Whether it finds the caller just as `frame_pointer_rule` does.
bool rule_is_frame_pointer(const struct frame_rule *rule);

extern const struct frame_rule frame_pointer_rule;
// For a frame of `size` bytes, of which the top two words are the return address and rbp. A size
// of one word is no frame at all.
struct frame_rule rule_for_fixed_frame(uint32_t size);
