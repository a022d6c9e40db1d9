// A site is one address that a process's stacks pass through. It caches how to unwind from there
// and what to call it, so a frame usually costs one hash lookup.
#pragma once

#include "process/process.h"
#include "unwind/walker.h"

// Which function an address lies in, and where.
struct code_position {
    uint32_t code;
    uint64_t offset;
};

// The bytes that were around an address while nothing had announced it.
struct code_snapshot {
    uint8_t before, size; // it begins `before` bytes ahead of the address
    char bytes[30];
};

// A run of samples that were all given one frame, which a late announcement may yet rename.
struct frame_use {
    uint32_t frame;
    bool is_from_vm_table;
    bool is_final; // no announcement says more
    uint64_t first_time, last_time;
    struct code_position position;
    struct code_snapshot snapshot;
    uint64_t renames_hash; // of what was last written, or 0
};

struct site {
    // What every sample needs comes first.
    struct code_site base;
    uint64_t pc;
    bool is_return_address;
    bool is_located, has_call_check;
    bool has_symbol;      // then only `native_frame` says what it means
    uint16_t bpf_rule;    // the last that the BPF walker was found right to use here, or 0
    bool is_as_last_used; // nothing has changed since the last of `uses` began
    enum call_check call_check;
    uint32_t mappings_version;
    uint32_t native_frame;
    uint64_t function_holds_from, function_holds_until;
    uint64_t examine_again_at; // code that nobody announced may change without notice
    VEC(struct frame_use) uses;
    struct history history;

    struct binary *binary;
    uint64_t file_pc;
    bool history_changed;          // since its uses were last checked
    bool is_ambiguous;             // several functions were here, in no known order
    struct jit_function *function; // as announced, at the time of the current sample
    uint64_t function_start;
    bool function_is_current, function_is_from_map;
    bool has_table_rule;
    // What a VM's own tables say is there. A dump says more, unless the VM checks each frame.
    struct jit_function *vm_table_function;
    uint64_t vm_code_identity;
    uint32_t frame_size; // from those tables too, or 0
    bool is_checked_by_vm;
    bool is_in_doubt; // in the current sample
    bool is_in_interpreter;
    bool knows_evaluator, is_evaluator;
    bool knows_second_rule, has_second_rule;
    struct frame_rule second_rule;
    struct code_snapshot snapshot;
};

static inline struct site *site_of(struct code_site *base)
{
    return CONTAINER_OF(base, struct site, base);
}

// A return address may be the first byte of the next function, so the call before it is looked up.
static inline uint64_t site_address(const struct site *site)
{
    return site->pc - site->is_return_address;
}

// `offset` is that of the snapshot's address in `code`.
bool code_snapshot_differs(const struct code_snapshot *snapshot, struct span code, uint64_t offset);

// The function that a lookup gives to a site at `time`, or NULL. Code that is announced long after
// it ran must have the bytes that were seen then: otherwise it only took the place of what ran.
struct jit_function *site_accept(const struct site *site, struct profile *profile,
                                 struct code_lookup lookup, uint64_t time,
                                 const struct code_snapshot *snapshot);
