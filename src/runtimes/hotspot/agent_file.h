// The JVM agent is embedded in this program. These functions provide it as a file that a JVM can
// load.
#pragma once

#include "target/target.h"

// Empty if jitscope was built without a JDK.
struct span jvm_agent_bytes(void);

// A copy that stays, and that every user can read: a JVM does not start if its agent is missing,
// and the command's descendants may start one long after the recording.
bool jvm_agent_find_lasting(struct buffer *path);

// A copy inside a process's own root, for as long as it takes to load it.
struct agent_copy {
    int directory_fd; // -1 if there is none
    char path[96];
};

bool agent_copy_create(struct agent_copy *copy, const struct target *target);
void agent_copy_remove(struct agent_copy *copy);
