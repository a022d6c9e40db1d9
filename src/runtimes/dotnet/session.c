#include "runtimes/dotnet/session.h"

#include "base/clock.h"
#include "base/io.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { READ_SIZE = 256 << 10 };

bool event_session_open(struct event_session *session, const struct target *target,
                        const char *path, struct session_request request)
{
    int fd = diagnostics_start_session(target, path, request);
    *session = (struct event_session){.is_open = fd >= 0, .fd = fd, .stop_fd = -1};
    return session->is_open;
}

void event_session_close(struct event_session *session)
{
    if (!session->is_open)
        return;
    session->is_open = false;
    io_close(&session->fd);
    io_close(&session->stop_fd);
    buffer_deinit(&session->unparsed);
    nettrace_deinit(&session->stream);
}

void event_session_stop(struct event_session *session, const struct target *target,
                        const char *path)
{
    if (session->is_open && session->was_answered && session->stop_fd < 0)
        session->stop_fd = diagnostics_stop_session(target, path, session->id);
}

static void parse(struct event_session *session, nettrace_visitor *visit, void *context)
{
    struct buffer *unparsed = &session->unparsed;
    struct cursor rest = cursor_over(buffer_span(unparsed));
    if (!session->was_answered) {
        session->was_answered =
            diagnostics_parse_answer(cursor_bytes(&rest, DIAGNOSTICS_ANSWER_SIZE), &session->id);
        // A refusal is shorter, and the runtime then hangs up.
        session->was_refused = !session->was_answered;
        session->stream.has_ended = session->was_refused && !rest.failed;
    }
    if (!session->was_answered)
        return;
    size_t taken = rest.offset;
    taken += nettrace_take(&session->stream, cursor_rest(&rest), visit, context);
    vec_drop_first(unparsed, taken);
}

void event_session_read(struct event_session *session, int patience_ms, uint64_t deadline,
                        nettrace_visitor *visit, void *context)
{
    struct buffer *unparsed = &session->unparsed;
    while (session->is_open && clock_now() < deadline &&
           poll(&(struct pollfd){.fd = session->fd, .events = POLLIN}, 1, patience_ms) > 0) {
        vec_reserve(unparsed, unparsed->count + READ_SIZE);
        ssize_t got = read(session->fd, unparsed->items + unparsed->count, READ_SIZE);
        unparsed->count += (size_t)MAX(got, 0);
        if (got > 0)
            parse(session, visit, context);
        if (got == 0 || (got < 0 && errno != EAGAIN) || session->stream.has_ended)
            event_session_close(session);
        // The runtime waits for its rundown to be read, so once data flows, more is worth waiting
        // for.
        patience_ms = MAX(patience_ms, got > READ_SIZE / 8);
    }
}
