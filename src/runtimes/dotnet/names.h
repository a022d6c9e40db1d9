// This function turns a name in the spelling of .NET's perf map into the one that the user wrote.
#pragma once

#include "runtimes/common/runtime.h"

bool dotnet_parse_name(struct span announced, struct code_name *name);
