#include "stackwalk/naming.h"

#include "stackwalk/jit_details.h"
#include "stackwalk/regions.h"

struct binding {
    uint64_t since, offset, code;
};

typedef VEC(struct binding) binding_list;

static struct code_position position_of(struct profile *profile, const struct site *site,
                                        const struct jit_function *function,
                                        uint64_t function_start)
{
    if (function)
        return (struct code_position){function->code, site->pc - function_start};
    if (!site->binary)
        return (struct code_position){profile_unknown_code(profile, "[unknown]", MODULE_ANONYMOUS),
                                      site->pc};
    uint32_t code = binary_code(site->binary, profile, site->file_pc - site->is_return_address);
    return (struct code_position){code, site->file_pc - profile->codes.items[code].address};
}

static bool is_unnamed(const struct profile *profile, struct code_position position)
{
    return profile->codes.items[position.code].kind == CODE_UNKNOWN;
}

static uint32_t use_again(struct frame_use *use, uint64_t time)
{
    use->first_time = MIN(use->first_time, time);
    use->last_time = MAX(use->last_time, time);
    return use->frame;
}

uint32_t naming_frame(struct profile *profile, struct process_sites *sites, struct site *site,
                      uint64_t time)
{
    if (site->has_symbol)
        return site->native_frame;
    if (site->is_as_last_used)
        return use_again(vec_last(&site->uses), time);
    bool is_from_vm_table =
        site->vm_table_function && !site->is_in_doubt &&
        (!site->function || site->function_is_from_map || site->is_checked_by_vm);
    bool is_final = is_from_vm_table && (site->is_checked_by_vm || site->binary);
    struct jit_function *function = is_from_vm_table ? site->vm_table_function : site->function;
    uint64_t start = is_from_vm_table ? function->address : site->function_start;
    struct code_position position = position_of(profile, site, function, start);
    struct frame_use *use = site->uses.count ? vec_last(&site->uses) : NULL;
    if (use && !use->renames_hash && use->position.code == position.code &&
        use->position.offset == position.offset &&
        memcmp(&use->snapshot, &site->snapshot, sizeof use->snapshot) == 0) {
        site->is_as_last_used = true;
        return use_again(use, time);
    }
    // A dump replaces what a VM's tables say within milliseconds, and its code would be stored for
    // nothing.
    if (function && (is_final || !is_from_vm_table ||
                     !jit_feed_has(&sites->process->feed, &jitdump_source_kind)))
        jit_details_add(profile, sites,
                        &(struct sampled_function){site, function, start, time,
                                                   site->function_is_current, &site->snapshot,
                                                   true});
    else if (!site->binary && !is_from_vm_table)
        jit_details_keep_pages(sites, site->pc, &site->snapshot);
    uint32_t frame =
        profile_add_frame(profile, position.code, position.offset, site->is_return_address);
    site->is_as_last_used = true;
    vec_push(&site->uses, (struct frame_use){frame, is_from_vm_table, is_final, time, time,
                                             position, site->snapshot, 0});
    return frame;
}

// What the use's frame should have meant, from its first sample to its last.
static void list_bindings(struct profile *profile, struct process_sites *sites,
                          const struct site *site, const struct frame_use *use,
                          binding_list *bindings)
{
    bindings->count = 0;
    for (uint64_t time = use->first_time; time <= use->last_time && time != UINT64_MAX;) {
        struct code_lookup lookup = history_at(&site->history, sites->process->feed.code, time);
        if (use->is_final || (use->is_from_vm_table && lookup.code.is_from_map))
            lookup.code.source = NULL;
        struct jit_function *function = site_accept(site, profile, lookup, time, &use->snapshot);
        uint64_t start = function ? lookup.code.start : 0;
        if (function)
            jit_details_add(profile, sites,
                            &(struct sampled_function){site, function, start, time,
                                                       lookup.until == UINT64_MAX || lookup.is_late,
                                                       &use->snapshot, false});
        struct code_position position =
            !function && (use->is_from_vm_table || is_unnamed(profile, use->position))
                ? use->position
                : position_of(profile, site, function, start);
        if (!bindings->count || vec_last(bindings)->code != position.code ||
            vec_last(bindings)->offset != position.offset)
            vec_push(bindings,
                     (struct binding){bindings->count ? time : 0, position.offset, position.code});
        time = lookup.until;
    }
}

static void rename_use(struct profile *profile, const struct site *site, struct frame_use *use,
                       const binding_list *bindings)
{
    bool is_as_written = bindings->count == 1 && bindings->items[0].code == use->position.code &&
                         bindings->items[0].offset == use->position.offset;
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

void naming_catch_up(struct profile *profile, struct process_sites *sites)
{
    const struct timeline *timeline = sites->process->feed.code;
    binding_list bindings = {0};
    site_table_each (site, &sites->table) {
        if (!site->uses.count)
            continue;
        site->history_changed |= history_update(&site->history, timeline, site_address(site));
        if (!site->history_changed)
            continue;
        site->history_changed = site->is_as_last_used = false;
        site->function_holds_from = UINT64_MAX;
        vec_each (use, &site->uses) {
            list_bindings(profile, sites, site, use, &bindings);
            rename_use(profile, site, use, &bindings);
        }
    }
    vec_deinit(&bindings);
}

// The instruction of a use that still has no name for some of its time, or else 0.
static uint64_t find_unannounced(struct profile *profile, struct process_sites *sites,
                                 const struct site *site, const struct frame_use *use,
                                 binding_list *bindings)
{
    if (site->binary || !is_unnamed(profile, use->position))
        return 0;
    list_bindings(profile, sites, site, use, bindings);
    vec_each (binding, bindings) {
        if (binding->code == use->position.code)
            return regions_instruction_at(sites, site, &use->snapshot);
    }
    return 0;
}

static void move_to_region(const struct region *region, const struct site *site,
                           const struct frame_use *use, binding_list *bindings)
{
    vec_each (binding, bindings) {
        if (binding->code == use->position.code)
            *binding = (struct binding){binding->since, site->pc - region->start, region->code};
    }
}

void naming_split_unannounced(struct profile *profile, struct process_sites *sites)
{
    if (!sites->kept_pages.count)
        return;
    binding_list bindings = {0};
    address_list instructions = {0};
    site_table_each (site, &sites->table) {
        vec_each (use, &site->uses) {
            uint64_t address = find_unannounced(profile, sites, site, use, &bindings);
            if (address)
                vec_push(&instructions, address);
        }
    }
    region_list regions = {0};
    regions_find(profile, sites, &instructions, 0, &regions);
    site_table_each (site, &sites->table) {
        const struct region *region = regions_at(&regions, site_address(site));
        vec_each (use, &site->uses) {
            if (!region || !find_unannounced(profile, sites, site, use, &bindings))
                continue;
            move_to_region(region, site, use, &bindings);
            rename_use(profile, site, use, &bindings);
        }
    }
    vec_deinit(&regions);
    vec_deinit(&instructions);
    vec_deinit(&bindings);
}
