// This function takes apart the names that V8 announces, such as `JS:*hot /app/main.js:3:15`.
#pragma once

#include "runtimes/common/runtime.h"

bool v8_parse_name(struct span announced, struct code_name *name);
