// These functions keep the BPF walker supplied with unwind rows, and check every walk that it
// makes.
//
// It is given rows as samples show the need: a whole module or function at once where there is a
// table, and one address at a time where rules come from reading code. The recorder handles events
// in order and so knows what was at each address. A frame counts only if the walker used a rule
// that the recorder would have. Until the store has its tables, nothing is sent.
#pragma once

#include "stackwalk/last_stack.h"
#include "stackwalk/site_finder.h"

// After a copy has been walked.
void bpf_rows_learn(struct bpf_store *store, struct site_finder *finder, const struct walk *walk);
void bpf_rows_take_hint(struct bpf_store *store, struct site_finder *finder,
                        const struct event_sample *hint);
// Fills `walk` with the frames of a walked sample, as far as they can be trusted.
void bpf_rows_check_walk(struct bpf_store *store, struct site_finder *finder,
                         const struct event_sample *sample, const struct last_stack *last,
                         struct walk *walk);
// Withdraws the rows of code that has been replaced.
void bpf_rows_catch_up(struct bpf_store *store, struct process_sites *sites);
