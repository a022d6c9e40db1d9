// The commands share these parsers of options. Each function says what is wrong before it fails.
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

enum { OPTION_END = -1, OPTION_INVALID = '?' };

// getopt_long(), with better messages. `letters` has no leading ':'.
int next_option(int count, char **arguments, const char *letters, const struct option *options);
bool parse_integer(const char *option, const char *text, uint64_t least, uint64_t most,
                   uint64_t *value);
// A decimal number that is not negative, which `*end` is set past.
bool parse_decimal(const char *text, const char **end, double *value);
// Seconds, or a number with the unit ms, s, m or h.
bool parse_duration(const char *text, const char **end, uint64_t *nanoseconds);
bool parse_percent(const char *option, const char *text, double *percent);
// A duration above 0.
bool parse_period(const char *option, const char *text, uint64_t *nanoseconds);
// For the file that a profile is written to.
bool parse_output_path(const char *text, const char **path);
