// These functions write the report as text and as JSON.
#pragma once

#include "views/call_tree.h"
#include "views/printer.h"
#include "views/tally.h"

struct report_options {
    enum label_kind grouping;
    // With none of the three, the text is an overview that has a little of each.
    bool shows_table, shows_top_down, shows_bottom_up;
    double percent_limit; // negative for the default
    size_t row_limit;     // 0 for the default
    bool is_full;         // nothing is folded, and the default limits are off
};

void report_print(struct printer *printer, const struct selection *selection,
                  const struct report_options *options);
// Just the report's head.
void report_print_health(struct printer *printer, const struct selection *selection);
// One line of where the time goes, largest first.
void report_print_activities(struct printer *printer, const struct selection *selection);
void report_write_json(FILE *stream, const struct selection *selection,
                       const struct report_options *options);
