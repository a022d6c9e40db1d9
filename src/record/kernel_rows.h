// Keeps the BPF walker supplied with rows, and checks every walk that it makes.
//
// It is given rows as samples show the need: a whole module or function at once where there is a
// table, and one address at a time where rules come from reading code. The recorder handles events
// in order and so knows what was at each address. A frame counts only if the walker used a rule
// that the recorder would have.
#pragma once

#include "record/last_stack.h"

// Set the store's tables and zero the rest. Until then, nothing below does anything.
struct kernel_rows {
    struct kernel_store store;
};

// After a copy has been walked.
void kernel_rows_learn(struct kernel_rows *rows, struct site_finder *finder,
                       const struct walk *walk);
void kernel_rows_take_hint(struct kernel_rows *rows, struct site_finder *finder,
                           const struct event_sample *hint);
// Fills `walk` with the frames of a walked sample, as far as they can be trusted.
void kernel_rows_check_walk(struct kernel_rows *rows, struct site_finder *finder,
                            const struct event_sample *sample, const struct last_stack *last,
                            struct walk *walk);
// Withdraws the rows of code that has been replaced.
void kernel_rows_catch_up(struct kernel_rows *rows, struct process *process);
void kernel_rows_forget(struct kernel_rows *rows, struct process *process);
