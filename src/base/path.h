// This function works on the text of a path, whose file may be on another machine.
#pragma once

#include "base/buffer.h"

// Replaces `plain` with the path less its inner `.` and `NAME/..` parts. Leading ones stay.
void path_remove_dots(struct span path, struct buffer *plain);
