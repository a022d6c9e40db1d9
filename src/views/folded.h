// Folded stacks, which flame graph tools read: `THREAD;ROOT;...;LEAF COUNT`, in sorted order.
#pragma once

#include "views/selection.h"

#include <stdio.h>

void folded_write(FILE *stream, const struct selection *selection);
