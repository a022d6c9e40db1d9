// A session is one stream of events from a .NET process. The runtime ends it with a rundown when it
// is asked to, or when it exits. If jitscope dies, the runtime ends it as soon as it cannot write.
#pragma once

#include "runtimes/dotnet/diagnostics.h"
#include "runtimes/dotnet/nettrace.h"

// All zeros is one that is not open.
struct event_session {
    bool is_open, was_answered, was_refused;
    int fd, stop_fd;
    uint64_t id;
    struct buffer unparsed;
    struct nettrace stream;
};

bool event_session_open(struct event_session *session, const struct target *target,
                        const char *path, struct session_request request);
void event_session_close(struct event_session *session);
// Does nothing until the session has been answered, or if it is stopping already.
void event_session_stop(struct event_session *session, const struct target *target,
                        const char *path);
// Takes what has arrived, waiting that long at most for more each time. Closes a session that is
// over.
void event_session_read(struct event_session *session, int patience_ms, uint64_t deadline,
                        nettrace_visitor *visit, void *context);
