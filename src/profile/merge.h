// A merger adds profiles together. What two have in common, such as a thread or a compilation that
// lasted through several periods of one recording, becomes one row.
#pragma once

#include "profile/schema.h"

// All zeros but `into`, which starts out empty.
struct merger {
    struct profile *into;
    struct interner rows[TABLE_LIMIT]; // by their contents, in step with the tables
    struct map listed;                 // the codes that have machine code
};

void merger_deinit(struct merger *merger);
// `part` has its renames applied, and has not been prepared for views.
void merger_add(struct merger *merger, const struct profile *part);
