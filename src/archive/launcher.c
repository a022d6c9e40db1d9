// This is the archive's bin/jitscope. It is linked statically, and runs the real program with the
// archive's own loader and libraries. It sets no variable, since a recorded command would get it.
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_OWN_FAILURE = 125, MOST_LOADER_ARGUMENTS = 8 };

static __attribute__((noreturn)) void fail(const char *what, const char *path)
{
    fprintf(stderr,
            "jitscope: cannot %s %s: %s. Unpack the whole archive, in a place that allows "
            "programs.\n",
            what, path, strerror(errno));
    exit(EXIT_OWN_FAILURE);
}

// `format` may use the archive's folder twice.
static char *path_in(const char *home, const char *format)
{
    char *path;
    if (asprintf(&path, format, home, home) < 0)
        fail("find", home);
    return path;
}

static bool succeeds(char *const *command)
{
    pid_t child = fork();
    if (child == 0) {
        int nowhere = open("/dev/null", O_WRONLY);
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
        execv(command[0], command);
        _exit(EXIT_FAILURE);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool pushes(char *const *arguments)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
        if (strncmp(*arguments, "--push", strlen("--push")) == 0)
            return true;
    }
    return false;
}

int main(int count, char **arguments)
{
    // Unlike /proc/self/exe, this works in a root that has no /proc.
    const char *called = (const char *)getauxval(AT_EXECFN);
    char *self = realpath(called, NULL);
    char **command = calloc((size_t)count + MOST_LOADER_ARGUMENTS, sizeof *command);
    if (!self || !command)
        fail("find", called);
    const char *home = dirname(dirname(self));
    if (strpbrk(home, ":; ")) {
        fprintf(stderr,
                "jitscope: the loader splits paths at spaces, colons and semicolons. Move "
                "%s to a path without those.\n",
                home);
        exit(EXIT_OWN_FAILURE);
    }
    char *program = path_in(home, "%s/libexec/jitscope");
    // The host's libcurl may need a newer C library than the archive's, so a host that has one
    // lends it.
    char *with_hosts[] = {HOSTS_LOADER, "--library-path", path_in(home, "%s/lib"),
                          program,      "--version",      NULL};
    char *with_own[] = {path_in(home, "%s/lib/jitscope"),
                        "--library-path",
                        path_in(home, "%s/lib/glibc:%s/lib"),
                        "--preload",
                        path_in(home, "%s/lib/glibc/converters.so"),
                        program};
    char **prefix = pushes(arguments) && succeeds(with_hosts) ? with_hosts : with_own;
    size_t used = 0;
    while (!used || command[used - 1] != program) {
        command[used] = prefix[used];
        used++;
    }
    memcpy(command + used, arguments + 1, (size_t)count * sizeof *command);
    execv(command[0], command);
    fail("run", command[0]);
}
