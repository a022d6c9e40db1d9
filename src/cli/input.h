// Every view uses these options to choose a profile and some of its samples.
#pragma once

#include "cli/options.h"
#include "profile/series.h"
#include "views/selection.h"
#include "views/source_text.h"

enum {
    OPTION_FUNCTION = 256,
    OPTION_THREAD,
    OPTION_PROCESS,
    OPTION_TIME,
    OPTION_TIER,
    OPTION_ACTIVITY,
    OPTION_FRAMES,
    OPTION_NO_INLINE,
    OPTION_ON_CPU,
    OPTION_OFF_CPU,
    OPTION_PATH_MAP,
    FIRST_COMMAND_OPTION,
};

#define INPUT_LETTERS "i:e:"

// clang-format off
#define INPUT_OPTIONS {"input", required_argument, NULL, 'i'}, FILTER_OPTIONS
#define PATH_MAP_OPTION {"path-map", required_argument, NULL, OPTION_PATH_MAP}
#define FRAMES_OPTION {"frames", required_argument, NULL, OPTION_FRAMES}
#define TIER_OPTION {"tier", required_argument, NULL, OPTION_TIER}
#define FILTER_OPTIONS                                                                             \
    {"on-cpu", no_argument, NULL, OPTION_ON_CPU},                                                  \
    {"off-cpu", no_argument, NULL, OPTION_OFF_CPU},                                                \
    {"event", required_argument, NULL, 'e'},                                                       \
    {"function", required_argument, NULL, OPTION_FUNCTION},                                        \
    {"thread", required_argument, NULL, OPTION_THREAD},                                            \
    {"tid", required_argument, NULL, OPTION_THREAD},                                               \
    {"process", required_argument, NULL, OPTION_PROCESS},                                          \
    {"pid", required_argument, NULL, OPTION_PROCESS},                                              \
    {"time", required_argument, NULL, OPTION_TIME},                                                \
    TIER_OPTION,                                                                                   \
    {"activity", required_argument, NULL, OPTION_ACTIVITY},                                        \
    FRAMES_OPTION,                                                                                 \
    {"no-inline", no_argument, NULL, OPTION_NO_INLINE}
// clang-format on

#define PATH_MAP_HELP                                                                              \
    "      --path-map OLD=NEW  look under NEW for sources that were under OLD; may be repeated\n"
#define FILTER_HEADING                                                                             \
    "Choosing samples (a NAME is exact or else a part; repeat an option to allow several):\n"
#define INPUT_HELP                                                                                 \
    FILTER_HEADING                                                                                 \
    "  -i, --input FILE        the profile (default: jitscope.data); several are "                 \
    "merged\n" FILTER_HELP
#define FILTER_HELP                                                                                \
    "      --on-cpu, --off-cpu only that part of a recording made with --wall\n"                   \
    "  -e, --event EVENT       one of the recorded events (default: the first)\n"                  \
    "      --function NAME     only stacks that pass through this function\n"                      \
    "      --thread NAME|TID   only this thread\n"                                                 \
    "      --process NAME|PID  only this process\n"                                                \
    "      --time FROM,TO      only these seconds of the recording; either may be left out\n"      \
    "      --tier NAME         only samples whose innermost language frame ran in this tier\n"     \
    "      --activity NAME     only program, garbage collection, compiler, runtime or kernel\n"    \
    "      --frames WHICH      language, own (the same without dependencies) or all\n"             \
    "      --no-inline         count an inlined call as part of the function that made it\n"

struct input {
    path_list paths;
    struct filter filter;
    struct profile profile;
    struct selection selection;
    struct source_library sources;
};

void input_deinit(struct input *input);
// False for an option that is not one of the above or has a bad value.
bool input_take_option(struct input *input, int option, const char *value);
// A path may also be a pattern, or stand for the series of files that --rotate made of it.
void input_add_path(struct input *input, const char *path);
// Takes the last operand for a function, unless that is the last file of `-i FILE*`. Or NULL.
const char *input_take_function(const struct input *input, int *count, char **arguments);
// Takes the operands that are left for more files, as `-i FILE*` gives them.
bool input_take_operands(struct input *input, int count, char **arguments);
// False if writing to `path`, which may be NULL, would destroy a profile.
bool input_check_output(const struct input *input, const char *path);
// Reads the profile and applies the filters.
bool input_load(struct input *input);
// For a view that does not show the profile's health itself.
void input_say_warnings(const struct input *input);
