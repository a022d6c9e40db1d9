// This file explains each way in which a stack can be incomplete, and what its reader can do.
#pragma once

#include "profile/profile.h"

// The function whose caller was most often not found.
struct culprit {
    const char *name;
    bool is_runtimes; // a runtime holds or generated it, so the reader cannot change it
};

// Ends with one cause and one remedy count as one. This gives the end that stands for `end`.
unsigned stack_advice_cause(const struct profile *profile, unsigned end);
// Goes on from "5% of samples ". The caller frees it.
char *stack_advice(const struct profile *profile, unsigned end, struct culprit culprit);
