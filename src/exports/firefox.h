// This export writes version 56 of the Firefox Profiler's processed format. The viewer upgrades
// that as it loads it.
#pragma once

#include "views/selection.h"

#include <stdio.h>

void firefox_write(FILE *stream, const struct selection *selection);
