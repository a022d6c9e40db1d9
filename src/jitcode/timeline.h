// A timeline says which JIT code was at which address of one process, at any time.
//
// Announcements arrive in any order and are never edited: later ones hide earlier ones. For an
// address and a time, the answer is the first of these that exists:
//   1. the last announcement up to that time, unless the code has since moved away
//   2. what the parent had there when it forked this process
//   3. the first announcement after that time, since JITs often announce code after running it
#pragma once

#include "base/memory.h"

#include <stdint.h>

struct jit_source;

struct announcement {
    uint64_t start, time;
    struct jit_source *source; // NULL marks a range that code has left
    uint64_t item;             // tells the source which of its functions this is
    uint32_t size;
    uint32_t earlier_us; // the true time may be up to this much earlier,
    uint16_t later_us;   // or this much later
    bool is_from_map;
    bool is_moved;         // it came here by a move, so it cannot have run here before
    bool is_in_both_files; // a runtime that writes a map and a dump announces all code in both
};

// An announcement is stored in two parts, so that the millions of lines in a large map are small.
struct timeline_range {
    uint64_t start;
    uint32_t size;
    uint32_t next; // in the same chain, plus 1
    uint32_t origin;
    uint32_t item_step : 31; // from the origin's item
    uint32_t is_in_both_files : 1;
};

// What a run of announcements has in common.
struct timeline_origin {
    struct jit_source *source;
    uint64_t time, item;
    uint32_t earlier_us;
    uint16_t later_us;
    bool is_from_map, is_moved;
};

struct timeline {
    VEC(struct timeline_range) all;
    VEC(struct timeline_origin) origins;
    uint32_t *chains; // the newest range in each, plus 1
    size_t chain_count;
    unsigned used_levels;
    size_t single_count[2]; // in one file only, by is_from_map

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

struct code_lookup {
    struct announcement code; // has no source if there is none
    uint64_t until;           // the answer holds at least up to here
    bool is_late;             // by rule 3
    bool is_tied;             // and others came at the same time
};

void timeline_deinit(struct timeline *timeline);
void timeline_add(struct timeline *timeline, struct announcement announcement);
// Adds one that came from timeline_get(), and keeps its `is_in_both_files`.
void timeline_restore(struct timeline *timeline, struct announcement announcement);
struct announcement timeline_get(const struct timeline *timeline, size_t index);
// For a single question. A history answers many about one address.
struct announcement timeline_at(const struct timeline *timeline, uint64_t address, uint64_t time);
void timeline_retire(struct timeline *timeline, uint64_t start, uint64_t time);
// False if no code starts at `from` at that time.
bool timeline_move(struct timeline *timeline, uint64_t from, uint64_t to, uint64_t time);

// Drops what cannot be the answer for any time after `time`: what later code has wholly replaced,
// and what `is_mapped` denies. No history of it may exist.
void timeline_forget(struct timeline *timeline, uint64_t time,
                     bool (*is_mapped)(const void *context, uint64_t address), const void *context);

void history_deinit(struct history *history);
// Takes in what is new, and says whether there was any.
bool history_update(struct history *history, const struct timeline *timeline, uint64_t address);
struct code_lookup history_at(const struct history *history, const struct timeline *timeline,
                              uint64_t time);
