// These functions choose how to unwind from a site: as a VM's reader says, by a table, by reading
// its code, or by the frame pointer.
#pragma once

#include "stackwalk/site_finder.h"

void site_rules_choose(struct site_finder *finder, struct site *site, bool was_seen_unannounced);
// What to try where a checked rule has failed. False if there is nothing.
bool site_rules_choose_second(struct site_finder *finder, struct site *site,
                              struct frame_rule *rule);
