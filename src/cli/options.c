#include "cli/options.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "cli/terminal.h"

#include <inttypes.h>

int next_option(int count, char **arguments, const char *letters, const struct option *options)
{
    char quiet_letters[64];
    bool stops_at_operand = letters[0] == '+';
    snprintf(quiet_letters, sizeof quiet_letters, "%s:%s", stops_at_operand ? "+" : "",
             letters + stops_at_operand);
    int option = getopt_long(count, arguments, quiet_letters, options, NULL);
    const char *given = arguments[optind - 1];
    if (option == ':')
        say_error("%s needs a value. See `jitscope %s --help`.", given, arguments[0]);
    else if (option == OPTION_INVALID && optopt && !span_starts_with(span_of(given), "--"))
        say_error("there is no option -%c. See `jitscope %s --help`.", optopt, arguments[0]);
    else if (option == OPTION_INVALID)
        say_error("there is no option %s. See `jitscope %s --help`.", given, arguments[0]);
    return option == ':' ? OPTION_INVALID : option;
}

bool parse_integer(const char *option, const char *text, uint64_t least, uint64_t most,
                   uint64_t *value)
{
    struct cursor cursor = cursor_over(span_of(text));
    *value = cursor_decimal(&cursor);
    if (!cursor.failed && !cursor_left(&cursor) && *value >= least && *value <= most)
        return true;
    say_error("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'.", option, least,
              most, text);
    return false;
}

bool parse_decimal(const char *text, const char **end, double *value)
{
    char *after;
    *value = strtod(text, &after);
    *end = after;
    return after != text && (size_t)(after - text) <= strspn(text, "0123456789.");
}

bool parse_duration(const char *text, const char **end, uint64_t *nanoseconds)
{
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {
        {"ms", MILLISECOND}, {"s", SECOND}, {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {"", SECOND}};
    double value;
    if (!parse_decimal(text, end, &value))
        return false;
    size_t unit = 0;
    while (!span_starts_with(span_of(*end), units[unit].name))
        unit++;
    *end += strlen(units[unit].name);
    value *= (double)units[unit].size;
    *nanoseconds = value < 1e18 ? (uint64_t)value : 0;
    return value < 1e18;
}

bool parse_percent(const char *option, const char *text, double *percent)
{
    const char *end;
    if (parse_decimal(text, &end, percent) && *percent <= 100 && (!*end || strcmp(end, "%") == 0))
        return true;
    say_error("%s takes a number from 0 to 100, not '%s'.", option, text);
    return false;
}

bool parse_period(const char *option, const char *text, uint64_t *nanoseconds)
{
    const char *end;
    if (parse_duration(text, &end, nanoseconds) && !*end && *nanoseconds)
        return true;
    say_error("%s takes a number of seconds above 0, such as 10 or 0.5, not '%s'.", option, text);
    return false;
}

bool parse_output_path(const char *text, const char **path)
{
    *path = text;
    if (strcmp(text, "-") == 0)
        say_error("-o takes the name of a file. For standard output, which a recorded command "
                  "writes to as well, use -o /dev/stdout.");
    return strcmp(text, "-") != 0;
}
