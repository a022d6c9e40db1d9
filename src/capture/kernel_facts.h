// This function finds out what the BPF walker has to be told about the running kernel.
#pragma once

#include "bpf/tables.h"

// False, with errno set, if an older kernel does not describe its types.
bool kernel_facts_find(struct bpf_kernel_facts *facts);
