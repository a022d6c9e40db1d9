// A diff compares two profiles function by function, and takes the noise of sampling into account.
#pragma once

#include "views/diff_doubts.h"
#include "views/printer.h"
#include "views/tally.h"

enum { DIFF_OLD, DIFF_NEW };
// So many functions are compared that a lower bar would be passed by chance.
enum { DIFF_SIGMAS = 4 };

struct diff_options {
    bool is_absolute; // compares time, and not shares of each run
    bool by_total;
    bool is_full;
    size_t row_limit; // 0 for the default
};

// Sizes are in points: hundredths of each run, or of the old one if the comparison is absolute.
struct change {
    uint32_t name;
    struct amount amounts[2];
    double sizes[2];
    double difference, noise; // the latter is DIFF_SIGMAS standard deviations
};

struct diff {
    const struct selection *sides[2];
    struct diff_options options;
    struct interner names;
    VEC(struct change) changes; // the furthest beyond their noise first
    doubt_list doubts;
};

void diff_init(struct diff *diff, const struct selection *old, const struct selection *new,
               struct diff_options options);
void diff_deinit(struct diff *diff);
bool change_is_significant(const struct change *change);
// The function that grew the most, of those that did so beyond their noise. Or NULL.
const struct change *diff_worst(const struct diff *diff);

void diff_print(struct printer *printer, const struct diff *diff);
void diff_write_json(FILE *stream, const struct diff *diff);
