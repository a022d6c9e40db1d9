// YJIT's code all runs in one native frame, which its entry makes.
#pragma once

#include "runtimes/common/reader.h"

struct frame_rule yjit_frame_rule(struct code_query *query);
