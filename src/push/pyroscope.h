// These functions make requests for Grafana Pyroscope's /ingest, with the names that it accepts.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/profile.h"

struct pyroscope_target {
    const char *url; // of the server, with or without /ingest
    const char *service;
    const char *tenant;       // may be NULL
    VEC(const char *) labels; // KEY=VALUE
};

bool pyroscope_check(const struct pyroscope_target *target, struct error *error);
// The time of day under which it is filed. For a long one, that is later than its true start.
uint64_t pyroscope_start_of(const struct profile *profile);
// Appends the URL for a profile.
void pyroscope_append_url(struct buffer *url, const struct pyroscope_target *target,
                          const struct profile *profile);
// The caller frees it. NULL without a tenant.
char *pyroscope_tenant_header(const struct pyroscope_target *target);
