// A Lua function has no name, only a file and a line. So its name is taken from that line.
#pragma once

#include "base/span.h"

#include <stdint.h>

// The name in `function Parser:parse(` or in `parse = function(`. Empty if there is neither.
struct span lua_name_on_line(struct span source, uint32_t line);
