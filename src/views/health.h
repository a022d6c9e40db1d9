// A profile's health says how far it can be trusted, and gives each shortfall's cause and fix.
#pragma once

#include "views/reach.h"

struct finding {
    char *text;
    bool is_minor; // only the last can be: it lists all that is too small to call for a warning
};

struct health {
    uint64_t named;                  // samples whose innermost function has a name
    uint64_t unannounced, in_kernel; // likewise by their innermost function
    uint64_t stacks[STACK_STATUS_COUNT];
    uint64_t lost;
    reach_list reaches; // of the runtimes whose time is more than minor
    // Such as "0.0% of Ruby's time reached language frames". Empty for a native program.
    struct buffer headline;
    VEC(struct finding) findings;
};

void health_init(struct health *health, const struct selection *selection);
void health_deinit(struct health *health);
// Whether a shortfall of `count` samples is too small to call for a warning.
bool health_is_minor(uint64_t count, uint64_t total);
