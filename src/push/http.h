// This client sends POST requests through libcurl, which is loaded only when it is needed.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdatomic.h>

struct http_options {
    const char *credentials;  // USER:PASSWORD or a bearer token, or NULL
    const char *extra_header; // may be NULL
    const char *authorities;  // a file of certificates to trust in place of the system's, or NULL
};

struct http;

// Call before any thread that might read the environment is started.
struct http *http_create(const struct http_options *options, struct error *error);
void http_destroy(struct http *http);
// Returns the status, or 0 for none, as when libcurl runs out of memory. Setting `gives_up`
// ends it within a second. Anything but success is described in `error`.
long http_post(struct http *http, const char *url, struct span body, const atomic_bool *gives_up,
               struct error *error);
// Appends text as a value in a query.
void http_append_escaped(struct buffer *url, struct span text);
