// These functions ask a .NET process for events over its diagnostics socket, as dotnet-trace does.
// Each request takes a connection, and a session's events follow the answer on that.
#pragma once

#include "target/target.h"

enum { DIAGNOSTICS_ANSWER_SIZE = 28 };

struct session_request {
    bool follows_loads;      // otherwise it has only the rundown at its end, of all that is loaded
    bool is_for_old_runtime; // before .NET 8, which cannot leave out each event's stack
};

// Where the process listens, or NULL. The caller frees it.
char *diagnostics_find_socket(const struct target *target);
// These return the connection, or -1.
int diagnostics_start_session(const struct target *target, const char *path,
                              struct session_request request);
int diagnostics_stop_session(const struct target *target, const char *path, uint64_t id);
// False if the runtime refused.
bool diagnostics_parse_answer(struct span answer, uint64_t *id);
