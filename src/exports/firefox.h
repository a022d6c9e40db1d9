// The Firefox Profiler's processed format, version 56. It upgrades that as it loads it.
#pragma once

#include "views/selection.h"

#include <stdio.h>

void firefox_write(FILE *stream, const struct selection *selection);
