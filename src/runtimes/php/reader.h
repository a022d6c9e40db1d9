// This reader names the frames of PHP's own stack, whether they are interpreted or compiled.
#pragma once

#include "runtimes/common/reader.h"

extern const struct runtime_reader php_reader;
