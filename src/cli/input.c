#include "cli/input.h"

#include "cli/commands.h"
#include "cli/terminal.h"
#include "profile/reader.h"
#include "views/health.h"

#include <sys/stat.h>
#include <unistd.h>

void input_deinit(struct input *input)
{
    path_list_deinit(&input->paths);
    source_library_deinit(&input->sources);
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

static bool parse_frames(const char *text, enum frame_choice *frames)
{
    for (*frames = FRAMES_ALL; *frames <= FRAMES_OWN; ++*frames) {
        if (strcmp(text, frame_choice_names[*frames]) == 0)
            return true;
    }
    say_error("--frames takes language, own or all, not '%s'.", text);
    return false;
}

static bool add_path_mapping(struct source_library *sources, const char *text)
{
    const char *sign = strchr(text, '=');
    if (sign)
        vec_push(&sources->mappings,
                 (struct path_mapping){{text, (size_t)(sign - text)}, span_of(sign + 1)});
    else
        say_error("--path-map takes OLD=NEW, such as /app=src, not '%s'.", text);
    return sign;
}

void input_add_path(struct input *input, const char *path)
{
    size_t count = input->paths.count;
    if (access(path, F_OK) != 0) {
        series_list(path, &input->paths);
        path_list_add_matches(&input->paths, path);
    }
    if (input->paths.count == count)
        path_list_add(&input->paths, path);
}

bool input_take_option(struct input *input, int option, const char *value)
{
    switch (option) {
    case 'i':
        input_add_path(input, value);
        return true;
    case OPTION_ON_CPU:
    case OPTION_OFF_CPU: {
        enum cpu_choice choice = option == OPTION_ON_CPU ? CPU_ON : CPU_OFF;
        input->filter.cpu = input->filter.cpu && input->filter.cpu != choice ? CPU_BOTH : choice;
        return true;
    }
    case OPTION_PATH_MAP:
        return add_path_mapping(&input->sources, value);
    case 'e':
        input->filter.event = value;
        return true;
    case OPTION_FUNCTION:
        vec_push(&input->filter.functions, value);
        return true;
    case OPTION_THREAD:
        vec_push(&input->filter.threads, value);
        return true;
    case OPTION_PROCESS:
        vec_push(&input->filter.processes, value);
        return true;
    case OPTION_TIER:
        vec_push(&input->filter.tiers, value);
        return true;
    case OPTION_ACTIVITY:
        vec_push(&input->filter.activities, value);
        return true;
    case OPTION_FRAMES:
        return parse_frames(value, &input->filter.frames);
    case OPTION_NO_INLINE:
        input->filter.folds_inlines = true;
        return true;
    case OPTION_TIME:
        return parse_time_range(value, &input->filter);
    default:
        return false;
    }
}

const char *input_take_function(const struct input *input, int *count, char **arguments)
{
    return optind < *count && !(input->paths.count && profile_file_exists(arguments[*count - 1]))
               ? arguments[--*count]
               : NULL;
}

bool input_take_operands(struct input *input, int count, char **arguments)
{
    if (optind < count && !input->paths.count) {
        say_error("unexpected argument '%s'. To name a profile, use -i. See `jitscope %s --help`.",
                  arguments[optind], arguments[0]);
        return false;
    }
    while (optind < count)
        input_add_path(input, arguments[optind++]);
    if (!input->paths.count)
        input_add_path(input, DEFAULT_PROFILE_PATH);
    return true;
}

bool input_check_output(const struct input *input, const char *path)
{
    struct stat output, profile;
    if (!path || stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return true;
    vec_each (each, &input->paths) {
        if (stat(*each, &profile) == 0 && profile.st_dev == output.st_dev &&
            profile.st_ino == output.st_ino) {
            say_error("writing %s would overwrite the profile. Choose another name.", path);
            return false;
        }
    }
    return true;
}

bool input_load(struct input *input)
{
    struct error error;
    input->sources.profile = &input->profile;
    if (profile_read_files(&input->profile, input->paths.items, input->paths.count, &error) &&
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
