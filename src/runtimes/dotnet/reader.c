#include "runtimes/dotnet/reader.h"

#include "base/clock.h"
#include "runtimes/dotnet/methods.h"
#include "runtimes/dotnet/session.h"

#define LONGEST_READ (20 * MILLISECOND)
#define LONGEST_WAIT_AT_END (5 * SECOND)
#define SECOND_RUNDOWN (4 * SECOND)

enum { RUNDOWN_SPACING = 8, STEP_AT_END_MS = 5 };

// No event tells of precompiled code as it is first used. So there is a rundown at the start, at
// the end, and at ever longer intervals in between.
struct attached_dotnet {
    struct methods methods;
    struct vm_announcer *announcer;
    size_t announced_count;
    const struct target *target;
    char *socket;
    struct event_session loads, rundown;
    uint64_t first_polled_at, next_search_at, next_rundown_at, rundown_count;
    bool is_old, has_connected, has_stopped;
};

static void *load(const struct module *module)
{
    (void)module;
    return memory_zeroed(1, 1);
}

static void *attach(const void *layout, struct vm_access access)
{
    (void)layout;
    struct attached_dotnet *dotnet = memory_zeroed(1, sizeof *dotnet);
    dotnet->methods.assemblies.files = access.files;
    dotnet->announcer = access.announcer;
    return dotnet;
}

static void detach(void *vm)
{
    struct attached_dotnet *dotnet = vm;
    event_session_close(&dotnet->loads);
    event_session_close(&dotnet->rundown);
    methods_deinit(&dotnet->methods);
    free(dotnet->socket);
    free(dotnet);
}

static bool describe_announced(void *vm, uint64_t item, bool name_only,
                               struct jit_description *description)
{
    methods_describe(&((struct attached_dotnet *)vm)->methods, item, name_only, description);
    return true;
}

static void announce(struct attached_dotnet *dotnet)
{
    for (size_t *i = &dotnet->announced_count; *i < dotnet->methods.all.count; ++*i) {
        const struct compilation *compilation = &dotnet->methods.all.items[*i];
        dotnet->announcer->announce(dotnet->announcer, dotnet, *i, compilation->code,
                                    MAX(compilation->time, 1));
    }
}

static void open_sessions(struct attached_dotnet *dotnet, uint64_t now)
{
    if (dotnet->loads.was_refused && !dotnet->loads.is_open && !dotnet->is_old) {
        dotnet->is_old = true;
        dotnet->has_connected = false;
    }
    // A busy machine may delay its start, so the search goes on, though less often.
    if (!dotnet->socket && now >= dotnet->next_search_at) {
        dotnet->socket = diagnostics_find_socket(dotnet->target);
        dotnet->next_search_at = now + (now - dotnet->first_polled_at) / 4;
    }
    if (!dotnet->has_connected && dotnet->socket)
        dotnet->has_connected = event_session_open(&dotnet->loads, dotnet->target, dotnet->socket,
                                                   (struct session_request){true, dotnet->is_old});
    if (!dotnet->loads.is_open || !dotnet->loads.was_answered || dotnet->rundown.is_open ||
        now < dotnet->next_rundown_at)
        return;
    event_session_open(&dotnet->rundown, dotnet->target, dotnet->socket,
                       (struct session_request){false, dotnet->is_old});
    dotnet->next_rundown_at =
        now + MAX((now - dotnet->first_polled_at) * RUNDOWN_SPACING, SECOND_RUNDOWN);
    dotnet->rundown_count++;
}

// A rundown names its assemblies last, so nothing is announced before the first is over, nor in the
// middle of another.
static void read_sessions(struct attached_dotnet *dotnet, int patience_ms)
{
    uint64_t deadline = clock_now() + LONGEST_READ;
    event_session_read(&dotnet->rundown, patience_ms, deadline, methods_take_event,
                       &dotnet->methods);
    event_session_stop(&dotnet->rundown, dotnet->target, dotnet->socket);
    event_session_read(&dotnet->loads, patience_ms, deadline, methods_take_event, &dotnet->methods);
    if (dotnet->rundown_count && !dotnet->rundown.is_open && !dotnet->methods.is_in_rundown)
        announce(dotnet);
}

static bool poll(void *vm, struct vm_host *host)
{
    struct attached_dotnet *dotnet = vm;
    uint64_t now = clock_now();
    dotnet->target = host->target;
    dotnet->first_polled_at = dotnet->first_polled_at ? dotnet->first_polled_at : now;
    bool has_own_dump = host->has_jitdump(host) || (host->was_set_up && host->wants_set_up);
    if (host->may_ask && !dotnet->has_stopped && (dotnet->has_connected || !has_own_dump))
        open_sessions(dotnet, now);
    read_sessions(dotnet, 0);
    return dotnet->loads.is_open && dotnet->rundown_count <= dotnet->rundown.is_open;
}

static void stop(void *vm)
{
    struct attached_dotnet *dotnet = vm;
    dotnet->has_stopped = true;
    for (uint64_t end = clock_now() + LONGEST_WAIT_AT_END;
         (dotnet->loads.is_open || dotnet->rundown.is_open) && clock_now() < end;) {
        event_session_stop(&dotnet->loads, dotnet->target, dotnet->socket);
        read_sessions(dotnet, STEP_AT_END_MS);
    }
    event_session_close(&dotnet->loads);
    event_session_close(&dotnet->rundown);
    announce(dotnet);
}

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    const struct attached_dotnet *dotnet = vm;
    if (dotnet->methods.is_full)
        profile_warn(profile, ".NET limit",
                     "The later methods of .NET process %d have no names, because it compiled more "
                     "than jitscope keeps. Record it for a shorter time.",
                     host->target->pid);
    if (!host->lacks_names)
        return;
    profile_warn(
        profile, ".NET",
        ".NET process %d does not announce its methods, so they have no names. %s Otherwise "
        "restart it with `" DOTNET_SWITCHES "`.",
        host->target->pid,
        dotnet->next_search_at ? "It did not answer on its diagnostics socket, which needs a "
                                 "writable /tmp, and which DOTNET_EnableDiagnostics=0 turns off."
                               : "Record without --no-setup, so that jitscope may ask for them.");
}

const struct runtime_reader dotnet_reader = {
    .load = load,
    .attach = attach,
    .detach = detach,
    .describe_announced = describe_announced,
    .poll = poll,
    .stop = stop,
    .report_problems = report_problems,
};
