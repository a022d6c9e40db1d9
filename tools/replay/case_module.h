// This function makes an ELF file from the pieces of one of a case's modules, so that a replay goes
// through the same code that reads real ones. All that the case does not hold is zeros.
#pragma once

#include "case.h"

// The module's mapping starts at this offset in the file.
enum { CASE_MODULE_CODE_OFFSET = 8 << 20 };

// Returns a descriptor, or -1.
int case_module_open(const struct replay_case *saved, const struct piece *module);
