#include "import/import.h"
#include "base/io.h"
#include "cli/commands.h"
#include "cli/recording.h"
#include "cli/summary.h"
#include "cli/terminal.h"

static const char help[] =
    "Usage: jitscope import [OPTIONS] PERF_DATA\n"
    "\n"
    "Makes a profile of a recording of perf's, or of standard input for -. It names JIT code from\n"
    "the dumps and maps, so `perf inject` is not needed.\n"
    "\n"
    "  -o, --output FILE         default: jitscope.data; an existing one becomes FILE.old\n"
    "      --jit FILE            a jitdump or a perf map that has been moved; may be repeated\n"
    "      --symfs DIR           where the recorded machine's files are\n"
    "      --kallsyms FILE       a copy of its /proc/kallsyms\n" DETAIL_HELP
    "  -q, --quiet               print errors only\n"
    "\n"
    "Examples:\n"
    "  perf record -k mono -g -- node --perf-prof app.js && jitscope import perf.data\n"
    "  perf record -k mono -g -o - -- ./app | jitscope import -\n"
    "  jitscope import --symfs server-root --jit jit-1234.dump perf.data\n";

enum { OPTION_MOVED_FILE = FIRST_RECORDER_OPTION, OPTION_ROOT, OPTION_KALLSYMS };

static const struct option options[] = {
    DETAIL_OPTIONS,
    {"output", required_argument, NULL, 'o'},
    {"jit", required_argument, NULL, OPTION_MOVED_FILE},
    {"symfs", required_argument, NULL, OPTION_ROOT},
    {"kallsyms", required_argument, NULL, OPTION_KALLSYMS},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static void import_options_deinit(struct import_options *import)
{
    vec_deinit(&import->jit_paths);
}

static bool take_option(struct import_options *import, int option)
{
    switch (option) {
    case 'o':
        return parse_output_path(optarg, &import->output_path);
    case OPTION_MOVED_FILE:
        vec_push(&import->jit_paths, optarg);
        return true;
    case OPTION_ROOT:
        import->root = optarg;
        return true;
    case OPTION_KALLSYMS:
        import->kallsyms = optarg;
        return true;
    default:
        return details_take_option(&import->details, option);
    }
}

int import_command(int count, char **arguments)
{
    CLEANUP(import_options_deinit)
    struct import_options import = {.output_path = DEFAULT_PROFILE_PATH};
    bool is_quiet = false;
    for (int option; (option = next_option(count, arguments, "o:qh", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == 'q')
            is_quiet = true;
        else if (!take_option(&import, option))
            return EXIT_MISUSE;
    }
    if (count - optind != 1) {
        say_error("import takes one file, such as perf.data. See `jitscope import --help`.");
        return EXIT_MISUSE;
    }
    import.input_path = arguments[optind];
    struct import_result result;
    struct error error;
    if (!import_run(&import, &result, &error)) {
        say_error("%s", error.message);
        return EXIT_FAILURE;
    }
    if (!is_quiet)
        summary_say(
            import.output_path, 0,
            &(struct session_progress){result.duration, result.sample_count, result.file_size});
    return EXIT_SUCCESS;
}
