// A child records a short series of profiles in a private directory, and the browser rereads them.
#include "base/clock.h"
#include "base/io.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/recording.h"
#include "cli/terminal.h"
#include "profile/reader.h"
#include "tui/browser.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char help[] =
    "Usage: jitscope top [OPTIONS] -- COMMAND [ARG...]\n"
    "       jitscope top [OPTIONS] -p PID[,PID...] | --cgroup PATH | -a\n"
    "\n"
    "Shows the hottest functions of the last ten seconds as they change. Enter shows a function's\n"
    "machine code and source, and q leaves, which ends a command. What the command wrote to the\n"
    "terminal is shown afterwards.\n"
    "\n" RECORDING_HELP
    "      --frames WHICH        language (the default, if there are such frames), own or all\n"
    "      --tier NAME           only samples whose innermost language frame ran in this tier\n"
    "      --path-map OLD=NEW    look under NEW for sources that were under OLD\n"
    "\n"
    "Examples:\n"
    "  jitscope top -- node server.js\n"
    "  jitscope top -p 1234\n"
    "  sudo jitscope top --wall --cgroup /system.slice/app.service\n";

static const struct option options[] = {RECORDING_OPTIONS,
                                        PATH_MAP_OPTION,
                                        FRAMES_OPTION,
                                        TIER_OPTION,
                                        {"help", no_argument, NULL, 'h'},
                                        {0}};

enum { FILE_SECONDS = 30, MOST_SHOWN_OUTPUT = 1 << 20, START_POLL_US = 10000 };

struct top {
    struct browser_source source;
    struct input input;
    char *directory, *base;
    bool has_directory;
    int log_fd;
    pid_t recorder;
    int status;
    uint64_t fingerprint; // of the files as they were last read
};

// It must work when memory has run out, so it does without opendir() and glob().
static void remove_files(const struct top *top)
{
    AUTO_CLOSE int fd = open(top->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct dirent64 entries[8];
    for (ssize_t size; (size = getdents64(fd, entries, sizeof entries)) > 0;) {
        for (char *next = (char *)entries; next < (char *)entries + size;) {
            const struct dirent64 *entry = (void *)next;
            unlinkat(fd, entry->d_name, 0);
            next += entry->d_reclen;
        }
    }
    rmdir(top->directory);
}

static void top_deinit(struct top *top)
{
    if (top->has_directory)
        remove_files(top);
    input_deinit(&top->input);
    io_close(&top->log_fd);
    free(top->directory);
    free(top->base);
}

static void show_no_progress(const struct session_progress *progress)
{
    (void)progress;
}

static void show_error(const struct error *error)
{
    say_error("%s", error->message);
}

// The child must never leave for a handler of the viewer's.
static int run_session(const struct session_options *session)
{
    ON_OUT_OF_MEMORY {
        say_out_of_memory();
        return EXIT_RECORDER_FAILED;
    }
    return session_run(session).exit_status;
}

__attribute__((noreturn)) static void record(const struct top *top, struct session_options *session)
{
    pid_t viewer = getppid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(top->log_fd, STDOUT_FILENO);
    if (isatty(STDERR_FILENO))
        dup2(top->log_fd, STDERR_FILENO);
    session->output_path = top->base;
    session->rotation = FILE_SECONDS * SECOND;
    session->kept_count = 1;
    session->details.is_live = true;
    session->show_progress = show_no_progress;
    session->show_error = show_error;
    int status = run_session(session);
    if (getppid() != viewer)
        remove_files(top);
    _exit(status);
}

static bool has_recorder_ended(struct top *top, int flags)
{
    if (top->recorder && TEMP_FAILURE_RETRY(waitpid(top->recorder, &top->status, flags)) != 0)
        top->recorder = 0;
    return !top->recorder;
}

// A file that has only just been begun does not open yet, and the last view then stays.
static bool refresh(struct browser_source *source)
{
    struct top *top = CONTAINER_OF(source, struct top, source);
    bool had_ended = source->has_ended;
    source->has_ended = has_recorder_ended(top, WNOHANG);
    CLEANUP(path_list_deinit) path_list paths = {0};
    series_list(top->base, &paths);
    uint64_t fingerprint = 0;
    struct stat status;
    vec_each (path, &paths)
        fingerprint = fingerprint * 31 + (stat(*path, &status) == 0 ? (uint64_t)status.st_size : 0);
    struct error error;
    CLEANUP(profile_deinit) struct profile fresh = {0};
    if (fingerprint == top->fingerprint ||
        !profile_read_files(&fresh, paths.items, paths.count, &error))
        return had_ended != source->has_ended;
    top->fingerprint = fingerprint;
    map_remove(&fresh.fact_rows,
               interner_find(&fresh.strings, span_of(FACT_WARNING_PREFIX "file")));
    source_library_forget(source->sources);
    profile_deinit(&top->input.profile);
    top->input.profile = fresh;
    fresh = (struct profile){0};
    return true;
}

// A file appears even for a command that then cannot be run.
static bool has_begun(const struct top *top)
{
    return top->fingerprint && profile_fact(&top->input.profile, FACT_END)->number;
}

static bool start(struct top *top, struct session_options *session, struct error *error)
{
    if (!browser_check_terminal(error))
        return false;
    top->directory = memory_format("%s/jitscope-top-XXXXXX", io_temporary_directory());
    top->has_directory = mkdtemp(top->directory);
    if (!top->has_directory || (top->log_fd = io_open_temporary()) < 0)
        return error_set(error, "cannot write to %s: %s. Set TMPDIR.", io_temporary_directory(),
                         strerror(errno));
    top->base = memory_format("%s/profile", top->directory);
    signal(SIGCHLD, SIG_DFL);
    top->recorder = fork();
    if (top->recorder == 0)
        record(top, session);
    return top->recorder > 0 || error_set(error, "cannot start the recorder: %s.", strerror(errno));
}

// It is the command's own, and was bound for this terminal anyway.
static void show_output(int log_fd)
{
    off_t size = lseek(log_fd, 0, SEEK_END);
    if (size > MOST_SHOWN_OUTPUT)
        say("only the last megabyte of the command's output follows");
    char block[16 << 10];
    off_t offset = size - MIN(size, MOST_SHOWN_OUTPUT);
    for (ssize_t got; offset < size && (got = pread(log_fd, block, sizeof block, offset)) > 0;
         offset += got)
        io_write_all(STDOUT_FILENO, (struct span){block, (size_t)got});
}

static void stop_recorder(struct top *top)
{
    if (top->recorder > 0)
        kill(top->recorder, SIGTERM);
    has_recorder_ended(top, 0);
    show_output(top->log_fd);
}

static int record_and_browse(struct top *top, struct session_options *session)
{
    ON_OUT_OF_MEMORY {
        stop_recorder(top);
        say_out_of_memory();
        return EXIT_FAILURE;
    }
    struct error error;
    if (!start(top, session, &error)) {
        say_error("%s", error.message);
        return EXIT_FAILURE;
    }
    for (; !top->source.has_ended && !has_begun(top); refresh(&top->source))
        usleep(START_POLL_US);
    bool can_show = has_begun(top), is_shown = can_show && browser_run(&top->source, &error);
    stop_recorder(top);
    if (can_show && !is_shown)
        say_error("%s", error.message);
    bool has_failed = !WIFEXITED(top->status) || WEXITSTATUS(top->status) == EXIT_RECORDER_FAILED;
    return is_shown && !has_failed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int top_command(int count, char **arguments)
{
    CLEANUP(recording_deinit) struct recording recording = {0};
    CLEANUP(top_deinit) struct top top = {.log_fd = -1};
    for (int option;
         (option = next_option(count, arguments, RECORDING_LETTERS "h", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!(option == OPTION_PATH_MAP || option == OPTION_FRAMES || option == OPTION_TIER
                  ? input_take_option(&top.input, option, optarg)
                  : recording_take_option(&recording, option)))
            return EXIT_MISUSE;
    }
    if (!recording_complete(&recording, arguments))
        return EXIT_MISUSE;
    top.input.sources.profile = &top.input.profile;
    top.input.filter.is_live = true;
    if (!top.input.filter.frames)
        top.input.filter.frames = FRAMES_CLEAREST;
    top.source = (struct browser_source){&top.input.profile, top.input.filter,
                                         .sources = &top.input.sources, .refresh = refresh};
    return record_and_browse(&top, &recording.session);
}
