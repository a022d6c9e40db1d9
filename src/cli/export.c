#include "cli/commands.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "views/folded.h"

#include <sys/stat.h>

static const char help[] =
    "Usage: jitscope export --format FORMAT [OPTIONS]\n"
    "\n"
    "Writes a profile in another tool's format.\n"
    "\n"
    "      --format FORMAT     folded: a line for each stack, as flame graph tools read\n"
    "      --mark-inlines      end the names of inlined functions with _[i]\n"
    "  -o, --output FILE       where to write (default: standard output)\n"
    "\n" INPUT_HELP "\n"
    "Example:\n"
    "  jitscope export --format folded -o stacks.txt\n";

enum { OPTION_FORMAT = FIRST_COMMAND_OPTION, OPTION_MARK_INLINES };

static const struct option options[] = {
    INPUT_OPTIONS,
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"mark-inlines", no_argument, NULL, OPTION_MARK_INLINES},
    {"output", required_argument, NULL, 'o'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int export_command(int count, char **arguments)
{
    CLEANUP(input_deinit) struct input input = {.path = DEFAULT_PROFILE_PATH};
    const char *format = NULL, *path = NULL;
    bool marks_inlines = false;
    for (int option;
         (option = next_option(count, arguments, INPUT_LETTERS "o:h", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == OPTION_FORMAT)
            format = optarg;
        else if (option == OPTION_MARK_INLINES)
            marks_inlines = true;
        else if (option == 'o')
            path = optarg;
        else if (!input_take_option(&input, option, optarg))
            return EXIT_MISUSE;
    }
    if (!input_check_no_operands(count, arguments))
        return EXIT_MISUSE;
    if (!format || strcmp(format, "folded") != 0) {
        if (format)
            say_error("cannot export the format '%s'. Use --format folded.", format);
        else
            say_error("export needs a format. Add --format folded.");
        return EXIT_MISUSE;
    }
    if (path && is_same_file(path, input.path)) {
        say_error("-o %s would overwrite the profile. Choose another name.", path);
        return EXIT_MISUSE;
    }

    struct output output;
    if (!input_load(&input) || !output_open(&output, path, false))
        return EXIT_FAILURE;
    input_say_warnings(&input);
    folded_write(output.printer.stream, &input.selection, marks_inlines);
    return output_close(&output);
}
