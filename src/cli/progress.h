// These functions draw the line that shows a recording's progress on a terminal.
#pragma once

#include "session/session.h"

void progress_show(const struct session_progress *progress);
void progress_clear(void);
