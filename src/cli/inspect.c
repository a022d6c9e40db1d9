#include "base/io.h"
#include "cli/commands.h"
#include "cli/presentation.h"
#include "inspect/inspection.h"
#include "profile/schema.h"

#include <errno.h>

static const char help[] =
    "Usage: jitscope inspect [OPTIONS] JITDUMP_OR_PERF_MAP\n"
    "\n"
    "Lists the functions in a jitdump or a perf map, and checks it: for departures from the "
    "format,\n"
    "and for what perf would misread. The exit status is 1 if there are problems.\n"
    "\n"
    "  -q, --problems-only  leave out the list of functions\n"
    "  -l, --lines          list each function's lines too\n"
    "      --full           list every problem, not just the first few of each kind\n"
    "      --json           write everything as JSON, for tests\n"
    "      --no-pager       write straight to the terminal\n"
    "\n"
    "Examples:\n"
    "  jitscope inspect jit-1234.dump\n"
    "  jitscope inspect --json /tmp/perf-1234.map\n";

static const struct option options[] = {
    {"problems-only", no_argument, NULL, 'q'},
    {"lines", no_argument, NULL, 'l'},
    PRESENTATION_OPTIONS,
    {0},
};

int inspect_command(int count, char **arguments)
{
    struct inspection_style style = {0};
    struct presentation presentation = {0};
    for (int option; (option = next_option(count, arguments, "qlh", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == OPTION_INVALID)
            return EXIT_MISUSE;
        style.hides_functions |= option == 'q';
        style.shows_lines |= option == 'l';
        presentation_take_option(&presentation, option);
    }
    if (count - optind != 1) {
        say_error("inspect takes one jitdump or perf map. See `jitscope inspect --help`.");
        return EXIT_MISUSE;
    }
    const char *path = arguments[optind];
    AUTO_BUFFER bytes = {0};
    if (!io_read_file(strcmp(path, "-") ? path : "/dev/stdin", &bytes)) {
        memory_check_errno();
        say_error("cannot read %s: %s.", path, strerror(errno));
        return EXIT_FAILURE;
    }
    if (span_starts_with(buffer_span(&bytes), FILE_MAGIC)) {
        say_error(
            "%s is a profile, not a jitdump or a perf map. Open it with `jitscope report -i`.",
            path);
        return EXIT_FAILURE;
    }

    CLEANUP(inspection_deinit) struct inspection inspection;
    inspection_init(&inspection, buffer_span(&bytes));
    struct output output;
    if (!presentation_open(&presentation, &output))
        return EXIT_FAILURE;
    style.is_full = presentation.is_full;
    if (presentation.is_json)
        inspection_write_json(output.printer.stream, &inspection);
    else
        inspection_print(&output.printer, &inspection, style);
    return output_close(&output) || inspection.problems.count;
}
