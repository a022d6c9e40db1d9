#include "stackwalk/bpf_rows.h"

#include "bpf/frame_reader.h"
#include "formats/bpf_sample.h"

// A whole interpreter or a whole arena may be announced as one function.
enum { LARGEST_CLEARED_RANGE = 1 << 20, MOST_ASSUMED_AT_FIRST = 50000 };

// Most new code is first met as a caller. With this rule, that costs no copy. 0 if there is none.
static uint16_t assumed_rule(struct bpf_store *store, const struct process *process)
{
    if (!process_always(process, KEEPS_FRAME_POINTERS))
        return 0;
    struct code_site like = {.may_leave_stack = runtimes_with(process->runtimes, HAS_OWN_STACKS)};
    const struct vm *vm = process_vm(process, 1);
    if (vm && vm->runtime->reader->usual_slots) {
        like.vm_tag = 1;
        like.vm_slots = vm->runtime->reader->usual_slots(vm->state);
    }
    return bpf_store_assumed_rule(store, &like);
}

// A run of mappings is one range, since a VM may have a mapping for each page of its code.
static void add_assumed_range(bpf_mappings *sent, const struct mapping *mapping, bool follows_range,
                              uint16_t rule)
{
    struct bpf_mapping *last = follows_range && sent->count ? vec_last(sent) : NULL;
    if (last && last->index & BPF_ASSUMED_RANGE && mapping->end - last->start <= UINT32_MAX)
        last->size = (uint32_t)(mapping->end - last->start);
    else if (sent->count < MOST_MAPPINGS)
        vec_push(sent, (struct bpf_mapping){
                           mapping->start, (uint32_t)MIN(mapping->end - mapping->start, UINT32_MAX),
                           BPF_ASSUMED_RANGE + rule});
}

static void send_mappings(struct bpf_store *store, struct process_sites *sites)
{
    const struct mappings *mappings = &sites->process->mappings;
    sites->mappings_sent = mappings->version;
    uint8_t tag;
    const struct vm_stack *stack = process_vm_stack(sites->process, &tag);
    if (stack)
        bpf_store_set_vm_stack(store, &sites->in_bpf, &stack->layout, stack->root, tag);
    // A VM that is read from outside announces nothing, so there is no telling where new code is.
    uint16_t assumed = sites->process->vms.count ? assumed_rule(store, sites->process) : 0;
    bpf_mappings sent = {0};
    vec_each (mapping, &mappings->sorted) {
        if (!mapping->binary && assumed)
            add_assumed_range(&sent, mapping,
                              mapping > mappings->sorted.items && !mapping[-1].binary, assumed);
        else if (mapping->binary && !mapping->binary->has_vm_frames &&
                 bpf_store_has_module(store, &mapping->binary->in_bpf))
            bpf_module_map(&mapping->binary->in_bpf, mapping->start, mapping->end,
                           mapping_bias(mapping), &sent);
    }
    bpf_store_set_mappings(store, &sites->in_bpf, &sent);
    vec_deinit(&sent);
}

void bpf_rows_catch_up(struct bpf_store *store, struct process_sites *sites)
{
    const struct process *process = sites->process;
    if (!bpf_store_has_process(store, &sites->in_bpf))
        return;
    if (sites->mappings_sent != process->mappings.version)
        send_mappings(store, sites);
    const struct timeline *timeline = process->feed.code;
    uint16_t assumed =
        sites->announcements_sent < timeline->all.count ? assumed_rule(store, process) : 0;
    for (; sites->announcements_sent < timeline->all.count; sites->announcements_sent++) {
        struct announcement announcement = timeline_get(timeline, sites->announcements_sent);
        if (announcement.is_from_map || !announcement.is_in_both_files)
            bpf_store_set_rule(store, &sites->in_bpf, announcement.start,
                               MIN(announcement.size, LARGEST_CLEARED_RANGE),
                               announcement.source ? assumed : 0);
    }
}

// If the whole table is too large for the memory that is left, it is sent a function at a time.
static void offer_module(struct bpf_store *store, struct binary *binary, struct unwind_table *whole)
{
    ON_OUT_OF_MEMORY {
        bpf_store_add_module(store, &(struct unwind_table){0}, &binary->in_bpf);
        return;
    }
    module_tables_join(binary_unwind_tables(binary), whole);
    bpf_store_add_module(store, whole, &binary->in_bpf);
}

static void send_native_table(struct bpf_store *store, struct process_sites *sites,
                              const struct site *site)
{
    struct binary *binary = site->binary;
    if (binary->has_vm_frames)
        return;
    if (!bpf_store_was_offered(store, &binary->in_bpf)) {
        CLEANUP(unwind_table_deinit) struct unwind_table whole = {0};
        offer_module(store, binary, &whole);
    }
    uint64_t start, size, bias = site->pc - site->file_pc;
    const struct unwind_table *table = binary_unwind_table(binary, site_address(site) - bias);
    if (bpf_store_has_module(store, &binary->in_bpf))
        send_mappings(store, sites);
    else if (unwind_table_find_function(table, site_address(site) - bias, &start, &size))
        bpf_store_set_table(store, &sites->in_bpf, start + bias, size, table, bias, NULL);
}

// The table that speaks for all of the site's function, and where that function is now.
static const struct unwind_table *function_table(struct site_finder *finder,
                                                 const struct site *site,
                                                 const struct jit_function **function,
                                                 uint64_t *start)
{
    bool is_from_vm_table =
        site->vm_table_function && !(site->function && site->function->unwind.rows.count);
    *function = is_from_vm_table ? site->vm_table_function : site->function;
    *start = is_from_vm_table ? site->vm_table_function->address : site->function_start;
    if (!*function || site->is_in_interpreter || site->base.may_leave_stack)
        return NULL;
    if (unwind_table_find(&(*function)->unwind, site_address(site) - *start + (*function)->address))
        return &(*function)->unwind;
    return !is_from_vm_table && site_finder_trace(finder, site, site->function, *start)
               ? &(*function)->traced
               : NULL;
}

static void send_function(struct bpf_store *store, struct site_finder *finder,
                          const struct site *site)
{
    const struct jit_function *function;
    uint64_t start;
    const struct unwind_table *table = function_table(finder, site, &function, &start);
    if (table)
        bpf_store_set_table(store, &finder->sites->in_bpf, start,
                            finder->profile->codes.items[function->code].size, table,
                            start - function->address,
                            vm_slot_count(&site->base.vm_slots) ? &site->base : NULL);
}

static const struct frame_rule *first_rule(const struct site *site)
{
    return site->base.source == RULE_FRAME_POINTER ? &frame_pointer_rule : &site->base.rule;
}

static bool is_id_of(struct bpf_store *store, uint16_t id, const struct frame_rule *rule,
                     const struct site *site)
{
    return rule && bpf_store_rule(store, rule, &site->base) == id;
}

static bool has_slots_of(const struct bpf_rule *rule, const struct site *site)
{
    return !site->base.vm_tag ||
           (rule->vm_tag == site->base.vm_tag &&
            memcmp(&rule->vm_slots, &site->base.vm_slots, sizeof rule->vm_slots) == 0);
}

// Whether the rule finds the site's caller by the frame pointer, and is right to. It may have read
// other VM slots than the site's.
static bool is_harmless_guess(const struct bpf_rule *rule, const struct site *site)
{
    bool is_guess = rule->flags & BPF_RULE_IS_ASSUMED ||
                    (rule->flags & BPF_RULE_HAS_VM_FRAME && rule->cfa_how == CFA_REGISTER &&
                     rule->cfa_base == REGISTER_FP);
    return is_guess && site->base.has_frame && !site_is_outermost(&site->base);
}

static bool is_right_rule(struct bpf_store *store, struct site_finder *finder, struct site *site,
                          uint16_t id)
{
    if (!id || id == site->bpf_rule)
        return id;
    bool is_right = is_id_of(store, id, first_rule(site), site);
    if (store->tables->rules[id].flags & BPF_RULE_IS_ASSUMED)
        is_right = site->is_return_address && is_harmless_guess(&store->tables->rules[id], site) &&
                   has_slots_of(&store->tables->rules[id], site);
    else if (!is_right && site->base.source != RULE_TABLE) {
        const struct jit_function *function;
        uint64_t start;
        const struct unwind_table *table = function_table(finder, site, &function, &start);
        is_right =
            (table &&
             is_id_of(store, id,
                      unwind_table_find(table, site_address(site) - start + function->address),
                      site)) ||
            // The site may have been examined again since the walker was sent that one.
            (site->has_second_rule &&
             is_id_of(store, id, finder->resolver.second_rule(&finder->resolver, &site->base),
                      site));
    }
    site->bpf_rule = is_right ? id : site->bpf_rule;
    return is_right;
}

// `used` is the rule that has just been seen to work, if one has.
static void send_site(struct bpf_store *store, struct site_finder *finder, struct site *site,
                      const struct frame_rule *used)
{
    struct bpf_process *process = &finder->sites->in_bpf;
    if (!site->base.is_code || !bpf_store_has_process(store, process))
        return;
    uint16_t found = bpf_store_find(store, process, site_address(site));
    bool used_other = used && used != first_rule(site);
    if (!used_other && is_right_rule(store, finder, site, found))
        return;
    // A module's rows have no slots, and would hide those of its sites.
    if (site->binary && site->has_table_rule && vm_slot_count(&site->base.vm_slots)) {
        site->binary->has_vm_frames = true;
        send_mappings(store, finder->sites);
    } else if (site->binary && site->base.source == RULE_TABLE && !site->function) {
        send_native_table(store, finder->sites, site);
    } else if (!used_other) {
        send_function(store, finder, site);
    }
    if (!used_other &&
        is_right_rule(store, finder, site, bpf_store_find(store, process, site_address(site))))
        return;
    site->bpf_rule = bpf_store_rule(store, used ? used : first_rule(site), &site->base);
    bpf_store_set_rule(store, process, site_address(site), 1, site->bpf_rule);
}

void bpf_rows_learn(struct bpf_store *store, struct site_finder *finder, const struct walk *walk)
{
    if (!bpf_store_has_process(store, &finder->sites->in_bpf))
        return;
    bpf_rows_catch_up(store, finder->sites);
    vec_each (frame, &walk->frames)
        send_site(store, finder, site_of(frame->site), frame->rule);
}

void bpf_rows_take_hint(struct bpf_store *store, struct site_finder *finder,
                        const struct event_sample *hint)
{
    struct process_sites *sites = finder->sites;
    if (!store->tables)
        return;
    if (!bpf_store_has_process(store, &sites->in_bpf)) {
        bpf_store_add_process(store, &sites->in_bpf, hint->process_key);
        bool assumes = process_always(finder->process, KEEPS_FRAME_POINTERS);
        size_t count = finder->process->feed.code->all.count;
        sites->announcements_sent = count - (assumes ? MIN(count, MOST_ASSUMED_AT_FIRST) : 0);
        send_mappings(store, sites);
    }
    // The copy may end before this frame, at a page that was never touched.
    struct cursor frames = cursor_over(hint->bpf_frames);
    struct bpf_native_frame stuck;
    if (!bpf_take_native_frame(&frames, &stuck) || !stuck.rule)
        return;
    struct site *site = site_finder_find(finder, stuck.pc, true);
    if (site->binary)
        send_site(store, finder, site, NULL);
}

static enum walk_end explain_refusal(struct site_finder *finder, const struct site *callee,
                                     struct site *caller)
{
    return callee->base.source == RULE_CHECKED && caller->base.is_code &&
                   finder->resolver.check_call(&finder->resolver, &caller->base) == CALL_PARKED
               ? WALK_PARKED_FRAMES
               : WALK_BAD_RULE;
}

void bpf_rows_check_walk(struct bpf_store *store, struct site_finder *finder,
                         const struct event_sample *sample, const struct last_stack *last,
                         struct walk *walk)
{
    walk_clear(walk, WALK_BAD_RULE);
    struct site *callee = NULL;
    bool is_return_address = false;
    struct cursor frames = cursor_over(sample->bpf_frames);
    struct bpf_native_frame frame;
    for (size_t bytes_left; (bytes_left = cursor_left(&frames));) {
        if (!bpf_take_native_frame(&frames, &frame))
            return;
        struct site *site = site_finder_find(finder, frame.pc, is_return_address);
        if (callee && !walk_accepts_caller(&finder->resolver, &callee->base, &site->base)) {
            walk->end = explain_refusal(finder, callee, site);
            return;
        }
        if ((walk->shared_count = last_stack_find_shared(last, bytes_left, site)))
            break;
        vec_push(&walk->frames,
                 (struct walked_frame){.site = &site->base, .bytes_left = bytes_left});
        uint16_t id = frame.rule % BPF_RULES;
        if (!store->tables || !is_right_rule(store, finder, site, id)) {
            send_site(store, finder, site, NULL);
            if (!store->tables || !is_harmless_guess(&store->tables->rules[id], site)) {
                walk->end = id ? WALK_STALE_ROWS : WALK_ROWS_MISSING;
                walk->end = site_is_outermost(&site->base) ? WALK_COMPLETE : walk->end;
                return;
            }
        }
        for (struct vm_frame vm_frame; bpf_take_vm_frame(&frames, &vm_frame);)
            walk_add_vm_frame(walk, vm_frame);
        is_return_address = !(store->tables->rules[id].flags & BPF_RULE_IS_SIGNAL);
        callee = site;
    }
    if (sample->bpf_outcome == BPF_WALK_TOO_DEEP)
        walk->end = WALK_DEPTH_LIMIT;
    else if (sample->bpf_outcome == BPF_WALK_COMPLETE || walk->shared_count ||
             (callee && callee->base.is_root))
        walk->end = WALK_COMPLETE;
}
