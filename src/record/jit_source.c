#include "record/jit_source.h"

#include "base/clock.h"
#include "base/io.h"
#include "runtimes/runtime.h"

void *jit_source_create(const struct jit_source_kind *kind, size_t size, int fd, struct span path,
                        const struct file_position *resume, uint64_t absent_at)
{
    struct jit_source *source = memory_zeroed(1, size);
    char *path_copy = memory_copy(path.data, path.size);
    if (!source || !path_copy) {
        free(source);
        free(path_copy);
        io_close(&fd);
        return NULL;
    }
    source->kind = kind;
    source->path = path_copy;
    growing_file_init(&source->file, fd, resume, absent_at);
    return source;
}

void jit_source_destroy(struct jit_source *source)
{
    if (source->kind->deinit)
        source->kind->deinit(source);
    map_each (slot, &source->functions) {
        struct jit_function *function = slot->pointer;
        buffer_deinit(&function->bytes);
        unwind_table_deinit(&function->unwind);
        vec_deinit(&function->lines);
        free(function);
    }
    map_deinit(&source->functions);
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

static uint32_t add_code(struct profile *profile, const struct jit_description *description,
                         uint64_t time)
{
    struct code_name name;
    runtime_parse_name(description->name, &name);
    struct profile_function function = {.line = name.line,
                                        .flags = name.is_runtime ? FUNCTION_IS_RUNTIME : 0};
    function.name = profile_string(profile, buffer_span(&name.function));
    function.module = profile_module(profile, span_of(MODULE_JIT), span_of(""));
    function.file = profile_string(profile, name.file);
    buffer_deinit(&name.function);

    struct profile_code code = {
        .address = description->address,
        .size = description->size,
        .time = time,
        .function = profile_function(profile, function),
        .kind = (uint8_t)name.kind,
    };
    code.symbol = profile_string(profile, description->name);
    code.tier = profile_string(profile, name.tier);
    return profile_append(&profile->codes, code);
}

// Of entries for one address the last holds, and one before the function holds from its start.
static void add_lines(struct jit_function *function, const struct jit_description *description,
                      struct profile *profile)
{
    uint32_t row = profile->codes.items[function->code].function;
    struct span own_file = profile_text(profile, profile->functions.items[row].file);
    AUTO_BUFFER file = {0};
    for (size_t i = 0; i < description->line_count; i++) {
        const struct source_line *entry = &description->lines[i];
        uint64_t offset = MAX(entry->address, description->address) - description->address;
        if (offset >= description->size)
            continue;
        source_line_file(entry, own_file, &file);
        struct jit_line line = {(uint32_t)offset, entry->line,
                                profile_string(profile, buffer_span(&file))};
        vec_insert(&function->lines, vec_count_up_to(&function->lines, offset, line.offset), line);
    }
}

struct jit_function *jit_source_function(const struct announcement *announcement,
                                         struct profile *profile)
{
    struct jit_source *source = announcement->source;
    struct jit_function *function = map_get_pointer(&source->functions, announcement->item);
    struct jit_description description = {0};
    if (function || !source->kind->describe(source, announcement->item, &description))
        return function;
    function = memory_zeroed(1, sizeof *function);
    if (!map_set_pointer(&source->functions, announcement->item, function)) {
        free(function);
        return NULL;
    }
    function->code = add_code(profile, &description, announcement->time);
    function->address = description.address;
    add_lines(function, &description, profile);
    // Julia announces code before it has copied it into place.
    if (!span_is_zeros(description.bytes))
        buffer_append(&function->bytes, description.bytes.data, description.bytes.size);
    unwind_table_init(&function->unwind, description.eh_frame, description.address,
                      description.size);
    return function;
}

bool jit_source_name(const struct announcement *announcement, struct buffer *name)
{
    struct jit_description description = {0};
    if (!announcement->source->kind->describe(announcement->source, announcement->item,
                                              &description))
        return false;
    struct code_name parsed;
    runtime_parse_name(description.name, &parsed);
    buffer_append(name, parsed.function.items, parsed.function.count);
    buffer_deinit(&parsed.function);
    return true;
}
