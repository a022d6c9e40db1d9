// A function is its name, its file, its line and its column. Sources differ in how much of that
// they know, so one function may have been recorded as several rows. These functions settle that
// when a profile is read.
#pragma once

#include "profile/profile.h"

// Makes codes and locations refer to one row for each function. A row that knows less about its
// place joins the one that knows more, unless there are several that it could be, and is left
// blank.
void identity_unify(struct profile *profile);
// Sets FUNCTION_SHARES_NAME and FUNCTION_SHARES_LINE. `is_sampled` is by function.
void identity_mark_shared(struct profile *profile, const bool *is_sampled);
