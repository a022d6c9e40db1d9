// Chooses how to unwind from a site: by a table, by reading its code, or by the frame pointer.
#pragma once

#include "stackwalk/sites.h"

void site_rules_choose(struct site_finder *finder, struct site *site, bool was_seen_unannounced);
// What to try where a checked rule has failed. False if there is nothing.
bool site_rules_choose_second(struct site_finder *finder, struct site *site,
                              struct frame_rule *rule);

// For runtimes with rules of their own.
void site_use_checked_rule(struct site *site, const struct frame_rule *rule);
// From following the code of the function that starts at `start`. NULL if that shows nothing.
const struct frame_rule *site_traced_rule(struct site_finder *finder, const struct site *site,
                                          struct jit_function *function, uint64_t start);
