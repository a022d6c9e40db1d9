#include "views/compilations.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/presentation.h"

static const char help[] =
    "Usage: jitscope compilations [OPTIONS] [FUNCTION]\n"
    "\n"
    "Shows what the JIT did: which hot code stayed in a low tier, what was compiled again and\n"
    "again, when the program had warmed up, and each function's compilations. A profile from\n"
    "`record --jit-events` also has deoptimisations and pauses. FUNCTION is as for annotate.\n"
    "\n"
    "  -n, --limit COUNT       at most this many findings and functions (default: 10)\n"
    "      --full              leave out nothing\n"
    "      --json              write JSON, for scripts\n"
    "      --no-pager          write straight to the terminal\n"
    "\n" INPUT_HELP "\n"
    "Examples:\n"
    "  jitscope compilations\n"
    "  jitscope compilations parse\n"
    "  jitscope compilations --time 10, --json\n";

static const struct option options[] = {
    INPUT_OPTIONS,
    {"limit", required_argument, NULL, 'n'},
    PRESENTATION_OPTIONS,
    {0},
};

int compilations_command(int count, char **arguments)
{
    CLEANUP(input_deinit) struct input input = {0};
    struct presentation presentation = {0};
    uint64_t limit = 0;
    for (int option;
         (option = next_option(count, arguments, INPUT_LETTERS "n:h", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == 'n' ? !parse_integer("--limit", optarg, 1, UINT32_MAX, &limit)
                          : !presentation_take_option(&presentation, option) &&
                                !input_take_option(&input, option, optarg))
            return EXIT_MISUSE;
    }
    const char *pattern = input_take_function(&input, &count, arguments);
    if (!input_take_operands(&input, count, arguments))
        return EXIT_MISUSE;
    if (!input_load(&input))
        return EXIT_FAILURE;

    struct error error;
    CLEANUP(jit_history_deinit) struct jit_history history;
    if (!jit_history_init(&history, &input.selection, pattern, &error)) {
        say_error("%s", error.message);
        return EXIT_FAILURE;
    }
    struct output output;
    if (!presentation_open(&presentation, &output))
        return EXIT_FAILURE;
    if (presentation.is_json)
        compilations_write_json(output.printer.stream, &history);
    else
        compilations_print(&output.printer, &history, limit, presentation.is_full);
    int status = output_close(&output);
    input_say_warnings(&input);
    return status;
}
