// These options say which recording to import, and where its files are.
#pragma once

#include "stackwalk/details.h"

struct import_options {
    const char *input_path; // "-" for standard input
    const char *output_path;
    const char *root;     // where the recorded machine's files are, or NULL for here
    const char *kallsyms; // NULL for this machine's, if it has the same kernel
    VEC(const char *) jit_paths;
    struct detail_options details;
};
