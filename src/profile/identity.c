#include "profile/identity.h"

struct entry {
    struct profile_function function;
    uint32_t row;
};

typedef VEC(struct entry) entry_list;

// Only some JITs put a function's file in its name.
static void find_files_of_jit_functions(struct profile *profile)
{
    profile_each (location, &profile->locations) {
        struct profile_function *function = &profile->functions.items[location->function];
        if (!function->file && !(function->flags & FUNCTION_IS_RUNTIME) &&
            span_is(profile_text(profile, profile->modules.items[function->module].path),
                    MODULE_JIT))
            function->file = location->file;
    }
}

// A native code is written under its symbol, long before its DWARF is read. Its lines then say
// which function of that name it is.
static void take_functions_from_lines(struct profile *profile)
{
    AUTO_FREE uint32_t *outermost = memory_zeroed(profile->locations.count, sizeof *outermost);
    profile_each (location, &profile->locations)
        outermost[location - profile->locations.items] =
            location->caller ? outermost[location->caller] : location->function;
    profile_each (line, &profile->lines) {
        struct profile_code *code = &profile->codes.items[line->code];
        if (code->kind == CODE_NATIVE && profile->functions.items[outermost[line->location]].file)
            code->function = outermost[line->location];
    }
}

static int compare_names(const struct profile_function *a, const struct profile_function *b)
{
    int order = COMPARE(map_pair_key(a->module, a->name), map_pair_key(b->module, b->name));
    return order ? order
                 : COMPARE(map_pair_key(a->parameters, a->flags),
                           map_pair_key(b->parameters, b->flags));
}

static int compare_lines(const struct profile_function *a, const struct profile_function *b)
{
    int order = compare_names(a, b);
    return order ? order : COMPARE(map_pair_key(a->file, a->line), map_pair_key(b->file, b->line));
}

// What is unknown is 0, so a row comes straight before those that it could be.
static int by_name_and_place(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = compare_lines(&a->function, &b->function);
    return order ? order : COMPARE(a->function.column, b->function.column);
}

// Of all functions for NULL.
static void list_in_order(const struct profile *profile, const bool *is_wanted, entry_list *entries)
{
    for (uint32_t row = 1; row < profile->functions.count; row++) {
        if (!is_wanted || is_wanted[row])
            vec_push(entries, (struct entry){profile->functions.items[row], row});
    }
    vec_sort(entries, by_name_and_place);
}

static bool could_be(const struct profile_function *vague, const struct profile_function *other)
{
    if (compare_names(vague, other) != 0)
        return false;
    if (vague->line)
        return compare_lines(vague, other) == 0 &&
               (!vague->column || vague->column == other->column);
    return !vague->file || vague->file == other->file;
}

// `chosen` is by row, and is known for all later entries.
static uint32_t choose_row(const entry_list *entries, const struct entry *entry,
                           const uint32_t *chosen)
{
    const struct entry *end = entries->items + entries->count, *next = entry + 1;
    if (next == end || !could_be(&entry->function, &next->function))
        return entry->row;
    if (by_name_and_place(entry, next) == 0)
        return chosen[next->row];
    for (const struct entry *other = next;
         other < end && could_be(&entry->function, &other->function); other++) {
        if (chosen[other->row] != chosen[next->row])
            return entry->row;
    }
    return chosen[next->row];
}

void identity_unify(struct profile *profile)
{
    find_files_of_jit_functions(profile);
    take_functions_from_lines(profile);
    entry_list entries = {0};
    list_in_order(profile, NULL, &entries);
    AUTO_FREE uint32_t *chosen = memory_zeroed(profile->functions.count, sizeof *chosen);
    for (size_t i = entries.count; i-- > 0;)
        chosen[entries.items[i].row] = choose_row(&entries, &entries.items[i], chosen);
    profile_each (code, &profile->codes)
        code->function = chosen[code->function];
    profile_each (location, &profile->locations)
        location->function = chosen[location->function];
    for (uint32_t row = 1; row < profile->functions.count; row++) {
        if (chosen[row] != row)
            profile->functions.items[row] = (struct profile_function){0};
    }
    vec_deinit(&entries);
}

void identity_mark_shared(struct profile *profile, const bool *is_sampled)
{
    entry_list entries = {0};
    list_in_order(profile, is_sampled, &entries);
    for (size_t i = 1; i < entries.count; i++) {
        const struct entry *a = &entries.items[i - 1], *b = &entries.items[i];
        uint32_t flags = compare_names(&a->function, &b->function) ? 0 : FUNCTION_SHARES_NAME;
        flags |= compare_lines(&a->function, &b->function) ? 0 : FUNCTION_SHARES_LINE;
        profile->functions.items[a->row].flags |= flags;
        profile->functions.items[b->row].flags |= flags;
    }
    vec_deinit(&entries);
}
