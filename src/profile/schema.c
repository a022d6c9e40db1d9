#include "profile/schema.h"

#include <zlib.h>

// clang-format off
#define FIELD(row, field, ...)                                                                     \
    {offsetof(struct profile_##row, field), sizeof((struct profile_##row){0}.field), __VA_ARGS__}
#define COLUMN(row, field, table, differences) FIELD(row, field, table, differences, false)
#define NUMBER(row, field) COLUMN(row, field, TABLE_NONE, false)
#define TIME(row, field, differences) FIELD(row, field, TABLE_NONE, differences, true)
#define TEXT(row, field) COLUMN(row, field, TABLE_STRINGS, false)
#define REFERENCE(row, field, table) COLUMN(row, field, table, false)
#define SCHEMA(member, is_log, ...)                                                                \
    {offsetof(struct profile, member), sizeof *(struct profile){0}.member.items,                   \
     (const struct column[]){__VA_ARGS__},                                                         \
     sizeof((const struct column[]){__VA_ARGS__}) / sizeof(struct column), is_log}
#define TABLE(member, ...) SCHEMA(member, false, __VA_ARGS__)
#define LOG(member, ...) SCHEMA(member, true, __VA_ARGS__)

static const struct table_schema schemas[TABLE_LIMIT] = {
    [TABLE_EVENTS] = TABLE(events,
        TEXT(event, name),
        TEXT(event, unit)),
    [TABLE_MODULES] = TABLE(modules,
        TEXT(module, path),
        TEXT(module, build_id)),
    [TABLE_FUNCTIONS] = TABLE(functions,
        COLUMN(function, name, TABLE_STRINGS, true),
        REFERENCE(function, module, TABLE_MODULES),
        TEXT(function, file),
        NUMBER(function, line),
        NUMBER(function, flags),
        TEXT(function, parameters),
        NUMBER(function, column)),
    [TABLE_CODES] = TABLE(codes,
        COLUMN(code, function, TABLE_FUNCTIONS, true),
        NUMBER(code, kind),
        COLUMN(code, symbol, TABLE_STRINGS, true),
        TEXT(code, tier),
        NUMBER(code, address),
        NUMBER(code, size),
        TIME(code, time, false)),
    [TABLE_FRAMES] = TABLE(frames,
        COLUMN(frame, code, TABLE_CODES, true),
        NUMBER(frame, offset),
        NUMBER(frame, flags),
        NUMBER(frame, extra)),
    [TABLE_STACKS] = TABLE(stacks,
        COLUMN(stack, caller, TABLE_STACKS, true),
        COLUMN(stack, frame, TABLE_FRAMES, true)),
    [TABLE_PROCESSES] = TABLE(processes,
        NUMBER(process, pid),
        TEXT(process, name)),
    [TABLE_THREADS] = TABLE(threads,
        REFERENCE(thread, process, TABLE_PROCESSES),
        NUMBER(thread, tid),
        TEXT(thread, name)),
    [TABLE_SAMPLES] = LOG(samples,
        TIME(sample, time, true),
        REFERENCE(sample, thread, TABLE_THREADS),
        REFERENCE(sample, stack, TABLE_STACKS),
        REFERENCE(sample, event, TABLE_EVENTS),
        COLUMN(sample, weight, TABLE_NONE, true),
        NUMBER(sample, end),
        NUMBER(sample, state),
        NUMBER(sample, repeats)),
    [TABLE_RENAMES] = LOG(renames,
        COLUMN(rename, frame, TABLE_FRAMES, true),
        NUMBER(rename, since),
        COLUMN(rename, replacement, TABLE_FRAMES, true)),
    [TABLE_FACTS] = TABLE(facts,
        TEXT(fact, key),
        NUMBER(fact, number),
        TEXT(fact, text)),
    [TABLE_LOCATIONS] = TABLE(locations,
        COLUMN(location, function, TABLE_FUNCTIONS, true),
        COLUMN(location, file, TABLE_STRINGS, true),
        COLUMN(location, line, TABLE_NONE, true),
        COLUMN(location, caller, TABLE_LOCATIONS, true)),
    [TABLE_LINES] = TABLE(lines,
        COLUMN(line, code, TABLE_CODES, true),
        COLUMN(line, offset, TABLE_NONE, true),
        COLUMN(line, location, TABLE_LOCATIONS, true)),
    [TABLE_LISTINGS] = TABLE(listings,
        COLUMN(listing, code, TABLE_CODES, true),
        COLUMN(listing, bytes, TABLE_STRINGS, true),
        TEXT(listing, problem)),
    [TABLE_TARGETS] = TABLE(targets,
        COLUMN(target, code, TABLE_CODES, true),
        NUMBER(target, address),
        TEXT(target, name)),
    [TABLE_SOURCES] = TABLE(sources,
        TEXT(source, path),
        NUMBER(source, size),
        NUMBER(source, checksum),
        TEXT(source, text)),
    [TABLE_PREDECESSORS] = TABLE(predecessors,
        COLUMN(predecessor, code, TABLE_CODES, true),
        COLUMN(predecessor, offset, TABLE_NONE, true),
        COLUMN(predecessor, from, TABLE_NONE, true),
        NUMBER(predecessor, is_system_call)),
    [TABLE_DEOPTIMIZATIONS] = LOG(deoptimizations,
        TIME(deoptimization, time, true),
        REFERENCE(deoptimization, thread, TABLE_THREADS),
        REFERENCE(deoptimization, code, TABLE_CODES),
        NUMBER(deoptimization, offset),
        REFERENCE(deoptimization, location, TABLE_LOCATIONS),
        TEXT(deoptimization, reason),
        TEXT(deoptimization, note)),
    [TABLE_PAUSES] = LOG(pauses,
        TIME(pause, start, true),
        NUMBER(pause, duration),
        REFERENCE(pause, thread, TABLE_THREADS),
        TEXT(pause, kind)),
    [TABLE_REMARKS] = TABLE(remarks,
        COLUMN(remark, code, TABLE_CODES, true),
        COLUMN(remark, offset, TABLE_NONE, true),
        NUMBER(remark, size),
        COLUMN(remark, text, TABLE_STRINGS, true)),
};
// clang-format on

const struct table_schema *table_schema(unsigned id)
{
    return &schemas[id];
}

struct table_rows table_rows(const struct profile *profile, unsigned id)
{
    struct table_rows rows;
    memcpy(&rows, (const char *)profile + schemas[id].member, sizeof rows);
    return rows;
}

size_t table_row_count(const struct profile *profile, unsigned id)
{
    return id == TABLE_STRINGS ? interner_limit(&profile->strings) : table_rows(profile, id).count;
}

void table_resize(struct profile *profile, unsigned id, size_t count)
{
    struct table_rows rows = table_rows(profile, id);
    size_t row_size = schemas[id].row_size;
    if (count > rows.capacity)
        vec_grow(&rows.items, &rows.capacity, count, row_size);
    if (count > rows.count)
        memset(rows.items + rows.count * row_size, 0, (count - rows.count) * row_size);
    rows.count = count;
    memcpy((char *)profile + schemas[id].member, &rows, sizeof rows);
}

uint32_t file_checksum(struct span bytes)
{
    return (uint32_t)crc32_z(0, (const Bytef *)bytes.data, bytes.size);
}
