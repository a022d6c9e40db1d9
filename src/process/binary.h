// A binary is the file behind an executable mapping. It is opened once, when it is mapped, so that
// it may then be deleted or replaced, and is shared by all processes that map it.
//
// Its module stays open for as long as any process maps it. If the file is overwritten meanwhile,
// what was read from it before still holds, and nothing more is read.
#pragma once

#include "bpf/store.h"
#include "process/thread_roots.h"
#include "runtimes/table.h"
#include "unwind/module_tables.h"
#include "unwind/module_tracer.h"

// What a reader took from the binary of its runtime.
struct loaded_layout {
    const struct runtime *runtime;
    void *layout;
};

struct binary {
    struct module *module; // NULL if the file could not be opened, or has been closed
    uint32_t row;          // in the profile's modules
    // Its sources are looked for in the root of a process that mapped it, with that one's rights.
    int root_fd;
    struct credentials credentials;

    runtime_set runtimes, outdated_runtimes;
    const struct runtime *compiled_by;
    VEC(struct loaded_layout) layouts;
    uint64_t host_function; // see struct runtime; or 0
    uint64_t stream_list;   // the address of _IO_list_all, if this is glibc

    uint64_t size, modified; // of the file, when it was last looked at
    bool is_overwritten;
    bool is_in_use; // see pipeline/reclaim.c

    bool knows_gdb_descriptor;
    uint64_t gdb_descriptor;
    struct map named_addresses; // see binary_find_by_name()
    bool has_symbols, has_unwind_table;
    struct module_tables unwind;
    struct module_tracer tracer;
    struct bpf_module in_bpf;
    bool has_vm_frames; // so its unwind table alone is not enough for the BPF walker
    struct thread_roots roots;
    struct map codes;  // rows in the profile, by start address
    struct map frames; // likewise, by address and kind

    // See stackwalk/native_details.c.
    struct debug_info *debug_info;
    struct map listed_codes;
    size_t detailed_frames;
};

void binary_destroy(struct binary *binary);
// Takes over `module`, which replaces one of the same build.
void binary_set_module(struct binary *binary, struct module *module, const struct target *target);
// Finds out which runtimes it holds, and what else it exports. Call it once, with a module.
void binary_recognise(struct binary *binary);
// Its module, if the file still holds what was mapped. This looks at the file again.
struct module *binary_check_file(struct binary *binary);
// Returns whether it did. The file is opened again when it is next mapped.
bool binary_close_if_unused(struct binary *binary);
// Forgets its rows in a profile that is finished.
void binary_forget_rows(struct binary *binary);

static inline bool binary_is_sampled(const struct binary *binary)
{
    return binary->codes.count;
}

// Call before its root is closed.
void binary_lose_root(struct binary *binary);
// Takes the target's root and rights, if it has lost the last root.
void binary_offer_root(struct binary *binary, const struct target *target);

// Addresses below are the file's own. For one that could not be opened, they are file offsets.
uint64_t binary_address_of_offset(const struct binary *binary, uint64_t offset);
// False where only the process's memory has the code.
bool binary_read_code(const struct binary *binary, uint64_t address, size_t size,
                      struct buffer *bytes);
// Whether a thread's stack may begin at this address.
bool binary_is_thread_root(struct binary *binary, uint64_t address);
const struct symbol *binary_find_symbol(struct binary *binary, uint64_t address);
// Appends the name of the symbol at an address, and gives the offset into it.
bool binary_name_address(struct binary *binary, uint64_t address, struct buffer *name,
                         uint64_t *offset);
// The address of a symbol, or 0. `name` is a constant, by whose address the answer is remembered.
uint64_t binary_find_by_name(struct binary *binary, const char *name);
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
