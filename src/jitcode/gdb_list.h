// These functions read the list of objects that a JIT keeps for debuggers, under the GDB JIT
// interface. A debugger would stop the process. They do not, so the list may change meanwhile.
#pragma once

#include "target/target.h"

#define GDB_DESCRIPTOR_SYMBOL "__jit_debug_descriptor"

struct gdb_descriptor {
    uint64_t first, relevant; // addresses of entries; the latter was added or removed last
    bool was_removal;
};

struct gdb_entry {
    uint64_t address, next, previous;
    uint64_t object, size;
    uint64_t identity; // differs even where an entry takes over the memory of an earlier one
};

// These fail for memory that is unreadable, or does not hold what it should.
enum read_status gdb_read_descriptor(const struct target *target, uint64_t address,
                                     struct gdb_descriptor *descriptor);
bool gdb_read_entry(const struct target *target, uint64_t address, struct gdb_entry *entry);
// Also false if the entry changed meanwhile.
bool gdb_read_object(const struct target *target, const struct gdb_entry *entry,
                     struct buffer *object);
