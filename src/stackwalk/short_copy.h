// The kernel stops copying a stack at a page that was never touched. This function reads the rest
// from the process. That maps the shared page of zeros there, which the program cannot tell, so
// later copies are whole.
#pragma once

#include "stackwalk/site_finder.h"

// What is read is of a later moment. So `walk` goes on through it only from a function that a
// runtime calls just once.
void short_copy_extend(struct site_finder *finder, const struct event_sample *sample,
                       struct walk *walk);
