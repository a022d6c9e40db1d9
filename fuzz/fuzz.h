// The fuzz targets share these helpers.
#pragma once

#include "base/cursor.h"
#include "views/printer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// A promise that must hold for any input. Breaking it is a finding, like a crash.
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

// Reads every byte, so that ASan sees a span that reaches outside its memory.
void fuzz_touch(struct span bytes);
// A file in memory with these contents.
int fuzz_file(struct span bytes);
// A stream that discards its output, and requires that none of it could act on a terminal.
FILE *fuzz_terminal(void);
// Lists and checks a perf map or a jitdump, and prints the result in each form.
void fuzz_inspect(struct span bytes);
