// These functions say how to unwind from HotSpot's generated code, as `struct runtime_reader` asks.
//
// HotSpot uses the frame pointer's register for anything, so following it skips frames without a
// sign. Every rule here is checked instead, and a stack is broken where none holds.
#pragma once

#include "runtimes/common/reader.h"
#include "runtimes/hotspot/jvm.h"

enum code_owner frame_rules_classify(struct jvm *jvm, struct code_query *query,
                                     struct code_site *site);
bool frame_rules_find_second(struct code_query *query, const struct code_site *site,
                             struct frame_rule *rule);
enum call_check frame_rules_check_return(struct code_query *query);
