// These functions add a selection's samples to the versions and instructions of an annotation.
#pragma once

#include "views/annotation_model.h"

// Whether a place is in the annotated function's code, or in a copy of it that was inlined.
bool annotation_covers(const struct annotation *annotation, uint32_t code, uint32_t location);
// The versions have their pieces already.
void annotation_count_samples(struct annotation *annotation);
