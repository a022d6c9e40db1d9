#include "views/annotate.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/presentation.h"

static const char help[] =
    "Usage: jitscope annotate [OPTIONS] [FUNCTION]\n"
    "\n"
    "Shows where in a function its samples fell, for each compilation of it. FUNCTION is an exact\n"
    "name or else a part of one, and the hottest function by default. Among functions of one "
    "name,\n"
    "choose with NAME@FILE, NAME@FILE:LINE or NAME@FILE:LINE:COLUMN.\n"
    "\n"
    "  -l, --lines             show source lines alone, without machine code\n"
    "  -M, --syntax SYNTAX     intel (default) or att\n" PATH_MAP_HELP
    "      --full              fold nothing\n"
    "      --json              write JSON, for scripts\n"
    "      --no-pager          write straight to the terminal\n"
    "\n" INPUT_HELP "\n"
    "Examples:\n"
    "  jitscope annotate\n"
    "  jitscope annotate --lines parse\n"
    "  jitscope annotate -i server.data --path-map /app=. handleRequest\n";

static const struct option options[] = {
    INPUT_OPTIONS,
    {"lines", no_argument, NULL, 'l'},
    {"syntax", required_argument, NULL, 'M'},
    {"disassembler-style", required_argument, NULL, 'M'},
    PATH_MAP_OPTION,
    PRESENTATION_OPTIONS,
    {0},
};

struct request {
    struct annotate_options annotate;
    struct presentation presentation;
};

static bool parse_syntax(const char *text, enum assembly_syntax *syntax)
{
    *syntax = strcmp(text, "att") == 0 ? SYNTAX_ATT : SYNTAX_INTEL;
    if (*syntax == SYNTAX_ATT || strcmp(text, "intel") == 0)
        return true;
    say_error("--syntax takes intel or att, not '%s'.", text);
    return false;
}

static bool take_option(struct request *request, struct input *input, int option)
{
    switch (option) {
    case 'l':
        request->annotate.by_line = true;
        return true;
    case 'M':
        return parse_syntax(optarg, &request->annotate.syntax);
    default:
        return presentation_take_option(&request->presentation, option) ||
               input_take_option(input, option, optarg);
    }
}

static void say_source_warnings(const struct source_library *sources)
{
    bool has_mentioned_missing = false;
    vec_each (item, &sources->files) {
        struct source_text *file = *item;
        const char *path = buffer_text(&file->path);
        if (file->state == SOURCE_CHANGED)
            say_warning("%s has changed since it was recorded, so its lines may not match. Record "
                        "again, or with --embed-source.",
                        path);
        // A runtime's own scripts, such as node:fs, are no files.
        if (file->state == SOURCE_MISSING && !has_mentioned_missing && !strchr(path, ':')) {
            say("%s was not found. To show source from another place, use --path-map OLD=NEW.",
                path);
            has_mentioned_missing = true;
        }
    }
}

int annotate_command(int count, char **arguments)
{
    CLEANUP(input_deinit) struct input input = {.filter.is_about_functions = true};
    struct request request = {0};
    for (int option;
         (option = next_option(count, arguments, INPUT_LETTERS "lM:h", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!take_option(&request, &input, option))
            return EXIT_MISUSE;
    }
    const char *pattern = input_take_function(&input, &count, arguments);
    if (!input_take_operands(&input, count, arguments))
        return EXIT_MISUSE;
    if (!input_load(&input))
        return EXIT_FAILURE;

    struct error error;
    CLEANUP(annotation_deinit) struct annotation annotation;
    if (!annotation_init(&annotation, &input.selection, pattern, &error)) {
        say_error("%s", error.message);
        return EXIT_FAILURE;
    }
    struct output output;
    if (!presentation_open(&request.presentation, &output))
        return EXIT_FAILURE;
    request.annotate.is_full = request.presentation.is_full;
    if (request.presentation.is_json)
        annotate_write_json(output.printer.stream, &annotation, &request.annotate);
    else
        annotate_print(&output.printer, &annotation, &input.sources, &request.annotate);
    int status = output_close(&output);
    say_source_warnings(&input.sources);
    const struct profile_fact *damage = profile_fact(&input.profile, FACT_WARNING_PREFIX "file");
    if (damage->text)
        say_warning("%s", profile_text(&input.profile, damage->text).data);
    return status;
}
