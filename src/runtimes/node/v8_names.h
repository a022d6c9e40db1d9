// This function takes apart the names that V8 announces, such as `JS:*hot /app/main.js:3:15`.
#pragma once

#include "runtimes/common/runtime.h"

bool v8_parse_name(struct span announced, struct code_name *name);
// Appends a function in that syntax. `line` and `column` may be 0.
void v8_append_function(struct buffer *output, const char *tier_mark, struct span name,
                        struct span file, uint32_t line, uint32_t column);
