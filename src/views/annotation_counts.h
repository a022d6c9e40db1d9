// These functions add a selection's samples to the versions and instructions of an annotation.
#pragma once

#include "views/annotation_model.h"

// Whether the frame is in the function's code, or in a copy that was inlined.
bool frame_is_in_function(const struct profile *profile, const struct profile_frame *frame,
                          uint32_t function);
// The versions have their pieces already.
void annotation_count_samples(struct annotation *annotation);
