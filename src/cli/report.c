#include "views/report.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/presentation.h"

static const char help[] =
    "Usage: jitscope report [OPTIONS]\n"
    "\n"
    "Shows a profile's health, its hot functions, and its call trees.\n"
    "\n"
    "What to show (default: the hottest part of all three):\n"
    "      --functions         every function, by self and total share\n"
    "      --top-down          the tree from callers to the functions they call\n"
    "      --bottom-up         the tree from hot functions to their callers\n"
    "  -s, --group-by WHAT     function (default), line, tier, module, thread or process\n"
    "  -n, --limit COUNT       at most this many rows, or roots of a tree\n"
    "      --percent-limit P   leave out what has less than this share\n"
    "      --full              leave out nothing, and fold no runtime frames\n"
    "      --json              write JSON, for scripts\n"
    "      --no-pager          write straight to the terminal\n"
    "\n" INPUT_HELP "\n"
    "Examples:\n"
    "  jitscope report\n"
    "  jitscope report --bottom-up --function parse\n"
    "  jitscope report --group-by line\n"
    "  jitscope report --group-by thread --time 2,5\n";

enum {
    OPTION_FUNCTIONS = FIRST_COMMAND_OPTION,
    OPTION_TOP_DOWN,
    OPTION_BOTTOM_UP,
    OPTION_PERCENT_LIMIT,
};

static const struct option options[] = {
    INPUT_OPTIONS,
    {"functions", no_argument, NULL, OPTION_FUNCTIONS},
    {"top-down", no_argument, NULL, OPTION_TOP_DOWN},
    {"bottom-up", no_argument, NULL, OPTION_BOTTOM_UP},
    {"group-by", required_argument, NULL, 's'},
    {"sort", required_argument, NULL, 's'},
    {"limit", required_argument, NULL, 'n'},
    {"percent-limit", required_argument, NULL, OPTION_PERCENT_LIMIT},
    PRESENTATION_OPTIONS,
    {0},
};

static bool parse_grouping(const char *text, enum label_kind *grouping)
{
    // The later spellings are perf's.
    static const struct {
        const char *name;
        enum label_kind kind;
    } groupings[] = {
        {"function", LABEL_FUNCTION}, {"line", LABEL_LINE},       {"tier", LABEL_TIER},
        {"module", LABEL_MODULE},     {"thread", LABEL_THREAD},   {"process", LABEL_PROCESS},
        {"sym", LABEL_FUNCTION},      {"symbol", LABEL_FUNCTION}, {"dso", LABEL_MODULE},
        {"tid", LABEL_THREAD},        {"comm", LABEL_THREAD},     {"pid", LABEL_PROCESS},
        {"srcline", LABEL_LINE},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(groupings); i++) {
        if (strcmp(text, groupings[i].name) == 0) {
            *grouping = groupings[i].kind;
            return true;
        }
    }
    say_error("--group-by takes function, line, tier, module, thread or process, not '%s'.", text);
    return false;
}

static bool parse_percent(const char *text, double *percent)
{
    const char *end;
    if (parse_decimal(text, &end, percent) && *percent <= 100 && (!*end || strcmp(end, "%") == 0))
        return true;
    say_error("--percent-limit takes a number from 0 to 100, not '%s'.", text);
    return false;
}

struct request {
    struct report_options report;
    struct presentation presentation;
};

static bool take_option(struct request *request, struct input *input, int option)
{
    struct report_options *report = &request->report;
    switch (option) {
    case OPTION_FUNCTIONS:
        report->shows_table = true;
        return true;
    case OPTION_TOP_DOWN:
        report->shows_top_down = true;
        return true;
    case OPTION_BOTTOM_UP:
        report->shows_bottom_up = true;
        return true;
    case 's':
        return parse_grouping(optarg, &report->grouping);
    case 'n':
        return parse_integer("--limit", optarg, 1, UINT32_MAX, &report->row_limit);
    case OPTION_PERCENT_LIMIT:
        return parse_percent(optarg, &report->percent_limit);
    default:
        return presentation_take_option(&request->presentation, option) ||
               input_take_option(input, option, optarg);
    }
}

int report_command(int count, char **arguments)
{
    CLEANUP(input_deinit) struct input input = {0};
    struct request request = {.report.percent_limit = -1};
    for (int option;
         (option = next_option(count, arguments, INPUT_LETTERS "s:n:h", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!take_option(&request, &input, option))
            return EXIT_MISUSE;
    }
    if (!input_check_no_operands(count, arguments))
        return EXIT_MISUSE;

    struct output output;
    if (!input_load(&input) || !presentation_open(&request.presentation, &output))
        return EXIT_FAILURE;
    request.report.is_full = request.presentation.is_full;
    bool is_written = true;
    if (request.presentation.is_json)
        is_written = report_write_json(output.printer.stream, &input.selection, &request.report);
    else
        report_print(&output.printer, &input.selection, &request.report);
    return output_close(&output) || !is_written;
}
