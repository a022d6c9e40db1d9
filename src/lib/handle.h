// A handle is the core of the public API. It keeps its files right across threads and forks.
#pragma once

#include "formats/jitdump.h"
#include "jitscope.h"

// Fills in whose event it is. Its text and file are C strings. Returns a status of the API.
int handle_write_event(struct jitscope *profiler, struct jitdump_event event);
