#include "cli/terminal.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <signal.h>
#include <spawn.h>
#include <stdio_ext.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_MESSAGE = 16 << 10, LONGEST_ESCAPE = 4 };

// A copy of the output that is open, since the original is gone by the time a failure is handled.
static struct output unfinished;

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

// Prints the whole line or nothing.
static bool print_message(enum style style, const char *label, struct span text)
{
    CLEANUP(printer_deinit) struct printer printer = terminal_printer(stderr);
    ON_OUT_OF_MEMORY
        return false;
    vec_reserve(&printer.scratch, LONGEST_ESCAPE * text.size + 1);
    print(&printer, style, "jitscope:%s ", label);
    print_span(&printer, STYLE_PLAIN, text, 0);
    print_newline(&printer);
    return true;
}

__attribute__((format(printf, 3, 0))) static void say_list(enum style style, const char *label,
                                                           const char *format, va_list arguments)
{
    char text[LONGEST_MESSAGE];
    vsnprintf(text, sizeof text, format, arguments);
    if (print_message(style, label, span_of(text)))
        return;
    for (char *byte = text; *byte; byte++) {
        if (*byte < ' ' || *byte > '~')
            *byte = '?';
    }
    fprintf(stderr, "jitscope:%s %s\n", label, text);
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

void say_out_of_memory(void)
{
    fputs("jitscope: error: out of memory. Raise the limit that `ulimit -v` shows, or use a "
          "machine with more memory.\n",
          stderr);
}

// Without a pager, the output simply goes to the terminal.
static void start_pager(struct output *output)
{
    char *chosen = getenv("PAGER");
    int ends[2];
    if ((chosen && !*chosen) || pipe2(ends, O_CLOEXEC) != 0)
        return;
    char **shell = (char *[]){(char[]){"sh"}, (char[]){"-c"}, chosen, NULL};
    char **command = chosen ? shell : (char *[]){(char[]){"less"}, (char[]){"-R"}, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    FILE *stream = fdopen(ends[1], "w");
    // FRX: quit if it fits, pass colour, and leave the text on the screen.
    if (!stream || setenv("LESS", "FRX", 0) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO) != 0)
        memory_fail();
    bool is_started =
        posix_spawnp(&output->pager, command[0], &actions, NULL, command, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    io_close(&ends[0]);
    if (!is_started) {
        output->pager = 0;
        fclose(stream);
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
        memory_check_errno();
        say_error("cannot write %s: %s. Choose another place with -o.", path, strerror(errno));
        return false;
    }
    *output = (struct output){.printer = terminal_printer(stream), .path = path};
    if (may_page && !path && output->printer.width)
        start_pager(output);
    unfinished = *output;
    return true;
}

void output_abandon(void)
{
    FILE *stream = unfinished.printer.stream;
    if (!stream)
        return;
    __fpurge(stream);
    if (unfinished.path) {
        (void)!ftruncate(fileno(stream), 0); // in case the path is a link
        io_remove_regular(unfinished.path);
    }
    if (stream != stdout)
        fclose(stream);
    if (unfinished.pager)
        waitpid(unfinished.pager, NULL, 0);
    unfinished = (struct output){0};
}

int output_close(struct output *output)
{
    if (memory_shortage_count())
        memory_fail();
    unfinished = (struct output){0};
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
    return EXIT_SUCCESS;
}
