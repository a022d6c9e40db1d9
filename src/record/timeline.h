// Which JIT code was at which address of one process, at any time.
//
// Announcements arrive in any order and are never edited: later ones hide earlier ones. For an
// address and a time, the answer is the first of these that exists:
//   1. the last announcement up to that time, unless the code has since moved away
//   2. what the parent had there when it forked this process
//   3. the first announcement after that time, since JITs often announce code after running it
#pragma once

#include "base/map.h"
#include "base/memory.h"

struct jit_source;

struct announcement {
    uint64_t start, time;
    struct jit_source *source; // NULL marks a range that code has left
    uint64_t item;             // tells the source which of its functions this is
    uint32_t size;
    uint32_t earlier_us; // the true time may be up to this much earlier,
    uint16_t later_us;   // or this much later
    bool is_from_map;

    // The timeline's own.
    bool is_moved; // it came here by a move, so it cannot have run here before
    bool has_twin; // a runtime that writes a map and a dump announces all code in both
    uint32_t next; // in the same bucket, plus 1
};

struct timeline {
    VEC(struct announcement) all;
    struct map buckets; // the newest announcement in each, plus 1
    unsigned used_levels;
    size_t single_count[2]; // without a twin, by is_from_map

    const struct timeline *parent; // must outlive this one
    uint64_t fork_time;
};

struct history_entry {
    uint64_t time;
    uint32_t index;
};

// The announcements that cover one address. All zeros is an empty one.
struct history {
    VEC(struct history_entry) entries;
    size_t seen; // how much of the timeline they reflect
    struct history *inherited;
};

struct verdict {
    const struct announcement *announcement; // or NULL; valid until a timeline grows
    uint64_t until;                          // the answer holds at least up to here
    bool is_late;                            // by rule 3
    bool is_ambiguous;                       // and others came at the same time
};

void timeline_deinit(struct timeline *timeline);
void timeline_add(struct timeline *timeline, struct announcement announcement);
void timeline_retire(struct timeline *timeline, uint64_t start, uint64_t time);
// False if no code starts at `from` at that time.
bool timeline_move(struct timeline *timeline, uint64_t from, uint64_t to, uint64_t time);

void history_deinit(struct history *history);
// Takes in what is new, and says whether there was any.
bool history_update(struct history *history, const struct timeline *timeline, uint64_t address);
struct verdict history_at(const struct history *history, const struct timeline *timeline,
                          uint64_t time);
