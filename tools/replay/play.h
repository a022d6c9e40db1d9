// These functions replay a case. They need no privileges, no process and none of its files.
#pragma once

#include "case.h"

enum replay_walker { WALKER_COPY, WALKER_BPF, WALKER_COUNT };

// All zeros is an empty one.
struct outcome {
    struct buffer frames; // a line for each, with their places
    struct buffer names;  // the same without
    struct buffer sites;  // see recorder_describe_sites()
    const char *end;
    bool is_copied; // the BPF walker did not get by without a copy
};

void outcome_deinit(struct outcome *outcome);
void play_case(const struct replay_case *saved, enum replay_walker walker, struct outcome *outcome);
// Whether the walker gives the frames that the case expects. If not, `problem` says how it differs.
bool play_and_check(const struct replay_case *saved, enum replay_walker walker,
                    struct buffer *problem);
