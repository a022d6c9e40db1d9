// These functions write a JIT's history as text and as JSON.
#pragma once

#include "views/jit_findings.h"
#include "views/printer.h"

// `limit` is on the functions and the findings, and is 0 for the usual one.
void compilations_print(struct printer *printer, const struct jit_history *history, size_t limit,
                        bool is_full);
void compilations_write_json(FILE *stream, const struct jit_history *history);
