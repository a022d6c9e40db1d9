#include "base/io.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "inspect/inspection.h"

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

enum { OPTION_FULL = 256, OPTION_JSON, OPTION_NO_PAGER };

static const struct option options[] = {
    {"problems-only", no_argument, NULL, 'q'},
    {"lines", no_argument, NULL, 'l'},
    {"full", no_argument, NULL, OPTION_FULL},
    {"json", no_argument, NULL, OPTION_JSON},
    {"no-pager", no_argument, NULL, OPTION_NO_PAGER},
    {"help", no_argument, NULL, 'h'},
    {0},
};

int inspect_command(int count, char **arguments)
{
    struct inspection_style style = {0};
    bool wants_json = false, wants_no_pager = false;
    for (int option; (option = next_option(count, arguments, "qlh", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == OPTION_INVALID)
            return EXIT_MISUSE;
        style.hides_functions |= option == 'q';
        style.shows_lines |= option == 'l';
        style.is_full |= option == OPTION_FULL;
        wants_json |= option == OPTION_JSON;
        wants_no_pager |= option == OPTION_NO_PAGER;
    }
    if (count - optind != 1) {
        say_error("inspect takes one jitdump or perf map. See `jitscope inspect --help`.");
        return EXIT_MISUSE;
    }
    const char *path = arguments[optind];
    AUTO_BUFFER bytes = {0};
    if (!io_read_file(strcmp(path, "-") ? path : "/dev/stdin", &bytes)) {
        say_error("cannot read %s: %s.", path, strerror(errno));
        return EXIT_FAILURE;
    }

    CLEANUP(inspection_deinit) struct inspection inspection;
    inspection_init(&inspection, buffer_span(&bytes));
    struct output output;
    if (!output_open(&output, NULL, !wants_json && !wants_no_pager))
        return EXIT_FAILURE;
    bool is_written = true;
    if (wants_json)
        is_written = inspection_write_json(output.printer.stream, &inspection);
    else
        inspection_print(&output.printer, &inspection, style);
    return output_close(&output) || !is_written || inspection.problems.count;
}
