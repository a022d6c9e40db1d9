// These functions make a profile say how it was recorded, and what that left out.
#pragma once

#include "capture/sampler.h"
#include "pipeline/pipeline.h"
#include "target/procfs.h"

// Either `command` is NULL, or `attached` is empty.
void facts_describe_target(struct profile *profile, char *const *command,
                           const thread_ids *attached);
// `cgroup` is NULL for the whole machine.
void facts_describe_cpu_wide_target(struct profile *profile, const char *cgroup);
// Again at the end, since the BPF walker may fail to load after sampling has begun.
void facts_describe_unwinding(struct profile *profile, const struct sampler *sampler);
void facts_describe_sampling(struct profile *profile, const struct sampler *sampler,
                             const struct sampling_options *asked);
// Warns if the samples account for much less than the kernel's own count of `cpu_time`.
void facts_check_coverage(const struct pipeline *pipeline, const struct sampler *sampler,
                          uint64_t cpu_time);
