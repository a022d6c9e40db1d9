#include "views/diff.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/presentation.h"
#include "exports/flame.h"
#include "views/code_diff.h"

static const char help[] =
    "Usage: jitscope diff [OPTIONS] OLD NEW\n"
    "       jitscope diff --code FUNCTION OLD NEW\n"
    "\n"
    "Compares two profiles function by function, and ranks the changes that sampling noise does\n"
    "not explain.\n"
    "\n"
    "      --code FUNCTION     compare the machine code of its hottest compilations instead\n"
    "      --absolute          compare time, for two runs of one job (default: shares of each "
    "run)\n"
    "      --total             count what a function calls too (default: only its own time)\n"
    "      --threshold POINTS  exit with 1 if a function grew beyond noise by at least this much,\n"
    "                          and with 3 if the profiles cannot be compared\n"
    "      --svg FILE          also draw NEW's flame graph, coloured by change\n"
    "  -n, --limit COUNT       at most this many functions\n"
    "      --full              every function\n"
    "      --json              write JSON, for scripts\n"
    "      --no-pager          write straight to the terminal\n"
    "\n" FILTER_HEADING FILTER_HELP "\n"
    "Examples:\n"
    "  jitscope diff jitscope.data.old jitscope.data\n"
    "  jitscope diff --absolute --threshold 5 main.data branch.data\n"
    "  jitscope diff --svg change.svg before.data after.data\n"
    "  jitscope diff --code parse before.data after.data\n";

enum { EXIT_REGRESSION = 1, EXIT_NO_VERDICT = 3 };
enum {
    OPTION_ABSOLUTE = FIRST_COMMAND_OPTION,
    OPTION_TOTAL,
    OPTION_THRESHOLD,
    OPTION_SVG,
    OPTION_CODE
};

static const struct option options[] = {
    FILTER_OPTIONS,
    {"absolute", no_argument, NULL, OPTION_ABSOLUTE},
    {"total", no_argument, NULL, OPTION_TOTAL},
    {"threshold", required_argument, NULL, OPTION_THRESHOLD},
    {"svg", required_argument, NULL, OPTION_SVG},
    {"code", required_argument, NULL, OPTION_CODE},
    {"limit", required_argument, NULL, 'n'},
    PRESENTATION_OPTIONS,
    {0},
};

struct request {
    struct input inputs[2];
    struct diff_options diff;
    struct presentation presentation;
    double threshold; // negative for none
    const char *svg_path;
    const char *function; // whose code to compare
};

static void request_deinit(struct request *request)
{
    input_deinit(&request->inputs[DIFF_OLD]);
    input_deinit(&request->inputs[DIFF_NEW]);
}

static bool take_option(struct request *request, int option)
{
    switch (option) {
    case OPTION_ABSOLUTE:
        request->diff.is_absolute = true;
        return true;
    case OPTION_TOTAL:
        request->diff.by_total = true;
        return true;
    case OPTION_THRESHOLD:
        return parse_percent("--threshold", optarg, &request->threshold);
    case OPTION_SVG:
        request->svg_path = optarg;
        return true;
    case OPTION_CODE:
        request->function = optarg;
        return true;
    case 'n':
        return parse_integer("--limit", optarg, 1, UINT32_MAX, &request->diff.row_limit);
    default:
        return presentation_take_option(&request->presentation, option) ||
               (input_take_option(&request->inputs[DIFF_OLD], option, optarg) &&
                input_take_option(&request->inputs[DIFF_NEW], option, optarg));
    }
}

// A gate that compared nothing must not pass.
static bool load(struct input inputs[2], char **paths)
{
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        if (!input_load(&inputs[side]))
            return false;
        if (!inputs[side].selection.total.samples) {
            say_error("%s has no samples to compare. Record for longer, or loosen the filters.",
                      paths[side]);
            return false;
        }
    }
    return true;
}

static bool write_svg(const struct diff *diff, const char *path, char **names)
{
    struct output output;
    if (!output_open(&output, path, false))
        return false;
    CLEANUP(flame_deinit) struct flame flame = {0};
    flame_add(&flame, diff->sides[DIFF_NEW], FLAME_NEW);
    flame_add(&flame, diff->sides[DIFF_OLD], FLAME_OLD);
    AUTO_BUFFER title = {0};
    buffer_format(&title, "%s, coloured by its change from %s", names[DIFF_NEW], names[DIFF_OLD]);
    double ratio =
        (double)diff->sides[DIFF_NEW]->total.weight / (double)diff->sides[DIFF_OLD]->total.weight;
    flame_write_svg(
        output.printer.stream, &flame,
        (struct flame_style){buffer_span(&title), true, diff->options.is_absolute ? 1 : ratio});
    return output_close(&output) == EXIT_SUCCESS;
}

static int judge(const struct diff *diff, double threshold)
{
    if (doubts_are_serious(&diff->doubts)) {
        say_error("--threshold gives no verdict, because the warnings above make this comparison "
                  "unreliable.");
        return EXIT_NO_VERDICT;
    }
    const struct change *worst = diff_worst(diff);
    if (!worst || worst->difference < threshold)
        return EXIT_SUCCESS;
    say("regression: %s grew by %.1f points, and the threshold is %g.",
        interner_get(&diff->names, worst->name).data, worst->difference, threshold);
    return EXIT_REGRESSION;
}

static int compare_code(struct request *request, char **paths)
{
    CLEANUP(code_diff_deinit) struct code_diff diff = {0};
    struct error error;
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        if (!code_diff_choose(&diff, side, &request->inputs[side].selection, request->function,
                              &error)) {
            say_error("in %s, %s", paths[side], error.message);
            return EXIT_FAILURE;
        }
    }
    if (!code_diff_align(&diff, &error)) {
        say_error("%s", error.message);
        return EXIT_FAILURE;
    }
    struct output output;
    if (!presentation_open(&request->presentation, &output))
        return EXIT_FAILURE;
    if (request->presentation.is_json)
        code_diff_write_json(output.printer.stream, &diff);
    else
        code_diff_print(&output.printer, &diff, request->presentation.is_full);
    return output_close(&output);
}

int diff_command(int count, char **arguments)
{
    CLEANUP(request_deinit) struct request request = {.threshold = -1};
    for (int option; (option = next_option(count, arguments, "e:n:h", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!take_option(&request, option))
            return EXIT_MISUSE;
    }
    if (count - optind != 2) {
        say_error("diff takes two profiles, the old and then the new. See `jitscope diff --help`.");
        return EXIT_MISUSE;
    }
    if (request.function && (request.svg_path || request.threshold >= 0)) {
        say_error("--code compares instructions, so it takes neither --svg nor --threshold.");
        return EXIT_MISUSE;
    }
    char **paths = arguments + optind;
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        request.inputs[side].filter.is_about_functions = true;
        input_add_path(&request.inputs[side], paths[side]);
        if (!input_check_output(&request.inputs[side], request.svg_path))
            return EXIT_MISUSE;
    }
    if (!load(request.inputs, paths))
        return EXIT_FAILURE;
    if (request.function)
        return compare_code(&request, paths);

    request.diff.is_full = request.presentation.is_full;
    CLEANUP(diff_deinit) struct diff diff;
    diff_init(&diff, &request.inputs[DIFF_OLD].selection, &request.inputs[DIFF_NEW].selection,
              request.diff);
    struct output output;
    if ((request.svg_path && !write_svg(&diff, request.svg_path, paths)) ||
        !presentation_open(&request.presentation, &output))
        return EXIT_FAILURE;
    if (request.presentation.is_json)
        diff_write_json(output.printer.stream, &diff);
    else
        diff_print(&output.printer, &diff);
    if (output_close(&output) != EXIT_SUCCESS)
        return EXIT_FAILURE;
    // After the pager, which would hide them.
    vec_each (doubt, &diff.doubts)
        say_warning("%s", doubt->text);
    return request.threshold >= 0 ? judge(&diff, request.threshold) : EXIT_SUCCESS;
}
