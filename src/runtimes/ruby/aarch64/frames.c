#include "runtimes/ruby/frames.h"

// Its entry always sets the frame pointer here.
struct frame_rule yjit_frame_rule(struct code_query *query)
{
    (void)query;
    return frame_pointer_rule;
}
