// A survey finds out what this machine permits this user. Each feature is tried on jitscope's own
// process where that is possible, nothing is changed, and nothing else is sampled.
#pragma once

#include "capture/sampler.h"

enum availability { AVAILABLE, PARTLY_AVAILABLE, UNAVAILABLE };

static const char *const availability_names[] = {"yes", "limited", "no"};

struct survey_check {
    const char *name;  // for scripts
    const char *title; // for people
    enum availability availability;
    char *detail; // a sentence
    char *fix;    // how to get more, or NULL
};

struct survey {
    bool can_record;
    enum unwind_mode unwind; // what `auto` would choose
    VEC(struct survey_check) checks;
};

void survey_init(struct survey *survey);
void survey_deinit(struct survey *survey);
