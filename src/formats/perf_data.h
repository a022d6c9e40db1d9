// This header reads what a perf.data file says about its recording. A file has this in its header,
// and a pipe has it in records of their own. Spans point into the file's bytes.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/interner.h"
#include "formats/perf_record.h"

struct perf_attribute {
    struct perf_layout layout;
    uint32_t type, stack_copy_size;
    uint64_t config, period, frequency; // one of the last two is 0
    uint16_t chain_limit;
    bool has_monotonic_clock, is_precise;
    struct span name; // may be empty
};

struct perf_data {
    struct span records;
    bool is_unfinished; // perf was killed, or a copy was cut short
    VEC(struct perf_attribute) attributes;
    struct map attribute_by_id; // its index plus 1

    struct span arch, kernel_release;
    struct buffer command;
    uint64_t wall_clock_lead; // over the samples' clock, or 0 if unknown
    struct interner build_id_paths;
    VEC(struct span) build_ids; // in step with those
};

// `data` must be deinitialised even after a failure. `name` is for messages.
bool perf_data_init(struct perf_data *data, struct span bytes, const char *name,
                    struct error *error);
void perf_data_deinit(struct perf_data *data);
// Takes in a record of perf's own. Returns how many bytes follow it that belong to it.
uint64_t perf_data_take_record(struct perf_data *data, struct span record);
// NULL if there are none yet.
const struct perf_attribute *perf_data_attribute_of(const struct perf_data *data,
                                                    struct span record);
// Empty if perf noted none.
struct span perf_data_build_id(const struct perf_data *data, struct span path);
