#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "views/health.h"

#include <sys/stat.h>

static const char help[] =
    "Usage: jitscope record [OPTIONS] -- COMMAND [ARG...]\n"
    "       jitscope record [OPTIONS] -p PID[,PID...] | --cgroup PATH | -a\n"
    "\n"
    "Profiles a command or running processes, with every thread and process that they start,\n"
    "or all that runs in a cgroup or on the machine.\n"
    "Ctrl-C ends the recording. The exit status is the command's, or 125 if jitscope fails.\n"
    "\n"
    "  -p, --pid PID[,PID...]    attach to running processes\n"
    "  -G, --cgroup PATH         a container or a service: its cgroup's directory, or its\n"
    "                            path as in /proc/PID/cgroup; needs root\n"
    "  -a, --all-cpus            the whole machine; needs root\n"
    "  -o, --output FILE         default: jitscope.data; an existing one becomes FILE.old\n"
    "  -d, --duration SECONDS    stop after this long, and send the command SIGTERM\n"
    "  -F, --freq HZ             samples a second (default: 999)\n"
    "  -c, --count PERIOD        sample once in this many events instead\n"
    "  -e, --event EVENT[,...]   cpu-clock (default), page-faults, cycles and others\n"
    "      --unwind MODE         how to get stacks:\n"
    "                              auto   the default: bpf where permitted, else dwarf\n"
    "                              bpf    unwind in the kernel; the cheapest, but needs root\n"
    "                              dwarf  copy the stack and unwind it; works for any code\n"
    "                              fp     follow frame pointers; needs code that keeps them\n"
    "      --stack-size BYTES    how much of the stack dwarf copies (default: up to 65528)\n"
    "      --no-deferred-chains  make fp walk in the interrupt, as older kernels do\n"
    "      --debug-dir DIR       also look for debug files here\n"
    "      --no-debug-info       leave out the lines and inlined calls of native code\n"
    "      --all-code            store the machine code of even the coldest native functions\n"
    "      --embed-source        copy the sampled source files into the profile\n"
    "      --no-setup            leave the command's environment alone, and load no agent\n"
    "  -q, --quiet               print errors only\n"
    "\n"
    "Examples:\n"
    "  jitscope record -- node app.js\n"
    "  jitscope record -- npm test\n"
    "  jitscope record -p 1234 -d 10\n"
    "  sudo jitscope record --cgroup /system.slice/app.service -d 30\n";

enum {
    OPTION_UNWIND = 256,
    OPTION_STACK_SIZE,
    OPTION_NO_DEFERRED_CHAINS,
    OPTION_DEBUG_DIRECTORY,
    OPTION_NO_DEBUG_INFO,
    OPTION_ALL_CODE,
    OPTION_EMBED_SOURCE,
    OPTION_NO_SET_UP,
};

enum { DEFAULT_FREQUENCY = 999, LARGEST_PROFILE_TO_CHECK = 32 << 20 };

static const struct option options[] = {
    {"pid", required_argument, NULL, 'p'},
    {"cgroup", required_argument, NULL, 'G'},
    {"all-cpus", no_argument, NULL, 'a'},
    {"output", required_argument, NULL, 'o'},
    {"duration", required_argument, NULL, 'd'},
    {"freq", required_argument, NULL, 'F'},
    {"count", required_argument, NULL, 'c'},
    {"event", required_argument, NULL, 'e'},
    {"unwind", required_argument, NULL, OPTION_UNWIND},
    {"stack-size", required_argument, NULL, OPTION_STACK_SIZE},
    {"no-deferred-chains", no_argument, NULL, OPTION_NO_DEFERRED_CHAINS},
    {"debug-dir", required_argument, NULL, OPTION_DEBUG_DIRECTORY},
    {"no-debug-info", no_argument, NULL, OPTION_NO_DEBUG_INFO},
    {"all-code", no_argument, NULL, OPTION_ALL_CODE},
    {"embed-source", no_argument, NULL, OPTION_EMBED_SOURCE},
    {"no-setup", no_argument, NULL, OPTION_NO_SET_UP},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct request {
    struct session_options session;
    VEC(pid_t) pids;
    bool is_quiet;
};

static void request_deinit(struct request *request)
{
    vec_deinit(&request->pids);
}

static bool add_pid(struct request *request, const char *text)
{
    uint64_t pid;
    return parse_integer("-p", text, 1, INT32_MAX, &pid) && vec_push(&request->pids, (pid_t)pid);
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

static bool add_event(struct request *request, const char *name)
{
    struct sampling_options *sampling = &request->session.sampling;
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

static bool add_each(struct request *request, const char *list,
                     bool (*add)(struct request *request, const char *item))
{
    struct cursor items = cursor_over(span_of(list));
    do {
        struct span item = cursor_until(&items, ',');
        AUTO_FREE char *text = memory_copy(item.data, item.size);
        if (!text || !add(request, text))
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

static bool parse_recording_time(const char *text, uint64_t *duration)
{
    const char *end;
    if (parse_duration(text, &end, duration) && !*end && *duration)
        return true;
    say_error("-d takes a number of seconds above 0, such as 10 or 0.5, not '%s'.", text);
    return false;
}

static bool take_option(struct request *request, int option)
{
    struct session_options *session = &request->session;
    uint64_t size;
    switch (option) {
    case 'p':
        return add_each(request, optarg, add_pid);
    case 'G':
        return set_cgroup(session, optarg);
    case 'a':
        session->is_machine_wide = true;
        return true;
    case 'e':
        return add_each(request, optarg, add_event);
    case 'o':
        session->output_path = optarg;
        return true;
    case 'd':
        return parse_recording_time(optarg, &session->duration);
    case 'F':
        return parse_integer("-F", optarg, 1, 1000000, &session->sampling.frequency);
    case 'c':
        return parse_integer("-c", optarg, 1, INT64_MAX, &session->sampling.period);
    case 'q':
        request->is_quiet = true;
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
    case OPTION_DEBUG_DIRECTORY:
        session->details.debug_directory = optarg;
        return true;
    case OPTION_NO_DEBUG_INFO:
        session->details.skips_debug_info = true;
        return true;
    case OPTION_ALL_CODE:
        session->details.keeps_all_code = true;
        return true;
    case OPTION_EMBED_SOURCE:
        session->details.embeds_source = true;
        return true;
    case OPTION_NO_SET_UP:
        session->no_set_up = true;
        return true;
    default:
        return false;
    }
}

static void show_no_progress(const struct session_progress *progress)
{
    (void)progress;
}

static void show_error(const struct error *error)
{
    progress_clear();
    say_error("%s", error->message);
}

static bool has_one_target(const struct request *request, bool has_command)
{
    const char *given[4];
    size_t count = 0;
    if (has_command)
        given[count++] = "a command";
    if (request->pids.count)
        given[count++] = "-p";
    if (request->session.cgroup)
        given[count++] = "--cgroup";
    if (request->session.is_machine_wide)
        given[count++] = "-a";
    if (!count)
        say_error("nothing to record: give a command after --, a process with -p, --cgroup or -a. "
                  "See `jitscope record --help`.");
    else if (count > 1)
        say_error("give %s or %s, not both.%s See `jitscope record --help`.", given[0], given[1],
                  has_command ? " To stop after a time, use -d." : "");
    return count == 1;
}

static bool complete_request(struct request *request, char **command)
{
    struct session_options *session = &request->session;
    if (!has_one_target(request, *command))
        return false;
    session->command = *command ? command : NULL;
    session->pids = request->pids.items;
    session->pid_count = request->pids.count;
    session->show_progress = request->is_quiet ? show_no_progress : progress_show;
    session->show_error = show_error;
    return session->sampling.event_count || add_event(request, "cpu-clock");
}

// Reading the file back shows the user what `report` will find in it.
static void describe_health(const char *path, struct buffer *summary)
{
    struct stat status;
    CLEANUP(input_deinit) struct input input = {0};
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > LARGEST_PROFILE_TO_CHECK || !input_add_path(&input, path) ||
        !input_load(&input))
        return;
    input_say_warnings(&input);
    struct span why_not =
        profile_text(&input.profile, profile_fact(&input.profile, FACT_WHY_NOT_BPF)->text);
    if (why_not.size)
        say("used --unwind dwarf, since %s", why_not.data);
    CLEANUP(health_deinit) struct health health;
    health_init(&health, &input.selection);
    uint64_t total = input.selection.total.samples;
    if (total)
        buffer_format(summary, " (%s named, %s with complete stacks)",
                      text_percent(health.named, total).text,
                      text_percent(health.stacks[STACK_COMPLETE], total).text);
}

static void summarise(const char *path, const struct session_result *result)
{
    AUTO_BUFFER health = {0};
    describe_health(path, &health);
    if (result->still_running)
        say_warning("The command did not end when it was asked to, and is still running as "
                    "process %d.",
                    result->still_running);
    if (result->has_lost_cgroup)
        say("the cgroup was removed, which ended the recording");
    const struct session_progress *totals = &result->totals;
    say("%s sample%s in %.1f s%s written to %s (%s)", text_count(totals->sample_count).text,
        text_plural(totals->sample_count), (double)totals->elapsed / SECOND, buffer_text(&health),
        path, text_bytes(totals->file_size).text);
    AUTO_BUFFER option = {0};
    if (strcmp(path, DEFAULT_PROFILE_PATH) != 0) {
        buffer_format(&option, " -i ");
        text_append_shell_word(&option, span_of(path));
    }
    say("next: jitscope report%s", buffer_text(&option));
}

int record_command(int count, char **arguments)
{
    CLEANUP(request_deinit)
    struct request request = {
        .session = {.output_path = DEFAULT_PROFILE_PATH, .sampling.frequency = DEFAULT_FREQUENCY},
    };
    for (int option;
         (option = next_option(count, arguments, "+p:G:ao:d:F:c:e:qh", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!take_option(&request, option))
            return EXIT_RECORDER_FAILED;
    }
    if (!complete_request(&request, arguments + optind))
        return EXIT_RECORDER_FAILED;

    struct session_result result = session_run(&request.session);
    progress_clear();
    if (result.is_recorded && !request.is_quiet)
        summarise(request.session.output_path, &result);
    return result.exit_status;
}
