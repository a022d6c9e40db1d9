// Ruby has an entry for each run of instructions that share a line, and an index that counts how
// many runs have begun by each word of the instructions.
#pragma once

#include "base/span.h"

#include <stdint.h>

enum { RUBY_LINE_ENTRY_SIZE = 12 };

// In bytes, for `count` words.
size_t ruby_lines_index_size(uint32_t count);
// Fills in the line of each of `count` words. It is 0 where the tables give none.
void ruby_lines_decode(struct span entries, struct span index, uint32_t count, uint32_t *lines);
