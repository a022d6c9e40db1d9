// `record` and `import` print a summary when they have written a profile.
#pragma once

#include "session/session.h"

// `path` may stand for a series of `file_count` files. Otherwise that is 0.
void summary_say(const char *path, uint64_t file_count, const struct session_progress *totals);
