#include "views/report.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/presentation.h"
#include "tui/browser.h"

static const char help[] =
    "Usage: jitscope report [OPTIONS]\n"
    "\n"
    "Shows a profile's health, its hot functions, and its call trees. A plain report has only\n"
    "the frames in your program's language, if there are any. --frames all shows every frame.\n"
    "\n"
    "What to show (default: the hottest part of all three):\n"
    "      --functions         every function, by self and total share\n"
    "      --top-down          the tree from callers to the functions they call\n"
    "      --bottom-up         the tree from hot functions to their callers\n"
    "  -s, --group-by WHAT     function (default), line, activity, origin, tier, module,\n"
    "                          thread, process, or class for alloc and lock\n"
    "  -n, --limit COUNT       at most this many rows, or roots of a tree\n"
    "      --percent-limit P   leave out what has less than this share\n"
    "      --full              leave out nothing, and fold no runtime frames\n"
    "      --json              write JSON, for scripts\n"
    "      --no-pager          write straight to the terminal\n"
    "      --tui               browse the functions and their code in the terminal\n" PATH_MAP_HELP
    "\n" INPUT_HELP "\n"
    "Examples:\n"
    "  jitscope report\n"
    "  jitscope report --bottom-up --function parse\n"
    "  jitscope report --frames own\n"
    "  jitscope report --group-by line --frames language\n"
    "  jitscope report --group-by thread --time 2,5\n";

enum {
    OPTION_FUNCTIONS = FIRST_COMMAND_OPTION,
    OPTION_TOP_DOWN,
    OPTION_BOTTOM_UP,
    OPTION_PERCENT_LIMIT,
    OPTION_TUI,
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
    {"tui", no_argument, NULL, OPTION_TUI},
    PATH_MAP_OPTION,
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
        {"activity", LABEL_ACTIVITY}, {"origin", LABEL_ORIGIN},   {"class", LABEL_CLASS},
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
    say_error("--group-by takes function, line, activity, origin, tier, module, thread, process or "
              "class, "
              "not '%s'.",
              text);
    return false;
}

struct request {
    struct report_options report;
    struct presentation presentation;
    bool is_interactive, has_grouping;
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
    case OPTION_TUI:
        request->is_interactive = true;
        return true;
    case 's':
        request->has_grouping = true;
        return parse_grouping(optarg, &report->grouping);
    case 'n':
        return parse_integer("--limit", optarg, 1, UINT32_MAX, &report->row_limit);
    case OPTION_PERCENT_LIMIT:
        return parse_percent("--percent-limit", optarg, &report->percent_limit);
    default:
        return presentation_take_option(&request->presentation, option) ||
               input_take_option(input, option, optarg);
    }
}

// Scripts may read every other form.
static bool is_for_people(const struct request *request)
{
    const struct report_options *report = &request->report;
    return request->is_interactive ||
           !(request->presentation.is_json || request->has_grouping || report->shows_table ||
             report->shows_top_down || report->shows_bottom_up);
}

static int browse(struct input *input)
{
    struct error error;
    struct browser_source source = {&input->profile, input->filter, &input->sources,
                                    .refresh = NULL};
    if (!input_load(input))
        return EXIT_FAILURE;
    if (browser_check_terminal(&error) && browser_run(&source, &error))
        return EXIT_SUCCESS;
    say_error("%s", error.message);
    return EXIT_FAILURE;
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
    if (!input_take_operands(&input, count, arguments))
        return EXIT_MISUSE;
    if (!input.filter.frames && is_for_people(&request))
        input.filter.frames = FRAMES_CLEAREST;
    if (request.is_interactive)
        return browse(&input);

    struct output output;
    if (!input_load(&input))
        return EXIT_FAILURE;
    if (request.report.grouping == LABEL_CLASS && !input.selection.has_classes) {
        say_error("only the events alloc and lock have classes. Choose one with -e.");
        return EXIT_FAILURE;
    }
    if (!presentation_open(&request.presentation, &output))
        return EXIT_FAILURE;
    request.report.is_full = request.presentation.is_full;
    if (request.presentation.is_json)
        report_write_json(output.printer.stream, &input.selection, &request.report);
    else
        report_print(&output.printer, &input.selection, &request.report);
    return output_close(&output);
}
