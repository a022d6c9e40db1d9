// A doubt is something other than a change in the program that makes two profiles differ.
#pragma once

#include "views/selection.h"

struct doubt {
    char *text;
    bool is_serious; // a verdict that rests on the comparison could be false
};

typedef VEC(struct doubt) doubt_list;

// `sides` are the old and the new. `uses_callers` is for a comparison of total times.
void doubts_find(doubt_list *doubts, const struct selection *const sides[2], bool uses_callers);
bool doubts_are_serious(const doubt_list *doubts);
void doubts_deinit(doubt_list *doubts);
