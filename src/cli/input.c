#include "cli/input.h"

#include "cli/commands.h"
#include "cli/terminal.h"
#include "profile/reader.h"
#include "views/health.h"

void input_deinit(struct input *input)
{
    selection_deinit(&input->selection);
    profile_deinit(&input->profile);
    filter_deinit(&input->filter);
}

static bool parse_time_range(const char *text, struct filter *filter)
{
    const char *rest = text;
    bool is_valid = *rest == ',' || parse_duration(rest, &rest, &filter->from);
    if (is_valid && *rest == ',' && *++rest)
        is_valid = parse_duration(rest, &rest, &filter->to) && filter->to > filter->from;
    if (is_valid && !*rest)
        return true;
    say_error("--time takes a start and a later end in seconds, such as 1.5,4 or ,4 or 1.5, but "
              "not '%s'.",
              text);
    return false;
}

bool input_take_option(struct input *input, int option, const char *value)
{
    switch (option) {
    case 'i':
        input->path = value;
        return true;
    case 'e':
        input->filter.event = value;
        return true;
    case OPTION_FUNCTION:
        return vec_push(&input->filter.functions, value);
    case OPTION_THREAD:
        return vec_push(&input->filter.threads, value);
    case OPTION_PROCESS:
        return vec_push(&input->filter.processes, value);
    case OPTION_NO_INLINE:
        input->filter.folds_inlines = true;
        return true;
    case OPTION_TIME:
        return parse_time_range(value, &input->filter);
    default:
        return false;
    }
}

bool input_check_no_operands(int count, char **arguments)
{
    if (optind < count)
        say_error("unexpected argument '%s'. To name a profile, use -i. See `jitscope %s --help`.",
                  arguments[optind], arguments[0]);
    return optind >= count;
}

bool input_load(struct input *input)
{
    const char *path = input->path ? input->path : DEFAULT_PROFILE_PATH;
    struct error error;
    if (profile_read_file(&input->profile, strcmp(path, "-") ? path : "/dev/stdin", &error) &&
        selection_init(&input->selection, &input->profile, &input->filter, &error))
        return true;
    say_error("%s", error.message);
    return false;
}

void input_say_warnings(const struct input *input)
{
    CLEANUP(health_deinit) struct health health;
    health_init(&health, &input->selection);
    vec_each (finding, &health.findings) {
        if (!finding->is_minor)
            say_warning("%s", finding->text);
    }
}
