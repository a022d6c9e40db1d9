// This export writes folded stacks, which flame graph tools read: `THREAD;ROOT;...;LEAF COUNT`, in
// sorted order.
#pragma once

#include "views/selection.h"

#include <stdio.h>

// The usual mark for an inlined function is the suffix `_[i]`.
void folded_write(FILE *stream, const struct selection *selection, bool marks_inlines);
