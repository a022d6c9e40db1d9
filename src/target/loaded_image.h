// A library may be deleted as soon as it is loaded, and only root can then open it. This rebuilds
// what the loader kept of it in memory: its code, its unwind data and its exported symbols.
#pragma once

#include "target/target.h"

// An ELF file without a name, or -1.
int loaded_image_open(struct remote_memory *memory, const struct event_mapping *mapping);
