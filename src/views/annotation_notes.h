// This function adds to an annotation what the JIT itself has said about the code: where it
// deoptimised, and its remarks.
#pragma once

#include "views/annotation_model.h"

// The versions have their pieces already.
void annotation_add_notes(struct annotation *annotation);
