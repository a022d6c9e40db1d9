// This function decodes a code object's table of lines, whose format changed in 3.10 and in 3.11.
#pragma once

#include "runtimes/common/reader.h"

// Positions count bytes of bytecode. Code that has no line of its own keeps the one before.
void python_lines_decode(uint32_t minor, struct span table, uint32_t first_line,
                         position_lines *lines);
