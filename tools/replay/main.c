#include "base/io.h"
#include "capture.h"
#include "reduce.h"
#include "tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <malloc.h>
#include <stdio.h>

static const char usage[] =
    "Usage: replay run CASE...\n"
    "       replay save [OPTIONS] CASE -- COMMAND [ARG...]\n"
    "       replay reduce CASE\n"
    "\n"
    "`run` replays cases under both walkers, and compares the frames with those that they expect.\n"
    "`save` starts a command, stops it at a place, and saves that sample as a case.\n"
    "`reduce` takes every byte out of a case that makes no difference.\n"
    "\n"
    "  --stack PATTERN        its frames, from the outermost on, as in '*;main;*;hot'\n"
    "  --instruction PATTERN  its next instruction, as in 'pop rbp'\n"
    "  --after SECONDS        how long the command runs first (default: 0.1)\n"
    "  --about TEXT           a comment for the top of the case\n";

enum { EXIT_MISUSE = 2 };

static int fail(const char *path, const char *message)
{
    fprintf(stderr, "replay: %s: %s.\n", path, message);
    return EXIT_FAILURE;
}

static int read_case(const char *path, struct replay_case *saved)
{
    AUTO_BUFFER text = {0};
    struct error error;
    if (!io_read_file(path, &text))
        return fail(path, strerror(errno));
    return case_parse(saved, buffer_span(&text), &error) ? EXIT_SUCCESS : fail(path, error.message);
}

static int run_case(const char *path)
{
    static const char *const walkers[WALKER_COUNT] = {"dwarf", "bpf"};
    CLEANUP(case_deinit) struct replay_case saved = {0};
    if (read_case(path, &saved) != EXIT_SUCCESS)
        return EXIT_FAILURE;
    int status = EXIT_SUCCESS;
    for (enum replay_walker walker = 0; walker < WALKER_COUNT; walker++) {
        AUTO_BUFFER problem = {0};
        bool is_right = play_and_check(&saved, walker, &problem);
        printf("%s, %s: %s", path, walkers[walker], is_right ? "ok\n" : buffer_text(&problem));
        status = is_right ? status : EXIT_FAILURE;
    }
    return status;
}

static int write_case(const char *path, const struct replay_case *saved)
{
    AUTO_BUFFER text = {0};
    case_format(saved, &text);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || !io_write_all(fd, buffer_span(&text)))
        return fail(path, strerror(errno));
    return run_case(path);
}

// They come first, so that the case opens with what it is about.
static void add_expectations(struct replay_case *saved, const char *about,
                             const struct outcome *outcome)
{
    struct replay_case whole = {0};
    if (about)
        case_add(&whole, (struct piece){.kind = PIECE_COMMENT}, span_of(about));
    case_add(&whole, (struct piece){.kind = PIECE_ARCH}, span_of(arch_of_host()->name));
    for (struct cursor lines = cursor_over(buffer_span(&outcome->frames)); cursor_left(&lines);)
        case_add(&whole, (struct piece){.kind = PIECE_FRAME}, cursor_until(&lines, '\n'));
    case_add(&whole, (struct piece){.kind = PIECE_END}, span_of(outcome->end));
    vec_each (piece, &saved->pieces)
        vec_push(&whole.pieces, *piece);
    vec_deinit(&saved->pieces);
    *saved = whole;
}

static bool capture_at(char *const *command, const struct place *place, struct replay_case *saved,
                       struct outcome *live, struct error *error)
{
    CLEANUP(tracee_deinit) struct tracee tracee = {0};
    if (!tracee_start(&tracee, command, error) || !tracee_stop_at(&tracee, place, error))
        return false;
    capture_case(&tracee.state, saved, live);
    return place_has_stack(place, buffer_span(&live->names)) ||
           error_set(error, "a new recorder gave other frames than one that had run for a while");
}

static int save_case(const char *path, char *const *command, const struct place *place,
                     const char *about)
{
    CLEANUP(case_deinit) struct replay_case saved = {0};
    CLEANUP(outcome_deinit) struct outcome live = {0}, replayed = {0};
    struct error error;
    if (!capture_at(command, place, &saved, &live, &error))
        return fail(path, error.message);
    play_case(&saved, WALKER_COPY, &replayed);
    if (live.end != replayed.end ||
        !span_same(buffer_span(&live.names), buffer_span(&replayed.names)) ||
        !span_same(buffer_span(&live.sites), buffer_span(&replayed.sites))) {
        fprintf(stderr, "Live:\n%sReplayed:\n%s", buffer_text(&live.names),
                buffer_text(&replayed.names));
        return fail(path, "the replay differs from the live process, so something was read that a "
                          "case does not hold");
    }
    add_expectations(&saved, about, &replayed);
    return write_case(path, &saved);
}

static int reduce_command(const char *path)
{
    CLEANUP(case_deinit) struct replay_case saved = {0};
    if (read_case(path, &saved) != EXIT_SUCCESS)
        return EXIT_FAILURE;
    // Each of many replays takes new tables, which are then zeros without being cleared.
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    reduce_case(&saved);
    return write_case(path, &saved);
}

static int save_command(int count, char **arguments)
{
    static const struct option options[] = {
        {"stack", required_argument, NULL, 's'},
        {"instruction", required_argument, NULL, 'i'},
        {"after", required_argument, NULL, 't'},
        {"about", required_argument, NULL, 'a'},
        {0},
    };
    struct place place = {"*", "*", 0.1};
    const char *about = NULL;
    for (int option; (option = getopt_long(count, arguments, "", options, NULL)) != -1;) {
        if (option == 's')
            place.stack = optarg;
        else if (option == 'i')
            place.instruction = optarg;
        else if (option == 't')
            place.after = strtod(optarg, NULL);
        else if (option == 'a')
            about = optarg;
        else
            return EXIT_MISUSE;
    }
    return count - optind < 2 ? EXIT_MISUSE
                              : save_case(arguments[optind], arguments + optind + 1, &place, about);
}

static int dispatch(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[0], "save") == 0)
        return save_command(count, arguments);
    if (count == 2 && strcmp(arguments[0], "reduce") == 0)
        return reduce_command(arguments[1]);
    if (count < 2 || strcmp(arguments[0], "run") != 0)
        return EXIT_MISUSE;
    int status = EXIT_SUCCESS;
    for (int i = 1; i < count; i++)
        status |= run_case(arguments[i]);
    return status;
}

int main(int count, char **arguments)
{
    ON_OUT_OF_MEMORY {
        fputs("replay: out of memory.\n", stderr);
        return EXIT_FAILURE;
    }
    int status = dispatch(count - 1, arguments + 1);
    if (status == EXIT_MISUSE)
        fputs(usage, stderr);
    return status;
}
