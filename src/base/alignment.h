// This function lines up two sequences, by finding a longest subsequence that they share.
#pragma once

#include "base/memory.h"

#include <stdint.h>

typedef VEC(uint32_t) number_list;

#define UNMATCHED UINT32_MAX

// Sets `matches` to the place in `new` of each item of `old`. The items are small numbers, such as
// an interner's. False if what differs is too long to compare.
bool alignment_find(const number_list *old, const number_list *new, number_list *matches);
