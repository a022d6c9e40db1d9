// These functions read on from an instruction until the code shows where its return address is: it
// returns, builds a frame, or takes one down.
#pragma once

#include "arch/common/arch.h"

struct inference x86_infer_rule(struct code_reader *reader, uint64_t pc, bool is_return_address);
bool x86_frame_depth(struct span prologue, uint64_t *depth);
