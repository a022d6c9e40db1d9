#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/recording.h"
#include "cli/summary.h"
#include "cli/terminal.h"
#include "push/pusher.h"

#include <errno.h>
#include <unistd.h>

#define CREDENTIALS_VARIABLE "JITSCOPE_PUSH_CREDENTIALS"

static const char help[] =
    "Usage: jitscope record [OPTIONS] -- COMMAND [ARG...]\n"
    "       jitscope record [OPTIONS] -p PID[,PID...] | --cgroup PATH | -a\n"
    "\n"
    "Profiles a command or running processes, with every thread and process that they start,\n"
    "or all that runs in a cgroup or on the machine.\n"
    "Ctrl-C ends the recording. The exit status is the command's, or 125 if jitscope fails.\n"
    "\n"
    "  -o, --output FILE         default: jitscope.data; an existing one becomes "
    "FILE.old\n" RECORDING_HELP "  -q, --quiet               print errors only\n"
    "\n"
    "Long runs:\n"
    "      --rotate SECONDS      write a series of profiles, FILE.TIME, each this long\n"
    "      --keep COUNT          remove all but the newest of them\n"
    "      --push URL            send each to a Pyroscope server (default: --rotate 15 --keep 20)\n"
    "      --service NAME        the service that they belong to\n"
    "      --label KEY=VALUE     a further label; may be repeated\n"
    "      --tenant ID           for a server that has several\n"
    "      --push-credentials FILE  holds USER:PASSWORD or a token, as may " CREDENTIALS_VARIABLE
    "\n"
    "      --push-ca FILE        trust these certificates, and not the system's\n"
    "      --push-queue COUNT    how many may wait for the server (default: 40)\n"
    "\n"
    "Examples:\n"
    "  jitscope record -- node app.js\n"
    "  jitscope record --wall -- npm test\n"
    "  jitscope record -p 1234 -d 10\n"
    "  sudo jitscope record --cgroup /system.slice/app.service -F 99 --rotate 60 --keep 60\n";

enum {
    OPTION_ROTATE = FIRST_RECORDER_OPTION,
    OPTION_KEEP,
    OPTION_PUSH,
    OPTION_SERVICE,
    OPTION_LABEL,
    OPTION_TENANT,
    OPTION_CREDENTIALS,
    OPTION_AUTHORITIES,
    OPTION_QUEUE
};
enum { PUSHED_SECONDS = 15, PUSHED_KEPT = 20, USUAL_QUEUE_SIZE = 40, LARGEST_QUEUE_SIZE = 500 };

#define SHORTEST_ROTATION (100 * MILLISECOND)

static const struct option options[] = {
    RECORDING_OPTIONS,
    {"output", required_argument, NULL, 'o'},
    {"rotate", required_argument, NULL, OPTION_ROTATE},
    {"keep", required_argument, NULL, OPTION_KEEP},
    {"push", required_argument, NULL, OPTION_PUSH},
    {"service", required_argument, NULL, OPTION_SERVICE},
    {"label", required_argument, NULL, OPTION_LABEL},
    {"tenant", required_argument, NULL, OPTION_TENANT},
    {"push-credentials", required_argument, NULL, OPTION_CREDENTIALS},
    {"push-ca", required_argument, NULL, OPTION_AUTHORITIES},
    {"push-queue", required_argument, NULL, OPTION_QUEUE},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct request {
    struct recording recording;
    struct push_options push;
    const char *credentials_path;
    struct buffer credentials;
    bool has_push_option, is_quiet;
};

static void request_deinit(struct request *request)
{
    recording_deinit(&request->recording);
    vec_deinit(&request->push.target.labels);
    buffer_deinit(&request->credentials);
}

static bool take_option(struct request *request, int option)
{
    struct session_options *session = &request->recording.session;
    struct push_options *push = &request->push;
    request->has_push_option |= option >= OPTION_PUSH && option <= OPTION_QUEUE;
    switch (option) {
    case 'o':
        return parse_output_path(optarg, &session->output_path);
    case 'q':
        request->is_quiet = true;
        return true;
    case OPTION_ROTATE:
        return parse_period("--rotate", optarg, &session->rotation);
    case OPTION_KEEP:
        return parse_integer("--keep", optarg, 1, UINT32_MAX, &session->kept_count);
    case OPTION_PUSH:
        push->target.url = optarg;
        return true;
    case OPTION_SERVICE:
        push->target.service = optarg;
        return true;
    case OPTION_LABEL:
        vec_push(&push->target.labels, optarg);
        return true;
    case OPTION_TENANT:
        push->target.tenant = optarg;
        return true;
    case OPTION_CREDENTIALS:
        request->credentials_path = optarg;
        return true;
    case OPTION_AUTHORITIES:
        push->authorities = optarg;
        return true;
    case OPTION_QUEUE:
        return parse_integer("--push-queue", optarg, 1, LARGEST_QUEUE_SIZE, &push->queue_size);
    default:
        return recording_take_option(&request->recording, option);
    }
}

static bool check_series(struct request *request, struct error *error)
{
    struct session_options *session = &request->recording.session;
    if (request->has_push_option && !request->push.target.url)
        return error_set(error, "those options are for --push. Add --push URL.");
    if (request->push.target.url) {
        session->rotation = session->rotation ? session->rotation : PUSHED_SECONDS * SECOND;
        session->kept_count = session->kept_count ? session->kept_count : PUSHED_KEPT;
    }
    if (session->kept_count && !session->rotation)
        return error_set(error, "--keep is for a series of profiles. Add --rotate SECONDS.");
    if (session->rotation && session->rotation < SHORTEST_ROTATION)
        return error_set(error, "--rotate takes at least 0.1 seconds.");
    if (session->rotation && span_starts_with(span_of(session->output_path), "/dev/") &&
        !span_starts_with(span_of(session->output_path), "/dev/shm/"))
        return error_set(error,
                         "--rotate writes a series of files, so -o must name a place for those.");
    return true;
}

// The command must not inherit them.
static bool read_credentials(struct request *request, struct error *error)
{
    struct buffer *text = &request->credentials;
    const char *variable = getenv(CREDENTIALS_VARIABLE);
    buffer_format(text, "%s", variable ? variable : "");
    unsetenv(CREDENTIALS_VARIABLE);
    if (request->credentials_path && !io_read_file(request->credentials_path, text))
        return error_set(error, "cannot read %s: %s.", request->credentials_path, strerror(errno));
    while (text->count && (*vec_last(text) == '\n' || *vec_last(text) == '\r'))
        text->count--;
    if (strcspn(buffer_text(text), "\r\n") != text->count ||
        (request->credentials_path && !text->count))
        return error_set(error,
                         "the credentials for --push must be one line: USER:PASSWORD, or a token.");
    request->push.credentials = text->count ? buffer_text(text) : NULL;
    if (text->count && span_starts_with(span_of(request->push.target.url), "http://"))
        say_warning("The credentials will be sent unencrypted. Use an https:// URL.");
    const char *authorities = request->push.authorities;
    return !authorities || access(authorities, R_OK) == 0 ||
           error_set(error, "cannot read %s: %s.", authorities, strerror(errno));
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

static void show_warning(const char *message)
{
    flockfile(stderr);
    say_warning("%s", message);
    funlockfile(stderr);
}

static void push_file(void *pusher, const char *path)
{
    pusher_add(pusher, path);
}

static bool prepare(struct request *request, struct error *error)
{
    struct session_options *session = &request->recording.session;
    session->show_progress = request->is_quiet ? show_no_progress : progress_show;
    session->show_error = show_error;
    if (!check_series(request, error))
        return false;
    if (!request->push.target.url)
        return true;
    session->take_file = push_file;
    return read_credentials(request, error) &&
           (session->context = pusher_create(&request->push, error));
}

static void summarise(const struct session_options *session, const struct session_result *result)
{
    if (result->still_running)
        say_warning("The command did not end when it was asked to, and is still running as "
                    "process %d.",
                    result->still_running);
    if (result->has_lost_cgroup)
        say("the cgroup was removed, which ended the recording");
    summary_say(session->output_path, session->rotation ? result->file_count : 0, &result->totals);
}

int record_command(int count, char **arguments)
{
    CLEANUP(request_deinit)
    struct request request = {
        .recording.session.output_path = DEFAULT_PROFILE_PATH,
        .push = {.queue_size = USUAL_QUEUE_SIZE, .warn = show_warning},
    };
    for (int option; (option = next_option(count, arguments, RECORDING_LETTERS "o:qh", options)) !=
                     OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!take_option(&request, option))
            return EXIT_RECORDER_FAILED;
    }
    if (!recording_complete(&request.recording, arguments))
        return EXIT_RECORDER_FAILED;
    struct error error;
    if (!prepare(&request, &error)) {
        say_error("%s", error.message);
        return EXIT_RECORDER_FAILED;
    }

    const struct session_options *session = &request.recording.session;
    struct session_result result = session_run(session);
    progress_clear();
    if (session->context) {
        struct push_totals totals = pusher_destroy(session->context);
        if (totals.dropped || (result.is_recorded && !request.is_quiet))
            say("pushed %s profile%s, and dropped %s", text_count(totals.sent).text,
                text_plural(totals.sent), text_count(totals.dropped).text);
    }
    if (result.is_recorded && !request.is_quiet)
        summarise(session, &result);
    return result.exit_status;
}
