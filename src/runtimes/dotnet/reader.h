// This reader asks a .NET process for the events that it offers to tracers, and announces each
// method from those. That needs no switch, writes no file, and leaves nothing behind.
#pragma once

#include "runtimes/common/reader.h"

#define DOTNET_SWITCHES "DOTNET_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2"

extern const struct runtime_reader dotnet_reader;
