// A recorder that is killed, or is outlived by its command, leaves files in /tmp. A later one
// removes those that can be shown to be jitscope's, and to be of no more use.
#pragma once

#include "runtimes/common/hook_directory.h"

#include <stdint.h>

// Notes a file in /tmp that has to stay for now, so that a sweep may remove it.
void sweep_note(const struct hook_directory *hooks, const char *path, uint64_t inode);
void sweep_run(void);
