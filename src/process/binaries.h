// The files behind executable mappings. Each is opened once, when it is mapped, so that it may then
// be deleted or replaced, and is shared by all processes that map it.
#pragma once

#include "bpf/store.h"
#include "process/thread_roots.h"
#include "runtimes/common/runtime.h"
#include "target/target.h"
#include "unwind/module_tables.h"

struct binary {
    struct module *module; // NULL if the file could not be opened, or has been closed
    uint32_t row;          // in the profile's modules
    const struct runtime *runtime, *compiled_by;
    struct target first_user; // in whose root its sources are looked for
    uint64_t stream_list;     // the address of _IO_list_all, if this is glibc

    uint64_t size, modified; // of the file, when it was opened
    bool is_overwritten;     // so what has not been read from it yet is lost
    bool is_mapped;          // see reclaim.c

    bool knows_gdb_descriptor;
    uint64_t gdb_descriptor;
    bool has_symbols, has_unwind_table;
    struct module_tables unwind;
    bool is_offered_to_bpf;
    struct bpf_module in_bpf;
    struct thread_roots roots;
    struct map codes;  // rows in the profile, by start address
    struct map frames; // likewise, by address and kind

    // See native_details.c.
    bool opens_debug_info_early;
    struct debug_info *debug_info;
    struct map listed_codes;
    size_t detailed_frames;
};

struct binaries {
    struct profile *profile;
    const char *debug_directory;
    bool opens_debug_info_early; // on another core, which no target needs
    VEC(struct binary *) all;
    struct interner keys;
    struct map by_key; // a binary, or a mark for a file that is none
};

// What a mapping turned out to hold.
struct mapped_file {
    struct binary *binary; // NULL for memory that only a JIT can explain
    int dump_fd;           // unless -1, the mapping is a jitdump's marker; the caller's to close
};

void binaries_deinit(struct binaries *binaries);
// `process_serial` tells one process's files from another's where the kernel gives no build id.
// At `time`, the file is known to have been mapped.
struct mapped_file binaries_identify(struct binaries *binaries, const struct target *target,
                                     uint32_t process_serial, const struct event_mapping *mapping,
                                     uint64_t time);
// Moves to a new profile, which `binaries->profile` already is.
void binaries_start_over(struct binaries *binaries, const struct profile *old);
// Closes the files that now hold something else. No process may be left.
void binaries_close_overwritten(struct binaries *binaries);

static inline bool binary_is_sampled(const struct binary *binary)
{
    return binary->codes.count;
}

// Call before its first user's root is closed.
void binary_lose_root(struct binary *binary);
// Makes the target its first user, if it has lost the root of the last.
void binary_offer_root(struct binary *binary, const struct target *target);
// Returns whether it did. The file is opened again when it is next mapped.
bool binary_close_if_unmapped(struct binary *binary);

// Addresses below are the file's own. For one that could not be opened, they are file offsets.
uint64_t binary_address_of_offset(const struct binary *binary, uint64_t offset);
const struct symbol *binary_find_symbol(struct binary *binary, uint64_t address);
// Appends the name of the symbol at an address, and gives the offset into it.
bool binary_name_address(struct binary *binary, uint64_t address, struct buffer *name,
                         uint64_t *offset);
// Where it keeps its list of generated code for debuggers, or 0.
uint64_t binary_gdb_descriptor(struct binary *binary);
struct module_tables *binary_unwind_tables(struct binary *binary);
// The table of the function around an address. It is empty if there is none.
const struct unwind_table *binary_unwind_table(struct binary *binary, uint64_t address);
// The profile's row for the function at `address`, which is unnamed if no symbol covers it.
uint32_t binary_code(struct binary *binary, struct profile *profile, uint64_t address);
// A frame that every process can share.
uint32_t binary_frame(struct binary *binary, struct profile *profile, uint64_t pc,
                      bool is_return_address);
