// Rotation carries a pipeline from one profile of a series to the next. All that belonged to the
// last is forgotten, and so is code that has gone, which keeps the recorder's memory flat.
#pragma once

#include "pipeline/pipeline.h"

// Call straight after pipeline_end_period(), while no events are waiting.
void rotation_forget_code(struct pipeline *pipeline);
// Once the profile is written. It is then empty but for its modules and threads.
void rotation_start_over(struct pipeline *pipeline);
