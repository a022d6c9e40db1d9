// This function takes out of a case whatever its replay does not depend on.
//
// A byte stays if leaving it out would change a frame, or any rule or check at any address, even
// one whose result happens not to matter for this sample. Code is only ever cut short, and never
// blanked, so that what stays of it is real.
#pragma once

#include "case.h"

void reduce_case(struct replay_case *saved);
