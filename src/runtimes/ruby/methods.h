// This function names a frame of Ruby's stack. Its instruction sequence has the label, the file and
// the lines, and the entry of the method around it has the class.
#pragma once

#include "runtimes/ruby/objects.h"

void ruby_methods_symbolize(void *vm, const struct vm_frame *frame, struct frame_sink *sink);
