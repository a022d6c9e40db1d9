// This source follows a jitdump as it grows.
#pragma once

#include "jitcode/jit_source.h"

extern const struct jit_source_kind jitdump_source_kind;

// Takes over `fd`.
struct jit_source *jitdump_source_create(int fd, struct span path);
