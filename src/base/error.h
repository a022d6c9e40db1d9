// An error carries a failure to the user, as one message that names the cause and, where known, the
// fix.
#pragma once

#include <stdbool.h>

struct error {
    char message[1024];
};

// Always returns false, so that a failing function can end with `return error_set(...)`.
__attribute__((format(printf, 2, 3))) bool error_set(struct error *error, const char *format, ...);
