// This reader takes names and unwind rules from a HotSpot JVM's own tables.
//
// The agent announces compiled code, with its lines, but some milliseconds after it first runs, and
// not at all where it cannot be loaded. The tables give rules and names at once, and they alone say
// what an interpreted frame is running.
#pragma once

#include "runtimes/common/reader.h"

extern const struct runtime_reader hotspot_reader;
