// Demangling turns a linker symbol into the name that a person would use.
#pragma once

#include "base/buffer.h"

static inline bool symbol_is_mangled(struct span symbol)
{
    return span_starts_with(symbol, "_Z") || span_starts_with(symbol, "_R");
}

// Appends the name: C++ and Rust demangled, without parameters, hash or symbol version.
// A compiler's clone of a function gets the function's name, and the return value says which kind
// of clone it is, such as "cold" or "isra.0". It points into `symbol`, and is otherwise empty.
struct span demangle_symbol(struct span symbol, struct buffer *name);
