// A profile is sent as one request or several, so that each is within Pyroscope's default limits.
#pragma once

#include "push/pyroscope.h"

struct push_requests {
    struct buffer url; // which ends with a NUL
    VEC(struct buffer) bodies;
};

// Fills zeros with the requests for a profile's file. They are the same each time.
bool push_requests_init(struct push_requests *requests, const struct pyroscope_target *target,
                        int fd, struct error *error);
void push_requests_deinit(struct push_requests *requests);
