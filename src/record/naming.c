#include "record/naming.h"

#include "record/jit_details.h"

struct binding {
    uint64_t since, offset, code;
};

typedef VEC(struct binding) binding_list;

static struct meaning meaning_of(struct profile *profile, const struct site *site,
                                 const struct jit_function *function, uint64_t function_start)
{
    if (function)
        return (struct meaning){function->code, site->pc - function_start};
    if (!site->binary)
        return (struct meaning){profile_unknown_code(profile, "[unknown]", MODULE_ANONYMOUS),
                                site->pc};
    uint32_t code = binary_code(site->binary, profile, site->file_pc - site->is_return_address);
    return (struct meaning){code, site->file_pc - profile->codes.items[code].address};
}

static bool is_unnamed(const struct profile *profile, struct meaning meaning)
{
    return profile->codes.items[meaning.code].kind == CODE_UNKNOWN;
}

static uint32_t use_again(struct frame_use *use, uint64_t time)
{
    use->first_time = MIN(use->first_time, time);
    use->last_time = MAX(use->last_time, time);
    return use->frame;
}

uint32_t naming_frame(struct profile *profile, struct process *process, struct site *site,
                      uint64_t time)
{
    if (site->has_symbol)
        return site->native_frame;
    if (site->is_as_last_used)
        return use_again(vec_last(&site->uses), time);
    bool has_stand_in = site->stand_in && (!site->function || site->function_is_from_map);
    struct jit_function *function = has_stand_in ? site->stand_in : site->function;
    uint64_t start = has_stand_in ? function->address : site->function_start;
    struct meaning meaning = meaning_of(profile, site, function, start);
    struct frame_use *use = site->uses.count ? vec_last(&site->uses) : NULL;
    if (use && !use->renames_hash && use->meaning.code == meaning.code &&
        use->meaning.offset == meaning.offset &&
        memcmp(&use->witness, &site->witness, sizeof use->witness) == 0) {
        site->is_as_last_used = true;
        return use_again(use, time);
    }
    // A dump replaces a stand-in within milliseconds, and its code would be stored for nothing.
    if (function && !(has_stand_in && jit_feed_has(&process->feed, &jitdump_source_kind)))
        jit_details_add(profile, process,
                        &(struct jit_sighting){site, function, start, time,
                                               site->function_is_current, &site->witness});
    else if (!site->binary && !has_stand_in)
        jit_details_keep_pages(process, site);
    uint32_t frame =
        profile_add_frame(profile, meaning.code, meaning.offset, site->is_return_address);
    site->is_as_last_used =
        vec_push(&site->uses,
                 (struct frame_use){frame, has_stand_in, time, time, meaning, site->witness, 0});
    return frame;
}

// What the use's frame should have meant, from its first sample to its last.
static void list_bindings(struct profile *profile, struct process *process, const struct site *site,
                          const struct frame_use *use, binding_list *bindings)
{
    bindings->count = 0;
    for (uint64_t time = use->first_time; time <= use->last_time && time != UINT64_MAX;) {
        struct verdict verdict = history_at(&site->history, process->feed.code, time);
        if (use->has_stand_in && verdict.code.is_from_map)
            verdict.code.source = NULL;
        struct jit_function *function = site_accept(site, profile, verdict, time, &use->witness);
        uint64_t start = function ? verdict.code.start : 0;
        if (function)
            jit_details_add(profile, process,
                            &(struct jit_sighting){site, function, start, time,
                                                   verdict.until == UINT64_MAX || verdict.is_late,
                                                   &use->witness});
        struct meaning meaning =
            !function && (use->has_stand_in || is_unnamed(profile, use->meaning))
                ? use->meaning
                : meaning_of(profile, site, function, start);
        if (!bindings->count || vec_last(bindings)->code != meaning.code ||
            vec_last(bindings)->offset != meaning.offset)
            vec_push(bindings,
                     (struct binding){bindings->count ? time : 0, meaning.offset, meaning.code});
        time = verdict.until;
    }
}

static void rename_use(struct profile *profile, const struct site *site, struct frame_use *use,
                       const binding_list *bindings)
{
    bool is_as_written = bindings->count == 1 && bindings->items[0].code == use->meaning.code &&
                         bindings->items[0].offset == use->meaning.offset;
    uint64_t hash = 1 | hash_bytes((struct span){(const char *)bindings->items,
                                                 bindings->count * sizeof *bindings->items});
    if (use->renames_hash ? hash == use->renames_hash : is_as_written)
        return;
    use->renames_hash = hash;
    vec_each (binding, bindings) {
        uint32_t frame = profile_add_frame(profile, (uint32_t)binding->code, binding->offset,
                                           site->is_return_address);
        vec_push(&profile->renames, (struct profile_rename){binding->since, use->frame, frame});
    }
}

void naming_catch_up(struct profile *profile, struct process *process)
{
    const struct timeline *timeline = process->feed.code;
    binding_list bindings = {0};
    site_table_each (site, &process->sites) {
        if (!site->uses.count)
            continue;
        site->history_changed |= history_update(&site->history, timeline, site_address(site));
        if (!site->history_changed)
            continue;
        site->history_changed = site->is_as_last_used = false;
        site->function_holds_from = UINT64_MAX;
        vec_each (use, &site->uses) {
            list_bindings(profile, process, site, use, &bindings);
            rename_use(profile, site, use, &bindings);
        }
    }
    vec_deinit(&bindings);
}
