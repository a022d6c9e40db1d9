// Attaching to a process covers the children that it starts from then on. These functions are about
// those that it already has.
#pragma once

#include "profile/profile.h"
#include "target/procfs.h"

// Appends the running descendants of these processes, other than the recorder and any of their own.
void descendants_list(const thread_ids *ancestors, thread_ids *found);
// `reason` is a sentence that ends the warning.
void descendants_warn_of(const thread_ids *left_out, const char *reason, struct profile *profile);
