// The schema describes the profile's tables as the file stores them, so that one writer and one
// reader serve them all.
//
// To extend the format, add a table or add a column at the end of one. Older readers pass over
// both, and a column that an older file lacks reads as zeros.
#pragma once

#include "profile/profile.h"

#define FILE_MAGIC "JITSCOPE"

enum {
    FILE_VERSION = 1,
    FILE_HEADER_SIZE = 16,
    CHUNK_HEADER_SIZE = 16,
    LARGEST_CHUNK = 1 << 30, // before compression
};

enum table_id {
    TABLE_NONE = 0,
    TABLE_STRINGS = 1,
    TABLE_FIRST = 2, // of those with columns
    TABLE_EVENTS = 2,
    TABLE_MODULES = 3,
    TABLE_FUNCTIONS = 4,
    TABLE_CODES = 5,
    TABLE_FRAMES = 6,
    TABLE_STACKS = 7,
    TABLE_PROCESSES = 8,
    TABLE_THREADS = 9,
    TABLE_SAMPLES = 10,
    TABLE_RENAMES = 11,
    TABLE_FACTS = 12,
    TABLE_LOCATIONS = 13,
    TABLE_LINES = 14,
    TABLE_LISTINGS = 15,
    TABLE_TARGETS = 16,
    TABLE_SOURCES = 17,
    TABLE_PREDECESSORS = 18,
    TABLE_DEOPTIMIZATIONS = 19,
    TABLE_PAUSES = 20,
    TABLE_REMARKS = 21,
    TABLE_LIMIT,
};

struct column {
    uint8_t offset, width; // within a row in memory
    uint8_t refers_to;     // a table id; a table refers only to its own earlier rows
    bool as_differences;
    bool is_time; // on the recording's clock, or 0 for none
};

struct table_schema {
    size_t member, row_size;
    const struct column *columns;
    size_t column_count;
    // Its rows are occurrences, and nothing refers to them. So they leave memory once they are
    // written, and equal ones stay apart when profiles are merged.
    bool is_log;
};

// Any of the profile's tables, without its type.
struct table_rows {
    char *items;
    size_t count, capacity;
};

const struct table_schema *table_schema(unsigned id);
struct table_rows table_rows(const struct profile *profile, unsigned id);
// With the blank row. This one takes TABLE_STRINGS too.
size_t table_row_count(const struct profile *profile, unsigned id);
// New rows are blank.
void table_resize(struct profile *profile, unsigned id, size_t count);
uint32_t file_checksum(struct span bytes);

static inline uint64_t column_get(const struct column *column, const char *row)
{
    const void *field = row + column->offset;
    if (column->width == sizeof(uint64_t))
        return *(const uint64_t *)field;
    return column->width == sizeof(uint32_t) ? *(const uint32_t *)field : *(const uint8_t *)field;
}

// False if the value does not fit.
static inline bool column_set(const struct column *column, char *row, uint64_t value)
{
    void *field = row + column->offset;
    if (column->width == sizeof(uint64_t))
        *(uint64_t *)field = value;
    else if (column->width == sizeof(uint32_t))
        *(uint32_t *)field = (uint32_t)value;
    else
        *(uint8_t *)field = (uint8_t)value;
    return column_get(column, row) == value;
}
