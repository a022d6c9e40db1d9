// These functions speak HotSpot's attach protocol, far enough to load an agent. They never block.
//
// A JVM opens its socket when it gets SIGQUIT and finds a trigger file. That signal kills a JVM
// that has no handler for it, and otherwise may print a thread dump. So it is sent at most once,
// and only when it is known to be safe.
#pragma once

#include "base/error.h"
#include "target/target.h"

enum attach_setting { ATTACH_UNKNOWN, ATTACH_ENABLED, ATTACH_DISABLED };
enum attach_progress { ATTACH_PENDING, ATTACH_ANSWERED, ATTACH_FAILED };

struct jvm_attach {
    const struct target *target;
    uint64_t started_at, signalled_at;
    int trigger_directory_fd, socket_fd;
    struct buffer reply;
};

// Whether the JVM is far enough into its start to be asked anything.
bool jvm_attach_is_ready(const struct target *target);
// From the counters that the JVM shares, for when its memory cannot be read.
enum attach_setting jvm_attach_read_setting(const struct target *target);

void jvm_attach_init(struct jvm_attach *attach, const struct target *target);
// May wait briefly, so that a signal which is on its way still finds the trigger file.
void jvm_attach_deinit(struct jvm_attach *attach);
// Call until it is no longer pending. If it is answered, `*status` is what the agent returned, and
// it may be called again for another try. `setting` must be known to be enabled for a signal.
enum attach_progress jvm_attach_load(struct jvm_attach *attach, enum attach_setting setting,
                                     const char *agent_path, const char *options, int *status,
                                     struct error *error);
