// The settings say what a handle writes, and where, as its options and the environment ask.
#pragma once

#include "jitscope.h"

#include <stdbool.h>
#include <sys/types.h>

struct settings {
    uint32_t outputs;
    pid_t other_pid; // 0 if the code runs in the calling process
    char *directory; // owned
    bool obeys_recorder;
};

int settings_init(struct settings *settings, const struct jitscope_options *given);
void settings_deinit(struct settings *settings);
// False once a recorder that asked through the environment has ended.
bool settings_recorder_is_there(const struct settings *settings);
