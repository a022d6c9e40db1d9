// This model says what x86-64's instructions do to a frame.
#pragma once

#include "arch/common/traced_frame.h"

extern const struct frame_model x86_frame_model;
