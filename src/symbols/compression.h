// These functions unpack the compressed parts of ELF files. Debian 12's libelf knows only zlib.
#pragma once

#include "symbols/elf_file.h"

// Makes a section's data plain, in place. False if it is compressed and cannot be unpacked.
bool compression_unpack_section(struct elf_file *file, Elf_Scn *section);
// The small file of symbols that Fedora and RHEL keep in .gnu_debugdata, or NULL.
struct elf_file *compression_open_mini_debug_file(const struct elf_file *file);
