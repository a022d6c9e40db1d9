// Every command that shows something uses these options to choose how.
#pragma once

#include "cli/options.h"
#include "cli/terminal.h"

enum { OPTION_FULL = 512, OPTION_JSON, OPTION_NO_PAGER };

// clang-format off
#define PRESENTATION_OPTIONS                                                                       \
    {"full", no_argument, NULL, OPTION_FULL},                                                      \
    {"json", no_argument, NULL, OPTION_JSON},                                                      \
    {"no-pager", no_argument, NULL, OPTION_NO_PAGER},                                              \
    {"stdio", no_argument, NULL, OPTION_NO_PAGER},                                                 \
    {"help", no_argument, NULL, 'h'}
// clang-format on

struct presentation {
    bool is_full, is_json, has_no_pager;
};

// False for an option that is not one of these.
static inline bool presentation_take_option(struct presentation *presentation, int option)
{
    presentation->is_full |= option == OPTION_FULL;
    presentation->is_json |= option == OPTION_JSON;
    presentation->has_no_pager |= option == OPTION_NO_PAGER;
    return option >= OPTION_FULL && option <= OPTION_NO_PAGER;
}

static inline bool presentation_open(const struct presentation *presentation, struct output *output)
{
    return output_open(output, NULL, !presentation->is_json && !presentation->has_no_pager);
}
