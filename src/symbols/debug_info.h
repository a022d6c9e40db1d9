// This header reads source lines and inlined calls from an ELF file's DWARF.
//
// libdw's own search for scopes starts at the top of the unit each time. Here a unit's functions
// are indexed once, and the inlined calls of the last function asked about are kept.
//
// A file chooses how large its DWARF is. So running out of memory here counts as a shortage, and
// every later lookup in that file finds nothing.
#pragma once

#include "formats/line_table.h"

#include <libelf.h>

// A function and a place in it. The strings last until the next lookup.
struct source_frame {
    const char *name; // the linker's, if it has one; NULL for the outermost function
    struct span file;
    uint32_t line;
    struct definition definition;
};

typedef VEC(struct source_frame) source_frames;

struct debug_info;

// `shared` is the file that .gnu_debugaltlink names, or NULL. Both must outlive the result.
// If that is NULL, errno is ENOMEM or EINVAL.
struct debug_info *debug_info_create(Elf *elf, Elf *shared);
void debug_info_destroy(struct debug_info *info);
bool debug_info_uses_section(const char *name);
bool debug_info_has_run_out(const struct debug_info *info);
// As far as lookups have shown.
bool debug_info_is_damaged(const struct debug_info *info);
// Replaces `frames` with the inline chain at an address, outermost first. It is empty if unknown.
void debug_info_find(struct debug_info *info, uint64_t address, source_frames *frames);
// Fills an empty table for one function. Its text lasts as long as `info`. False if the DWARF that
// might describe the function is malformed.
bool debug_info_list(struct debug_info *info, uint64_t start, uint64_t size,
                     struct line_table *table);
