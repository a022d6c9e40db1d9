// For the benchmarks. Prints the nanoseconds that it takes to announce a small function, to write
// as many bytes with a bare write(), and to announce with the library switched off.
// Usage: announce_cost plain|full DIRECTORY
#include <jitscope.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 101, CALLS = 2000, HEADER_SIZE = 40 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int by_value(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, by_value);
    return values[ROUNDS / 2];
}

static double time_announcing(struct jitscope *profiler, const struct jitscope_function *function)
{
    double start = now();
    for (int i = 0; i < CALLS; i++) {
        if (jitscope_announce(profiler, function, NULL))
            exit(1);
    }
    return (now() - start) / CALLS;
}

static double time_writing(int fd, size_t size)
{
    static const char bytes[4096] = {1};
    double start = now();
    for (int i = 0; i < CALLS; i++) {
        if (write(fd, bytes, size) != (ssize_t)size)
            exit(1);
    }
    return (now() - start) / CALLS;
}

int main(int count, char **arguments)
{
    static const char code[128] = {1};
    static const struct jitscope_line lines[] = {{0, 1, "module.x", 0, 0},
                                                 {16, 2, "module.x", 0, 0},
                                                 {48, 3, "module.x", 0, 0},
                                                 {96, 4, "module.x", 0, 0}};
    static const struct jitscope_step steps[] = {{1, JITSCOPE_PUSH, JITSCOPE_RBX},
                                                 {5, JITSCOPE_GROW_STACK, 32},
                                                 {126, JITSCOPE_GROW_STACK, -32},
                                                 {127, JITSCOPE_POP, JITSCOPE_RBX}};
    struct jitscope_function function = {sizeof function, "a_small_function", code,
                                         .code_size = sizeof code};
    if (count != 3 || chdir(arguments[2]) != 0)
        return 2;
    if (strcmp(arguments[1], "full") == 0) {
        function.lines = lines;
        function.steps = steps;
        function.line_count = function.step_count = 4;
    }
    struct jitscope *profiler;
    struct jitscope_options options = {sizeof options, JITSCOPE_JITDUMP, .directory = "."};
    struct stat status;
    int fd = open("bare", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || jitscope_open(&options, &profiler) ||
        jitscope_announce(profiler, &function, NULL) || stat(jitscope_dump_path(profiler), &status))
        return 1;

    double announcing[ROUNDS], writing[ROUNDS], off[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        announcing[round] = time_announcing(profiler, &function);
        writing[round] = time_writing(fd, (size_t)status.st_size - HEADER_SIZE);
        off[round] = time_announcing(NULL, &function);
    }
    printf("%.1f %.1f %.1f\n", median(announcing), median(writing), median(off));
    jitscope_close(profiler);
    return 0;
}
