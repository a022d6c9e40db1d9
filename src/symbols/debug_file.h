// These functions find a binary's separate debug file where GDB would: by build id, then by
// .gnu_debuglink.
#pragma once

#include "symbols/elf_file.h"

struct debug_search {
    int root_fd;                 // the root directory of the process that mapped the binary
    const char *extra_directory; // on this machine, laid out like /usr/lib/debug; may be NULL
};

// The file into which dwz moved what several debug files have in common. False if `file` names one
// that cannot be found; else `*shared` is that file, or NULL if none is named.
bool debug_file_find_shared(const struct elf_file *file, const struct debug_search *search,
                            struct elf_file **shared);
// A candidate must have the binary's build id or, failing that, the checksum in the link.
struct elf_file *debug_file_find(const struct elf_file *binary, const char *binary_path,
                                 const struct debug_search *search);
