// These functions say what the kernel lets the recorder itself do to other processes.
#pragma once

#include <stdbool.h>

// Whether it has a capability, such as CAP_PERFMON, over the machine and not just a user namespace.
bool privileges_include(unsigned capability);
// Whether it is in the machine's own pid namespace.
bool privileges_show_all_processes(void);
// Starts a child and reads its memory. Returns 0 or an errno.
int privileges_try_reading_child(void);
