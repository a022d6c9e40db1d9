// A pusher sends finished profiles to a store, on a thread of its own, so that no server can stall
// sampling. They wait in a bounded queue, as open files, and the oldest gives way when it is full.
#pragma once

#include "push/pyroscope.h"

struct push_options {
    struct pyroscope_target target;
    const char *credentials, *authorities; // as in http.h
    size_t queue_size;
    // Called on either thread.
    void (*warn)(const char *message);
};

struct push_totals {
    uint64_t sent, dropped;
};

struct pusher;

struct pusher *pusher_create(const struct push_options *options, struct error *error);
// The file may be removed straight afterwards.
void pusher_add(struct pusher *pusher, const char *path);
// Gives what is left a few seconds.
struct push_totals pusher_destroy(struct pusher *pusher);
