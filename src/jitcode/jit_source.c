#include "jitcode/jit_source.h"

#include "base/clock.h"
#include "formats/jitdump_lines.h"

void *jit_source_create(const struct jit_source_kind *kind, size_t size, int fd, struct span path,
                        const struct file_position *resume, uint64_t absent_at)
{
    struct jit_source *source = memory_zeroed(1, size);
    source->kind = kind;
    source->user_count = 1;
    source->path = memory_copy(path.data, path.size);
    growing_file_init(&source->file, fd, resume, absent_at);
    return source;
}

struct jit_source *jit_source_share(struct jit_source *source)
{
    source->user_count++;
    return source;
}

void jit_source_forget_functions(struct jit_source *source)
{
    map_each (slot, &source->functions) {
        struct jit_function *function = slot->pointer;
        buffer_deinit(&function->bytes);
        unwind_table_deinit(&function->unwind);
        unwind_table_deinit(&function->traced);
        vec_deinit(&function->lines);
        free(function);
    }
    map_deinit(&source->functions);
    map_deinit(&source->preferred_functions);
    map_deinit(&source->inlined_rows);
}

void jit_source_release(struct jit_source *source)
{
    if (--source->user_count)
        return;
    vec_each (other, &source->preferred)
        jit_source_release(*other);
    vec_deinit(&source->preferred);
    if (source->kind->deinit)
        source->kind->deinit(source);
    jit_source_forget_functions(source);
    growing_file_deinit(&source->file);
    buffer_deinit(&source->unflushed.bytes);
    buffer_deinit(&source->scratch);
    free(source->path);
    free(source);
}

void jit_source_note_skipped(struct jit_source *source, uint64_t offset)
{
    if (source->skipped_count++ == 0)
        source->first_skipped_offset = offset;
}

struct announcement jit_source_untimed(struct jit_source *source)
{
    if (source->import)
        return (struct announcement){.source = source};
    const struct growing_file *file = &source->file;
    uint64_t earlier = (file->written_at - file->written_after) / MICROSECOND;
    uint64_t later = (file->written_by - file->written_at) / MICROSECOND;
    return (struct announcement){
        .source = source,
        .time = file->written_at,
        .earlier_us = (uint32_t)MIN(earlier, UINT32_MAX),
        .later_us = (uint16_t)MIN(later, UINT16_MAX),
    };
}

uint32_t jit_function_row(struct profile *profile, const struct code_name *name)
{
    struct profile_function function = {.line = name->line,
                                        .column = name->column,
                                        .flags = name->is_runtime ? FUNCTION_IS_RUNTIME : 0};
    function.name = profile_string(profile, buffer_span(&name->function));
    function.module = profile_module(profile, span_of(MODULE_JIT), span_of(""));
    function.file = profile_string(profile, name->file);
    function.parameters = profile_string(profile, name->parameters);
    return profile_function(profile, function);
}

// Returns where each call's function is written, after the same for the function itself. Without
// DWARF, that is taken to be the file of its first line.
static struct definition *find_definitions(const struct line_table *table)
{
    struct definition *found = memory_zeroed(table->calls.count + 1, sizeof *found);
    found[0] = table->definition;
    for (size_t i = 0; i < table->calls.count; i++)
        found[i + 1] = table->calls.items[i].definition;
    vec_each (entry, &table->lines) {
        if (!found[entry->call].file.size && source_line_number(entry) && !entry->file_is_damaged)
            found[entry->call].file = entry->file;
    }
    vec_each (call, &table->calls) {
        if (!found[call->caller].file.size)
            found[call->caller].file = call->file;
    }
    return found;
}

// A place in the name itself says more.
static void place_name(struct code_name *name, struct definition definition)
{
    if (name->file.size || name->line || name->is_runtime)
        return;
    name->file = definition.file;
    name->line = definition.line;
}

static uint32_t add_code(struct profile *profile, const struct jit_description *description,
                         runtime_set runtimes, uint64_t time)
{
    struct code_name name;
    runtimes_parse_name(runtimes, description->name, &name);
    if (description->lines) {
        AUTO_FREE struct definition *definitions = find_definitions(description->lines);
        place_name(&name, definitions[0]);
    }
    struct profile_code code = {
        .address = description->address,
        .size = description->size,
        .time = time,
        .function = jit_function_row(profile, &name),
        .kind = (uint8_t)name.kind,
    };
    buffer_deinit(&name.function);
    bool states_tier = description->lines && description->lines->tier.size;
    code.symbol = profile_string(profile, description->name);
    code.tier = profile_string(profile, states_tier ? description->lines->tier : name.tier);
    return profile_append(&profile->codes, code);
}

// The same few functions are inlined everywhere.
static uint32_t inlined_row(struct jit_source *source, struct profile *profile,
                            struct span announced, struct definition definition)
{
    const uint64_t parts[] = {hash_bytes(announced), hash_bytes(definition.file), definition.line,
                              source->runtimes};
    uint64_t key = hash_bytes((struct span){(const char *)parts, sizeof parts});
    uint32_t row = (uint32_t)map_get(&source->inlined_rows, key);
    if (row)
        return row;
    struct code_name name;
    runtimes_parse_name(source->runtimes, announced, &name);
    place_name(&name, definition);
    row = jit_function_row(profile, &name);
    buffer_deinit(&name.function);
    map_set(&source->inlined_rows, key, row);
    return row;
}

// Gives each inlined call, after the function itself, what a line in it shares with all the others.
static void place_calls(const struct line_table *table, struct jit_source *source,
                        struct profile *profile, struct profile_location *places)
{
    AUTO_FREE struct definition *definitions = find_definitions(table);
    for (size_t i = 0; i < table->calls.count; i++) {
        const struct inlined_call *call = &table->calls.items[i];
        struct profile_location site = places[call->caller];
        site.file = profile_string(profile, call->file);
        site.line = call->line;
        places[i + 1].function = inlined_row(source, profile, call->name, definitions[i + 1]);
        places[i + 1].caller = profile_location(profile, site);
    }
}

// Of entries for one address the last holds, and one before the function holds from its start.
static void add_lines(struct jit_function *function, const struct jit_description *description,
                      struct jit_source *source, struct profile *profile)
{
    const struct line_table *table = description->lines;
    if (!table)
        return;
    AUTO_FREE struct profile_location *places =
        memory_zeroed(table->calls.count + 1, sizeof *places);
    function->has_coarse_lines = table->is_coarse;
    places[0].function = profile->codes.items[function->code].function;
    place_calls(table, source, profile, places);
    struct span own_file = profile_text(profile, profile->functions.items[places[0].function].file);
    AUTO_BUFFER file = {0};
    vec_each (entry, &table->lines) {
        uint64_t offset = MAX(entry->address, description->address) - description->address;
        if (offset >= description->size)
            continue;
        struct profile_location place = places[entry->call];
        place.line = source_line_number(entry);
        source_line_file(entry, own_file, &file);
        place.file = place.line ? profile_string(profile, buffer_span(&file)) : 0;
        struct jit_line line = {(uint32_t)offset,
                                place.line || entry->call ? profile_location(profile, place) : 0};
        vec_insert(&function->lines, vec_count_up_to(&function->lines, offset, line.offset), line);
    }
}

static void add_remarks(struct profile *profile, uint32_t code,
                        const struct jit_description *description)
{
    if (!description->lines)
        return;
    vec_each (remark, &description->lines->remarks) {
        if ((uint64_t)remark->offset + remark->size <= description->size)
            vec_push(&profile->remarks,
                     (struct profile_remark){code, remark->offset, remark->size,
                                             profile_string(profile, remark->text)});
    }
}

static void add_bytes(struct jit_function *function, struct span bytes)
{
    // Julia announces code before it has copied it into place.
    if (function && !function->bytes.count && !span_is_zeros(bytes) &&
        vec_try_reserve(&function->bytes, bytes.size))
        buffer_append(&function->bytes, bytes.data, bytes.size);
}

// The target chooses how many lines and unwind rows there are. The function keeps its name if they
// do not fit.
static void add_details(struct jit_function *function, const struct jit_description *description,
                        struct jit_source *source, struct profile *profile)
{
    ON_OUT_OF_MEMORY {
        vec_deinit(&function->lines);
        unwind_table_deinit(&function->unwind);
        memory_note_shortage();
        return;
    }
    add_lines(function, description, source, profile);
    add_remarks(profile, function->code, description);
    unwind_table_init(&function->unwind, description->eh_frame, description->address,
                      description->size);
}

static struct jit_function *add_function(struct jit_source *source, uint64_t item, uint64_t time,
                                         struct profile *profile)
{
    struct jit_description description = {0};
    if (!source->kind->describe(source, item, false, &description))
        return NULL;
    struct jit_function *function = memory_zeroed(1, sizeof *function);
    map_set_pointer(&source->functions, item, function);
    function->code = add_code(profile, &description, source->runtimes, time);
    function->address = description.address;
    add_bytes(function, description.bytes);
    add_details(function, &description, source, profile);
    return function;
}

static struct jit_function *take_from_preferred(const struct announcement *announcement,
                                                struct profile *profile)
{
    struct jit_source *source = announcement->source;
    struct jit_description own = {0};
    if (!source->preferred.count || !source->kind->describe(source, announcement->item, true, &own))
        return NULL;
    vec_each (other, &source->preferred) {
        uint64_t item;
        if (!(*other)->kind->find(*other, &own, &item))
            continue;
        struct jit_function *function = map_get_pointer(&(*other)->functions, item);
        function = function ? function : add_function(*other, item, announcement->time, profile);
        add_bytes(function, own.bytes);
        map_set_pointer(&source->preferred_functions, announcement->item, function);
        return function;
    }
    return NULL;
}

struct jit_function *jit_source_function(const struct announcement *announcement,
                                         struct profile *profile)
{
    struct jit_source *source = announcement->source;
    struct jit_function *function = map_get_pointer(&source->functions, announcement->item);
    if (!function)
        function = map_get_pointer(&source->preferred_functions, announcement->item);
    if (!function)
        function = take_from_preferred(announcement, profile);
    return function ? function
                    : add_function(source, announcement->item, announcement->time, profile);
}

bool jit_source_name(const struct announcement *announcement, struct buffer *name)
{
    struct jit_description description = {0};
    if (!announcement->source->kind->describe(announcement->source, announcement->item, true,
                                              &description))
        return false;
    struct code_name parsed;
    runtimes_parse_name(announcement->source->runtimes, description.name, &parsed);
    buffer_append(name, parsed.function.items, parsed.function.count);
    buffer_deinit(&parsed.function);
    return true;
}
