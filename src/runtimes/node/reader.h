// This reader takes JavaScript's stacks from V8's heap, so that Node needs no flags.
#pragma once

#include "runtimes/common/reader.h"

extern const struct runtime_reader v8_reader;

// What makes Node announce its functions, for when it cannot be read.
#define NODE_SWITCHES "--perf-basic-prof --interpreted-frames-native-stack"
