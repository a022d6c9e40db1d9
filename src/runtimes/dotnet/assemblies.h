// These functions keep a process's assemblies, and load the PDB of one when it is first asked for.
#pragma once

#include "runtimes/common/reader.h"
#include "runtimes/dotnet/portable_pdb.h"

struct assembly {
    struct buffer path, pdb_name;
    char pdb_guid[16];

    bool has_sought_pdb, has_pdb;
    struct buffer pdb_bytes;
    struct portable_pdb pdb;
    struct map documents; // their paths, by number
};

// Set `files` and zero the rest.
struct assemblies {
    struct vm_files *files;
    struct map by_id;
};

void assemblies_deinit(struct assemblies *all);
// From the event for a module.
void assemblies_add(struct assemblies *all, struct span payload);
// NULL if it has none.
const struct portable_pdb *assembly_pdb(struct assemblies *all, struct assembly *assembly);
// It lasts as long as the assembly.
struct span assembly_document(struct assembly *assembly, uint32_t number);
