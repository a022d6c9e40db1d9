// This function finds an instruction's unwind rule by reading on to where its function returns.
#pragma once

#include "arch/common/arch.h"

struct inference a64_infer_rule(struct code_reader *reader, uint64_t pc, bool is_return_address);
