// Only a full collection frees or moves functions and their code. These functions watch V8's count
// of those, and so say whether what is read now is what a sample met.
#pragma once

#include "runtimes/node/heap.h"

// There is one for each thread that runs JavaScript.
struct collection_counter {
    uint64_t address;
    uint32_t count;
    bool is_collecting;
};

// Set the first three and zero the rest.
struct collections {
    struct v8_heap *heap;
    uint64_t started_at; // the process
    const uint64_t *thread_ended_at;
    bool has_unwatched_heap;
    VEC(struct collection_counter) counters;
    struct map pages; // those whose counter is known, since the last collection
    uint64_t polled_at, last_sample_at, change_count;
    uint64_t calm_since; // there has been none since then
};

void collections_deinit(struct collections *collections);
// Takes in the counter of the heap that an object is in.
void collections_watch(struct collections *collections, uint64_t pointer);
// Whether one may have come between two times. It cannot tell of a heap that it does not watch.
bool collections_came_between(struct collections *collections, uint64_t from, uint64_t until);
// Whether nothing at all can have been freed or moved between two times. With several heaps that is
// never certain, since one may go as a whole, and another take its place.
bool collections_were_calm(struct collections *collections, uint64_t from, uint64_t until);
// The reader's count_changes().
uint64_t collections_count_changes(struct collections *collections, uint64_t time);
