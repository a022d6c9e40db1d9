#include "profile/merge.h"

#include "base/buffer.h"
#include "base/clock.h"

struct translation {
    struct merger *merger;
    const struct profile *part;
    uint32_t *ids[TABLE_LIMIT]; // in the whole, by the part's row
    uint64_t time_shift;
    // If the part is from another processor than the whole: why its machine code is left out.
    string_id foreign_code_problem;
};

void merger_deinit(struct merger *merger)
{
    for (size_t id = 0; id < TABLE_LIMIT; id++)
        interner_deinit(&merger->rows[id]);
    map_deinit(&merger->listed);
}

static uint64_t clock_lead(const struct profile *profile)
{
    uint64_t wall_start = profile_fact(profile, FACT_WALL_START)->number;
    return wall_start ? wall_start - profile_fact(profile, FACT_START)->number : 0;
}

// Times from another machine or boot are lined up by the wall clock.
static uint64_t find_time_shift(const struct profile *into, const struct profile *part)
{
    uint64_t shift = clock_lead(part) - clock_lead(into);
    bool is_same_clock = !clock_lead(part) || !clock_lead(into) || shift + SECOND < 2 * SECOND;
    return is_same_clock ? 0 : shift;
}

static uint64_t shifted(const struct column *column, uint64_t value, uint64_t shift)
{
    return column->is_time && value ? value + shift : value;
}

static void shift_times(struct profile *profile, uint64_t shift)
{
    for (unsigned id = TABLE_FIRST; id < TABLE_LIMIT; id++) {
        const struct table_schema *schema = table_schema(id);
        struct table_rows rows = table_rows(profile, id);
        for (const struct column *column = schema->columns;
             column < schema->columns + schema->column_count; column++) {
            for (size_t index = 1; column->is_time && index < rows.count; index++) {
                char *row = rows.items + index * schema->row_size;
                column_set(column, row, shifted(column, column_get(column, row), shift));
            }
        }
    }
    profile_set_fact(profile, FACT_START, profile_fact(profile, FACT_START)->number + shift, "");
    profile_set_fact(profile, FACT_END, profile_fact(profile, FACT_END)->number + shift, "");
}

// Copies a row to the blank one at the table's end, and gives what identifies it.
static void translate_row(struct translation *translation, unsigned id, const char *from, char *to,
                          struct buffer *key)
{
    const struct table_schema *schema = table_schema(id);
    key->count = 0;
    for (const struct column *column = schema->columns;
         column < schema->columns + schema->column_count; column++) {
        uint64_t value = shifted(column, column_get(column, from), translation->time_shift);
        value = column->refers_to ? translation->ids[column->refers_to][value] : value;
        column_set(column, to, value);
        if (!schema->is_log)
            buffer_uleb(key, value);
    }
}

// Of two listings the later holds, so one that has no code must not follow one that has.
static bool is_wanted_listing(struct merger *merger, const struct profile_listing *listing)
{
    if (listing->bytes)
        map_set(&merger->listed, listing->code, 1);
    return listing->bytes || !map_get(&merger->listed, listing->code);
}

static void leave_out_code(const struct translation *translation, struct profile_listing *listing,
                           struct buffer *key)
{
    if (!listing->bytes)
        return;
    *listing =
        (struct profile_listing){listing->code, .problem = translation->foreign_code_problem};
    key->count = 0;
    buffer_uleb(key, listing->code);
    buffer_uleb(key, listing->bytes);
    buffer_uleb(key, listing->problem);
}

static void add_table(struct translation *translation, unsigned id)
{
    struct merger *merger = translation->merger;
    struct table_rows rows = table_rows(translation->part, id);
    size_t row_size = table_schema(id)->row_size;
    AUTO_BUFFER key = {0};
    for (size_t row = 1; row < rows.count; row++) {
        size_t count = table_rows(merger->into, id).count;
        table_resize(merger->into, id, count + 1);
        void *copy = table_rows(merger->into, id).items + count * row_size;
        translate_row(translation, id, rows.items + row * row_size, copy, &key);
        // The same address means other instructions there.
        if (id == TABLE_CODES)
            buffer_uleb(&key, translation->foreign_code_problem);
        if (id == TABLE_LISTINGS && translation->foreign_code_problem)
            leave_out_code(translation, copy, &key);
        if (table_schema(id)->is_log)
            continue;
        uint32_t found = id == TABLE_LISTINGS && !is_wanted_listing(merger, copy)
                             ? 0
                             : interner_add(&merger->rows[id], buffer_span(&key));
        translation->ids[id][row] = found;
        if (found != count)
            table_resize(merger->into, id, count);
    }
}

static uint64_t combine_numbers(const char *key, uint64_t whole, uint64_t part)
{
    static const char *const counts[] = {FACT_LOST, FACT_COPIED, FACT_SKIPPED,
                                         FACT_MISSED_JIT_EVENTS};
    for (size_t i = 0; i < ARRAY_LENGTH(counts); i++) {
        if (strcmp(key, counts[i]) == 0)
            return whole + part;
    }
    if (strcmp(key, FACT_FREQUENCY) == 0)
        return whole == part ? whole : 0;
    bool takes_least = strcmp(key, FACT_START) == 0 || strcmp(key, FACT_WALL_START) == 0;
    return takes_least ? MIN(whole, part) : MAX(whole, part);
}

static struct span processor_of(const struct profile *profile)
{
    return profile_text(profile, profile_fact(profile, FACT_ARCH)->text);
}

// Views choose one decoder for a whole profile. It is that of the first part that names one.
static string_id explain_foreign_code(struct profile *into, const struct profile *part)
{
    struct span kept = processor_of(into), own = processor_of(part);
    if (!own.size)
        return profile_string(into, span_of(UNKNOWN_PROCESSOR));
    if (!kept.size || span_same(kept, own))
        return 0;
    AUTO_FREE char *problem = memory_format(
        "it is for %s, and was merged with a profile for %s. Open its own profile alone", own.data,
        kept.data);
    return profile_string(into, span_of(problem));
}

static void add_facts(const struct translation *translation)
{
    struct profile *into = translation->merger->into;
    const struct profile *part = translation->part;
    profile_each (fact, &part->facts) {
        if (!profile_fact_holds(part, fact))
            continue;
        const char *key = profile_text(part, fact->key).data;
        bool is_time = strcmp(key, FACT_START) == 0 || strcmp(key, FACT_END) == 0;
        uint64_t number = fact->number + (is_time ? translation->time_shift : 0);
        if (strcmp(key, FACT_ARCH) == 0 && processor_of(into).size)
            continue;
        const struct profile_fact *known = profile_fact(into, key);
        profile_set_fact(into, key,
                         known->key ? combine_numbers(key, known->number, number) : number,
                         profile_text(part, fact->text).data);
    }
}

void merger_add(struct merger *merger, const struct profile *part)
{
    struct translation translation = {merger, part,
                                      .time_shift = find_time_shift(merger->into, part)};
    // No time may fall below zero, so it is the later of the two that moves.
    if ((int64_t)translation.time_shift < 0) {
        shift_times(merger->into, -translation.time_shift);
        translation.time_shift = 0;
    }
    translation.foreign_code_problem = explain_foreign_code(merger->into, part);
    size_t string_count = interner_limit(&part->strings);
    uint32_t *strings = translation.ids[TABLE_STRINGS] =
        memory_zeroed(string_count, sizeof *strings);
    for (string_id id = 1; id < string_count; id++)
        strings[id] = profile_string(merger->into, profile_text(part, id));
    for (unsigned id = TABLE_FIRST; id < TABLE_LIMIT; id++) {
        translation.ids[id] = memory_zeroed(table_rows(part, id).count, sizeof(uint32_t));
        if (id != TABLE_FACTS)
            add_table(&translation, id);
    }
    add_facts(&translation);
    for (size_t id = 0; id < TABLE_LIMIT; id++)
        free(translation.ids[id]);
}
