// What the recorder does for a process that is a HotSpot JVM.
//
// The agent announces compiled code, with its lines, but some milliseconds after it first runs, and
// not at all where it cannot be loaded. So the JVM's own tables are read too, from outside. They
// give rules and names at once, and they alone say what an interpreted frame is running.
#pragma once

#include "runtimes/hotspot/agent_file.h"
#include "runtimes/hotspot/attach.h"
#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/interpreter.h"
#include "stackwalk/sites.h"

struct tasks;

enum agent_stage { AGENT_AWAITS_JVM, AGENT_IS_LOADING, AGENT_IS_SETTLED };

struct jvm {
    struct process *process;
    struct hotspot_access access;
    const struct binary *library;
    uint64_t bias;

    bool has_tables, has_code_cache, has_interpreter, is_denied, is_gone;
    uint64_t sought_at;
    struct hotspot vm;
    struct code_cache code_cache;
    struct interpreter interpreter;

    VEC(struct code_blob) known_blobs; // in order of address
    struct jit_source *blobs;          // see jvm_blobs.c
    struct map methods;                // see jvm_methods.c
    struct map method_codes, method_frames;

    enum agent_stage agent_stage;
    enum attach_setting attach_setting;
    struct jvm_attach attach;
    struct agent_copy agent_copy;
    char *agent_problem;
};

// jvm.c
struct jvm *jvm_create(struct process *process, const struct binary *library, uint64_t bias);
void jvm_destroy(struct jvm *jvm);
// Reads whichever of the tables above are still missing, since the JVM sets them up as it starts.
void jvm_seek_tables(struct jvm *jvm);
void jvm_report_problems(const struct jvm *jvm, struct profile *profile);

// jvm_agent.c: attaches to a JVM that was not launched with the agent.
// Call often. Returns whether that is still going on.
bool jvm_agent_load(struct jvm *jvm, struct tasks *tasks);
void jvm_agent_give_up(struct jvm *jvm);

// jvm_blobs.c: the blobs in the code cache, and their functions, which have no lines.
bool jvm_blobs_find(struct jvm *jvm, uint64_t address, struct code_blob *blob);
struct jit_function *jvm_blobs_function(struct jvm *jvm, struct profile *profile,
                                        const struct code_blob *blob);

// jvm_methods.c: the profile's frame for an interpreted one with these words, or 0.
uint32_t jvm_methods_frame(struct jvm *jvm, struct profile *profile,
                           const uint64_t words[FRAME_WORD_COUNT], uint64_t time);
void jvm_methods_deinit(struct jvm *jvm);

// jvm_sites.c: rules for generated code. `announced` is the agent's rule, or NULL.
// False if the code is not the JVM's.
bool jvm_sites_examine(struct site_finder *finder, struct site *site,
                       const struct frame_rule *announced);
bool jvm_sites_second_rule(struct site_finder *finder, struct site *site, struct frame_rule *rule);
// For a return address that no call comes before.
enum call_check jvm_sites_check_return(struct site_finder *finder, const struct site *site);
