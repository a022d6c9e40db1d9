// These functions look after the recorder's own supply of file descriptors.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MOST_SPARE_DESCRIPTORS = 128 };

// Raises the soft limit to the hard one.
void descriptors_raise_limit(void);
uint64_t descriptors_limit(void);
// Whether `count` more could be opened, which is at most MOST_SPARE_DESCRIPTORS. It is cheap.
bool descriptors_are_spare(unsigned count);
