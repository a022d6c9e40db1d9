// This reader names the frames of LuaJIT's own stack, and unwinds its traces. It knows the builds
// of 2.1 with 64-bit references, which has been the default since 2019.
#pragma once

#include "runtimes/common/reader.h"

extern const struct runtime_reader luajit_reader;
