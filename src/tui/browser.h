// The browser shows a profile in the terminal: its functions, and each one's code, callers and
// callees.
#pragma once

#include "tui/source.h"

bool browser_check_terminal(struct error *error);
// Returns when the user leaves.
bool browser_run(struct browser_source *source, struct error *error);
