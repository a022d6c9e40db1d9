// This header handles standard output and error: messages, colour and the pager.
#pragma once

#include "views/printer.h"

#include <sys/types.h>

// One line each on standard error, after the program's name. They work even when memory has run
// out.
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
__attribute__((format(printf, 1, 2))) void say_warning(const char *format, ...);
__attribute__((format(printf, 1, 2))) void say_error(const char *format, ...);
void say_out_of_memory(void);

// With colour and a width only if the stream is a terminal.
struct printer terminal_printer(FILE *stream);

// Where a command's result goes.
struct output {
    struct printer printer;
    const char *path; // NULL for standard output
    pid_t pager;
};

// Opens `path`, or else standard output. On a terminal, that goes through a pager if `may_page`.
bool output_open(struct output *output, const char *path, bool may_page);
// Says what went wrong, if anything did, and returns the exit status.
int output_close(struct output *output);
// For when memory has run out. Removes the file that is being written, or waits for the pager.
void output_abandon(void);
