#include "cli/recording.h"

#include "base/cursor.h"
#include "cli/terminal.h"

enum { DEFAULT_FREQUENCY = 999, SHORTEST_CLOCK_PERIOD = 10000 };

void recording_deinit(struct recording *recording)
{
    vec_deinit(&recording->pids);
    vec_deinit(&recording->jit_paths);
}

static bool add_pid(struct recording *recording, const char *text)
{
    uint64_t pid;
    if (!parse_integer("-p", text, 1, INT32_MAX, &pid))
        return false;
    vec_push(&recording->pids, (pid_t)pid);
    return true;
}

static bool set_cgroup(struct session_options *session, const char *path)
{
    // An unset shell variable must not stand for the whole machine.
    if (!*path)
        say_error("--cgroup takes a path, and was given an empty one.");
    else if (session->cgroup)
        say_error("give --cgroup only once. A cgroup includes those below it.");
    else
        session->cgroup = path;
    return session->cgroup == path;
}

static bool add_event(struct recording *recording, const char *name)
{
    struct sampling_options *sampling = &recording->session.sampling;
    struct error error;
    const struct event_kind *kind = event_kind_find(name, &error);
    for (size_t i = 0; i < sampling->event_count; i++) {
        if (sampling->events[i] == kind)
            return true;
    }
    if (kind && sampling->event_count < MOST_EVENTS) {
        sampling->events[sampling->event_count++] = kind;
        return true;
    }
    if (kind)
        error_set(&error, "at most %d events can be recorded at once.", MOST_EVENTS);
    say_error("%s", error.message);
    return false;
}

static bool add_each(struct recording *recording, const char *list,
                     bool (*add)(struct recording *recording, const char *item))
{
    struct cursor items = cursor_over(span_of(list));
    do {
        struct span item = cursor_until(&items, ',');
        AUTO_FREE char *text = memory_copy(item.data, item.size);
        if (!add(recording, text))
            return false;
    } while (cursor_left(&items));
    return true;
}

static bool parse_unwind_mode(const char *text, enum unwind_mode *mode)
{
    for (*mode = 0; *mode < ARRAY_LENGTH(unwind_mode_names); ++*mode) {
        if (strcmp(text, unwind_mode_names[*mode]) == 0)
            return true;
    }
    say_error("--unwind takes auto, bpf, dwarf or fp, not '%s'.", text);
    return false;
}

bool details_take_option(struct detail_options *details, int option)
{
    if (option == OPTION_DEBUG_DIRECTORY)
        details->debug_directory = optarg;
    details->skips_debug_info |= option == OPTION_NO_DEBUG_INFO;
    details->keeps_all_code |= option == OPTION_ALL_CODE;
    details->embeds_source |= option == OPTION_EMBED_SOURCE;
    return option >= OPTION_DEBUG_DIRECTORY && option <= OPTION_EMBED_SOURCE;
}

bool recording_take_option(struct recording *recording, int option)
{
    struct session_options *session = &recording->session;
    uint64_t size;
    switch (option) {
    case 'p':
        return add_each(recording, optarg, add_pid);
    case OPTION_SUBPROCESSES:
        session->has_subprocesses = true;
        return true;
    case OPTION_JIT:
        vec_push(&recording->jit_paths, optarg);
        return true;
    case OPTION_JIT_EVENTS:
        session->has_jit_events = true;
        return true;
    case 'G':
        return set_cgroup(session, optarg);
    case 'a':
        session->is_machine_wide = true;
        return true;
    case 'e':
        return add_each(recording, optarg, add_event);
    case 'd':
        return parse_period("-d", optarg, &session->duration);
    case 'F':
        return parse_integer("-F", optarg, 1, 1000000, &session->sampling.frequency);
    case 'c':
        return parse_integer("-c", optarg, 1, INT64_MAX, &session->sampling.period);
    case OPTION_WALL:
        session->sampling.counts_waits = true;
        return true;
    case OPTION_UNWIND:
        return parse_unwind_mode(optarg, &session->sampling.unwind);
    case OPTION_STACK_SIZE:
        if (!parse_integer("--stack-size", optarg, 64, UINT16_MAX + 1, &size))
            return false;
        session->sampling.stack_copy_size = (uint32_t)size & ~7U;
        return true;
    case OPTION_NO_DEFERRED_CHAINS:
        session->sampling.no_deferred_chains = true;
        return true;
    case OPTION_SET_UP:
    case OPTION_NO_SET_UP:
        session->full_set_up = option == OPTION_SET_UP;
        session->no_set_up = option == OPTION_NO_SET_UP;
        return true;
    case OPTION_NO_SOURCE_MAPS:
        session->details.skips_source_maps = true;
        return true;
    default:
        return details_take_option(&session->details, option);
    }
}

static bool has_one_target(const struct recording *recording, bool has_command, const char *name)
{
    const char *given[4];
    size_t count = 0;
    if (has_command)
        given[count++] = "a command";
    if (recording->pids.count)
        given[count++] = "-p";
    if (recording->session.cgroup)
        given[count++] = "--cgroup";
    if (recording->session.is_machine_wide)
        given[count++] = "-a";
    if (!count)
        say_error("nothing to record: give a command after --, a process with -p, --cgroup or -a. "
                  "See `jitscope %s --help`.",
                  name);
    else if (count > 1)
        say_error("give %s or %s, not both.%s See `jitscope %s --help`.", given[0], given[1],
                  has_command ? " To stop after a time, use -d." : "", name);
    return count == 1;
}

static bool check_vm_events(struct session_options *session)
{
    struct sampling_options *sampling = &session->sampling;
    const char *name = NULL;
    bool has_other = false;
    for (size_t i = 0; i < sampling->event_count; i++) {
        name = sampling->events[i]->type == EVENT_TYPE_VM ? sampling->events[i]->name : name;
        has_other |= sampling->events[i]->type != EVENT_TYPE_VM;
    }
    // No stack will need unwinding, and this mode takes the least.
    if (!has_other)
        sampling->unwind = UNWIND_FRAME_POINTERS;
    if (name && session->no_set_up)
        say_error("-e %s loads an agent, which --no-setup forbids. Leave one of them out.", name);
    else if (name && sampling->is_cpu_wide)
        say_error("-e %s loads an agent, so it needs a command or -p, and not -a or --cgroup.",
                  name);
    return !name || !(session->no_set_up || sampling->is_cpu_wide);
}

bool recording_complete(struct recording *recording, char **arguments)
{
    struct session_options *session = &recording->session;
    struct sampling_options *sampling = &session->sampling;
    char **command = arguments + optind;
    if (!has_one_target(recording, *command, arguments[0]) ||
        (!sampling->event_count && !add_event(recording, "cpu-clock")))
        return false;
    session->command = *command ? command : NULL;
    sampling->is_cpu_wide = session->cgroup || session->is_machine_wide;
    session->pids = recording->pids.items;
    session->pid_count = recording->pids.count;
    session->jit_paths = recording->jit_paths.items;
    session->jit_path_count = recording->jit_paths.count;
    sampling->frequency = sampling->frequency ? sampling->frequency : DEFAULT_FREQUENCY;
    if (!check_vm_events(session))
        return false;
    if (!sampling->counts_waits || (event_kind_is_clock(sampling->events[0]) &&
                                    sampling_period(sampling) >= SHORTEST_CLOCK_PERIOD))
        return true;
    say_error("--wall counts time, so the first event must be cpu-clock or task-clock, at 100 kHz "
              "or less.");
    return false;
}
