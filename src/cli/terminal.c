#include "cli/terminal.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

struct printer terminal_printer(FILE *stream)
{
    struct printer printer = {
        .stream = stream,
        .has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0,
    };
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0) {
        const char *terminal = getenv("TERM");
        printer.has_colour = !is_set("NO_COLOR") && !(terminal && strcmp(terminal, "dumb") == 0);
        printer.width = size.ws_col ? size.ws_col : 80;
    }
    return printer;
}

__attribute__((format(printf, 3, 0))) static void say_list(enum style style, const char *label,
                                                           const char *format, va_list arguments)
{
    AUTO_BUFFER text = {0};
    buffer_format_list(&text, format, arguments);
    CLEANUP(printer_deinit) struct printer printer = terminal_printer(stderr);
    print(&printer, style, "jitscope:%s ", label);
    print_span(&printer, STYLE_PLAIN, buffer_span(&text), 0);
    print_newline(&printer);
}

#define DEFINE_SAY(name, style, label)                                                             \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        say_list(style, label, format, arguments);                                                 \
        va_end(arguments);                                                                         \
    }
DEFINE_SAY(say, STYLE_HEADING, "")
DEFINE_SAY(say_warning, STYLE_WARNING, " warning:")
DEFINE_SAY(say_error, STYLE_HOT, " error:")

// Without a pager, the output simply goes to the terminal.
static void start_pager(struct output *output)
{
    char *chosen = getenv("PAGER");
    int ends[2];
    if ((chosen && !*chosen) || pipe2(ends, O_CLOEXEC) != 0)
        return;
    setenv("LESS", "FRX", 0); // quit if it fits, pass colour, and leave the text on the screen
    char **shell = (char *[]){(char[]){"sh"}, (char[]){"-c"}, chosen, NULL};
    char **command = chosen ? shell : (char *[]){(char[]){"less"}, (char[]){"-R"}, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    FILE *stream = NULL;
    if (posix_spawnp(&output->pager, command[0], &actions, NULL, command, environ) == 0)
        stream = fdopen(ends[1], "w");
    else
        output->pager = 0;
    posix_spawn_file_actions_destroy(&actions);
    io_close(&ends[0]);
    if (!stream) {
        io_close(&ends[1]);
        return;
    }
    output->printer.stream = stream;
    // The pager has the terminal now, and must be waited for however it is left.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN);
}

bool output_open(struct output *output, const char *path, bool may_page)
{
    path = path && strcmp(path, "-") != 0 ? path : NULL;
    FILE *stream = path ? fopen(path, "we") : stdout;
    if (!stream) {
        say_error("cannot write %s: %s. Choose another place with -o.", path, strerror(errno));
        return false;
    }
    *output = (struct output){.printer = terminal_printer(stream), .path = path};
    if (may_page && !path && output->printer.width)
        start_pager(output);
    return true;
}

int output_close(struct output *output)
{
    FILE *stream = output->printer.stream;
    printer_deinit(&output->printer);
    bool failed = fflush(stream) != 0 || ferror(stream);
    if (stream != stdout)
        failed |= fclose(stream) != 0;
    if (output->pager) {
        waitpid(output->pager, NULL, 0);
    } else if (failed) {
        say_error("cannot write %s: %s.", output->path ? output->path : "the output",
                  strerror(errno));
        return EXIT_FAILURE;
    }
    if (memory_exhausted())
        say_error("out of memory, so the output is incomplete.");
    return memory_exhausted() ? EXIT_FAILURE : EXIT_SUCCESS;
}
