// The loader puts the agent into a JVM that was not launched with it, a step at each call.
#pragma once

#include "runtimes/common/reader.h"
#include "runtimes/hotspot/agent_file.h"
#include "runtimes/hotspot/attach.h"
#include "runtimes/hotspot/jvm.h"

// All zeros is ready for use.
struct agent_loader {
    enum { AGENT_AWAITS_JVM, AGENT_IS_LOADING, AGENT_IS_SETTLED } stage;
    enum attach_setting attach_setting;
    struct jvm_attach attach;
    struct agent_copy copy;
    struct buffer options;
    char *problem; // why it failed, or NULL
};

struct agent_tasks {
    bool announces;
    vm_event_set events;
};

// Call often, once the JVM is ready. Returns whether it is still going on.
bool agent_loader_advance(struct agent_loader *loader, struct jvm *jvm, struct vm_host *host,
                          struct agent_tasks tasks);
void agent_loader_stop(struct agent_loader *loader);
void agent_loader_deinit(struct agent_loader *loader);
