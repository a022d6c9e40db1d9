// This reader gives CPython's own stack, with the name, file and line of each frame.
#pragma once

#include "runtimes/common/reader.h"

extern const struct runtime_reader python_reader;
