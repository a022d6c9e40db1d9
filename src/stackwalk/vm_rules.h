// These functions ask the readers of a process's VMs how to unwind from a site.
#pragma once

#include "stackwalk/site_finder.h"

// `table_rule` is the site's from unwind data, or NULL. False if no VM claims the code.
bool vm_rules_choose(struct site_finder *finder, struct site *site,
                     const struct frame_rule *table_rule);
// For a site that one has claimed. False if there is nothing else to try.
bool vm_rules_choose_second(struct site_finder *finder, struct site *site, struct frame_rule *rule);
// For a return address that no call comes before.
enum call_check vm_rules_check_return(struct site_finder *finder, struct site *site);
// `frame` may be NULL.
enum code_check vm_rules_check_code(struct site_finder *finder, const struct site *site,
                                    const struct vm_frame *frame);
