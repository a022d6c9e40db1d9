#include "push/requests.h"

#include "base/clock.h"
#include "base/io.h"
#include "exports/compression.h"
#include "exports/pprof.h"
#include "profile/reader.h"
#include "unwind/walk_end.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    MOST_SAMPLES = 16000,
    LARGEST_BODY = 1 << 20, // half of the burst that all of a tenant's senders share
    GZIP_LEVEL = 6,
};

static string_id program_of(const struct profile *profile, const struct trace *trace)
{
    return profile->processes.items[profile->threads.items[trace->thread].process].name;
}

// Stacks that were first seen together share most of their frames.
static int by_stack_and_labels(const void *left, const void *right, void *profile)
{
    const struct trace *a = left, *b = right;
    if (a->stack != b->stack)
        return COMPARE(a->stack, b->stack);
    if (program_of(profile, a) != program_of(profile, b))
        return COMPARE(program_of(profile, a), program_of(profile, b));
    return COMPARE(map_pair_key(a->state, stack_status_of(a->end)),
                   map_pair_key(b->state, stack_status_of(b->end)));
}

static void merge_threads(struct selection *selection, struct profile *profile)
{
    struct trace *traces = selection->traces.items;
    if (!traces)
        return;
    qsort_r(traces, selection->traces.count, sizeof *traces, by_stack_and_labels, profile);
    size_t kept = 0;
    vec_each (trace, &selection->traces) {
        if (kept && by_stack_and_labels(&traces[kept - 1], trace, profile) == 0)
            amount_add(&traces[kept - 1].amount, trace->amount);
        else
            traces[kept++] = *trace;
    }
    selection->traces.count = kept;
}

static void add_bodies(struct push_requests *requests, const struct selection *selection,
                       struct pprof_part part, struct buffer *plain)
{
    // The server takes two profiles of one series and one time for copies, and keeps only one.
    struct pprof_part timed = part;
    timed.wall_time += requests->bodies.count * MILLISECOND;
    plain->count = 0;
    if (part.count <= MOST_SAMPLES)
        pprof_append_part(plain, selection, &timed);
    if (part.count > MOST_SAMPLES || (plain->count > LARGEST_BODY && part.count > 1)) {
        size_t half = part.count / 2;
        add_bodies(requests, selection, (struct pprof_part){part.traces, half, part.wall_time},
                   plain);
        add_bodies(requests, selection,
                   (struct pprof_part){part.traces + half, part.count - half, part.wall_time},
                   plain);
        return;
    }
    vec_push(&requests->bodies, (struct buffer){0});
    gzip_append(vec_last(&requests->bodies), buffer_span(plain), GZIP_LEVEL);
}

bool push_requests_init(struct push_requests *requests, const struct pyroscope_target *target,
                        int fd, struct error *error)
{
    struct stat status;
    AUTO_BUFFER bytes = {0}, plain = {0};
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(selection_deinit) struct selection selection = {0};
    ON_OUT_OF_MEMORY
        return error_set(error, "out of memory");
    if (fstat(fd, &status) != 0 || !io_read_at(fd, 0, (size_t)status.st_size, &bytes))
        return error_set(error, "its file could not be read: %s", strerror(errno));
    if (!profile_read(&profile, buffer_span(&bytes), "its file", error))
        return false;
    pyroscope_append_url(&requests->url, target, &profile);
    buffer_text(&requests->url);
    for (uint32_t event = 1; event < MAX(profile.events.count, 2); event++) {
        if (event > 1 && !profile_event_is_runtimes(&profile, event) &&
            !profile_event_is_runtimes(&profile, 1))
            continue;
        struct filter filter = {
            .event =
                event > 1 ? profile_text(&profile, profile.events.items[event].name).data : NULL};
        selection_deinit(&selection);
        if (!selection_init(&selection, &profile, &filter, error))
            return false;
        merge_threads(&selection, &profile);
        add_bodies(requests, &selection,
                   (struct pprof_part){selection.traces.items, selection.traces.count,
                                       pyroscope_start_of(&profile)},
                   &plain);
    }
    return true;
}

void push_requests_deinit(struct push_requests *requests)
{
    buffer_deinit(&requests->url);
    vec_each (body, &requests->bodies)
        buffer_deinit(body);
    vec_deinit(&requests->bodies);
}
