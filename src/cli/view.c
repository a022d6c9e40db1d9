#include "cli/commands.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "exports/page.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: jitscope view [OPTIONS]\n"
    "\n"
    "Writes a profile as one HTML file, and opens it in your browser. The page has a flame graph, "
    "a\n"
    "timeline, and each function's source beside its machine code. It needs no server or network.\n"
    "Its path is printed, so that you can copy it from a machine that has no browser.\n"
    "\n"
    "  -o, --output FILE       the page (default: the profile's name and .html)\n"
    "      --no-open           only write it\n"
    "      --no-source         leave source text out\n" PATH_MAP_HELP "\n" INPUT_HELP "\n"
    "Examples:\n"
    "  jitscope view\n"
    "  jitscope view -i server.data --time 10,20\n"
    "  BROWSER=firefox jitscope view\n";

enum { OPTION_NO_OPEN = FIRST_COMMAND_OPTION, OPTION_NO_SOURCE };

static const struct option options[] = {
    INPUT_OPTIONS,
    PATH_MAP_OPTION,
    {"no-open", no_argument, NULL, OPTION_NO_OPEN},
    {"no-source", no_argument, NULL, OPTION_NO_SOURCE},
    {"output", required_argument, NULL, 'o'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

// The path is an argument of the shell's, and so is never parsed by it.
static bool open_in_browser(char *path)
{
    const char *browser = getenv("BROWSER");
    bool is_chosen = browser && *browser;
    if (!is_chosen && !getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY"))
        return false;
    char script[] = "exec $BROWSER \"$0\"";
    char **command = is_chosen ? (char *[]){(char[]){"sh"}, (char[]){"-c"}, script, path, NULL}
                               : (char *[]){(char[]){"xdg-open"}, path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0) != 0)
            memory_fail();
    }
    bool is_started = posix_spawnp(&(pid_t){0}, command[0], &actions, NULL, command, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    return is_started;
}

static char *name_page(const struct input *input)
{
    const char *first = input->paths.items[0];
    struct stat status;
    bool is_one_file =
        input->paths.count == 1 && stat(first, &status) == 0 && S_ISREG(status.st_mode);
    return memory_format("%s.html", is_one_file ? first : DEFAULT_PROFILE_PATH);
}

int view_command(int count, char **arguments)
{
    CLEANUP(input_deinit) struct input input = {0};
    const char *path = NULL;
    bool opens = true, has_source = true;
    for (int option;
         (option = next_option(count, arguments, INPUT_LETTERS "o:h", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == 'o')
            path = optarg;
        else if (option == OPTION_NO_OPEN)
            opens = false;
        else if (option == OPTION_NO_SOURCE)
            has_source = false;
        else if (!input_take_option(&input, option, optarg))
            return EXIT_MISUSE;
    }
    if (!input_take_operands(&input, count, arguments) || !input_check_output(&input, path))
        return EXIT_MISUSE;
    AUTO_FREE char *usual = name_page(&input);
    path = path ? path : usual;

    umask(S_IRWXG | S_IRWXO); // as private as the profile
    enum frame_choice wanted = input.filter.frames;
    input.filter.frames = page_frames_needed(wanted);
    struct output output;
    if (!input_load(&input) || !output_open(&output, path, false))
        return EXIT_FAILURE;
    page_write(output.printer.stream, &input.selection, wanted, has_source ? &input.sources : NULL);
    if (output_close(&output))
        return EXIT_FAILURE;
    char whole_path[PATH_MAX];
    if (!output.path || !realpath(path, whole_path))
        return EXIT_SUCCESS;
    if (opens && !open_in_browser(whole_path))
        say("found no browser here. Open this file in one:");
    CLEANUP(printer_deinit) struct printer printer = terminal_printer(stdout);
    print_span(&printer, STYLE_PLAIN, span_of(whole_path), 0);
    print_newline(&printer);
    return EXIT_SUCCESS;
}
