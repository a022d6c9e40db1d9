// Source lines and inlined calls, from a module's DWARF.
//
// libdw's own search for scopes starts at the top of the unit each time. Here a unit's functions
// are indexed once, and the inlined calls of the last function asked about are kept.
#pragma once

#include "symbols/module.h"

// A function and a place in it. The strings last until the next lookup.
struct source_frame {
    const char *name; // the linker's, if it has one; NULL for the outermost function
    struct span file;
    uint32_t line;
};

typedef VEC(struct source_frame) source_frames;

struct debug_info;

// NULL if the module has no DWARF. The module must outlive the result.
struct debug_info *debug_info_create(struct module *module);
void debug_info_destroy(struct debug_info *info);
// Replaces `frames` with the inline chain at an address, outermost first. It is empty if unknown.
void debug_info_find(struct debug_info *info, uint64_t address, source_frames *frames);
