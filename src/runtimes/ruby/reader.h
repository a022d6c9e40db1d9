// This reader names the frames of Ruby's own stack, and unwinds the code of YJIT and ZJIT.
#pragma once

#include "runtimes/common/reader.h"

extern const struct runtime_reader ruby_reader;
