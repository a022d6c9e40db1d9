// These functions make an imported profile say how perf recorded it, and find out what of this
// machine applies to it.
#pragma once

#include "arch/table.h"
#include "formats/perf_data.h"
#include "profile/profile.h"

// Appends the profile's row for an event, or gives 0 for one that has no samples by nature.
uint32_t description_add_event(struct profile *profile, const struct perf_attribute *attribute);
void description_add_facts(struct profile *profile, const struct perf_data *data, const char *path);
// NULL for a processor that jitscope does not know.
const struct arch *description_arch(const struct perf_data *data);
bool description_has_this_kernel(const struct perf_data *data);
