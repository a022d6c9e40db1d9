// Findings are what is worth knowing in a JIT's history, each with the time that it cost.
#pragma once

#include "views/jit_history.h"

enum jit_finding_kind { FINDING_LOW_TIER, FINDING_RECOMPILED, FINDING_WARM_UP, FINDING_PAUSES };

struct jit_finding {
    enum jit_finding_kind kind;
    uint32_t function; // or 0 if it is about the whole program
    uint64_t cost;     // as a weight of the selection's event
    uint64_t time;     // at which the program had warmed up, or 0
    char *text;
};

// The dearest first.
typedef VEC(struct jit_finding) jit_findings;

void jit_findings_init(jit_findings *findings, const struct jit_history *history);
void jit_findings_deinit(jit_findings *findings);
