// A profile's health says how far it can be trusted, and gives each shortfall's cause and fix.
#pragma once

#include "views/selection.h"

struct finding {
    char *text;
    bool is_minor; // it affects too few samples to call for a warning
};

struct health {
    uint64_t named; // samples whose innermost function has a name
    uint64_t unannounced, in_kernel; // likewise by their innermost function
    uint64_t stacks[STACK_STATUS_COUNT];
    uint64_t lost;
    VEC(struct finding) findings;
};

void health_init(struct health *health, const struct selection *selection);
void health_deinit(struct health *health);
// Whether a shortfall of `count` samples is too small to call for a warning.
bool health_is_minor(uint64_t count, uint64_t total);
