// A tally adds time up by label.
#pragma once

#include "views/labels.h"

struct tally_row {
    struct label label;  // marked as inlined if it was anywhere
    struct amount self;  // where the label was innermost
    struct amount total; // where it was anywhere, counted once however deep the recursion
};

// Hottest first, by self and then by total.
typedef VEC(struct tally_row) tally;

void tally_build(tally *rows, const struct selection *selection, enum label_kind grouping);
// By function, without the placeholders, which have no code.
void tally_build_with_code(tally *rows, const struct selection *selection);
