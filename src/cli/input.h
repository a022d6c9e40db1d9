// The options with which every view chooses a profile and some of its samples.
#pragma once

#include "cli/options.h"
#include "views/selection.h"

enum {
    OPTION_FUNCTION = 256,
    OPTION_THREAD,
    OPTION_PROCESS,
    OPTION_TIME,
    OPTION_NO_INLINE,
    FIRST_COMMAND_OPTION,
};

#define INPUT_LETTERS "i:e:"

// clang-format off
#define INPUT_OPTIONS                                                                              \
    {"input", required_argument, NULL, 'i'},                                                       \
    {"event", required_argument, NULL, 'e'},                                                       \
    {"function", required_argument, NULL, OPTION_FUNCTION},                                        \
    {"thread", required_argument, NULL, OPTION_THREAD},                                            \
    {"tid", required_argument, NULL, OPTION_THREAD},                                               \
    {"process", required_argument, NULL, OPTION_PROCESS},                                          \
    {"pid", required_argument, NULL, OPTION_PROCESS},                                              \
    {"time", required_argument, NULL, OPTION_TIME},                                                \
    {"no-inline", no_argument, NULL, OPTION_NO_INLINE}
// clang-format on

#define INPUT_HELP                                                                                 \
    "Choosing samples (a NAME is exact or else a part; repeat an option to allow several):\n"      \
    "  -i, --input FILE        the profile (default: jitscope.data)\n"                             \
    "  -e, --event EVENT       one of the recorded events (default: the first)\n"                  \
    "      --function NAME     only stacks that pass through this function\n"                      \
    "      --thread NAME|TID   only this thread\n"                                                 \
    "      --process NAME|PID  only this process\n"                                                \
    "      --time FROM,TO      only these seconds of the recording; either may be left out\n"      \
    "      --no-inline         count an inlined call as part of the function that made it\n"

struct input {
    const char *path;
    struct filter filter;
    struct profile profile;
    struct selection selection;
};

void input_deinit(struct input *input);
// False for an option that is not one of the above or has a bad value.
bool input_take_option(struct input *input, int option, const char *value);
// False if operands are left after the options.
bool input_check_no_operands(int count, char **arguments);
// Reads the profile and applies the filters.
bool input_load(struct input *input);
// For a view that does not show the profile's health itself.
void input_say_warnings(const struct input *input);
