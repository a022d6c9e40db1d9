#include "base/memory.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

static const struct {
    const char *name, *summary;
    int (*run)(int count, char **arguments);
} commands[] = {
    {"record", "Profile a command, a process, a cgroup or the machine", record_command},
    {"report", "Show a profile's health, hot functions and call trees", report_command},
    {"annotate", "Show a function's machine code and source, with their shares", annotate_command},
    {"compilations", "Show what the JIT compiled and deoptimised, and its pauses",
     compilations_command},
    {"view", "Open a profile as an interactive page", view_command},
    {"top", "Watch the hottest functions live", top_command},
    {"diff", "Compare two profiles", diff_command},
    {"export", "Write a profile in another tool's format", export_command},
    {"import", "Make a profile of a recording of perf's", import_command},
    {"inspect", "List and check a jitdump or a perf map", inspect_command},
    {"doctor", "Say what this machine permits, and how to get more", doctor_command},
};

static void print_usage(FILE *stream)
{
    fputs("jitscope: a sampling profiler for programs that generate code at run time\n\n"
          "Usage: jitscope COMMAND [OPTIONS]\n\n",
          stream);
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        fprintf(stream, "  %-14s%s\n", commands[i].name, commands[i].summary);
    fputs("\nExample:\n"
          "  jitscope record -- node app.js\n"
          "  jitscope report\n"
          "  jitscope annotate\n\n"
          "`jitscope COMMAND --help` describes a command.\n",
          stream);
}

// A recording reports its shortages in the profile. Any other result is of no use with gaps.
static int run_to_completion(int (*run)(int count, char **arguments), int count, char **arguments)
{
    memory_prefer_speed();
    int status = run(count, arguments);
    if (memory_shortage_count())
        memory_fail();
    return status;
}

static int run_command(int (*run)(int count, char **arguments), int count, char **arguments)
{
    ON_OUT_OF_MEMORY {
        output_abandon();
        say_out_of_memory();
        return run == record_command ? EXIT_RECORDER_FAILED : EXIT_FAILURE;
    }
    errno = 0;
    if (!setlocale(LC_CTYPE, ""))
        memory_check_errno();
    // This also fails if the locale could not be mapped, which setlocale() may not report.
    memory_reserve_stack();
    return run == record_command || run == top_command ? run(count, arguments)
                                                       : run_to_completion(run, count, arguments);
}

static int dispatch(int count, char **arguments)
{
    if (count == 0) {
        print_usage(stderr);
        return EXIT_MISUSE;
    }
    const char *name = arguments[0];
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return run_command(commands[i].run, count, arguments);
    }
    if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0) {
        puts("jitscope " JITSCOPE_VERSION);
    } else if (strcmp(name, "help") == 0 && count > 1) {
        return dispatch(2, (char *[]){arguments[1], (char[]){"--help"}, NULL});
    } else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 ||
               strcmp(name, "help") == 0) {
        print_usage(stdout);
    } else {
        say_error("there is no command '%s'. `jitscope --help` lists them.", name);
        return EXIT_MISUSE;
    }
    return EXIT_SUCCESS;
}

// Otherwise a message could land in whichever file took the descriptor. They stay unusable, and a
// recorded command still finds them closed.
static void reserve_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
    }
}

int main(int count, char **arguments)
{
    reserve_closed_streams();
    return dispatch(count - 1, arguments + 1);
}
