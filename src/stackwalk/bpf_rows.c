#include "stackwalk/bpf_rows.h"

#include "formats/bpf_sample.h"
#include "stackwalk/site_rules.h"

// A whole interpreter or a whole arena may be announced as one function.
enum { LARGEST_CLEARED_RANGE = 1 << 20, MOST_PRESUMED_AT_FIRST = 50000 };

static void tell_mappings(struct bpf_rows *rows, struct process *process)
{
    process->mappings_told = process->mappings.version;
    bpf_mappings told = {0};
    vec_each (mapping, &process->mappings.sorted) {
        if (mapping->binary && mapping->binary->in_bpf.size)
            bpf_module_map(&mapping->binary->in_bpf, mapping->start, mapping->end,
                           mapping_bias(mapping), &told);
    }
    bpf_store_set_mappings(&rows->store, &process->in_bpf, &told);
    vec_deinit(&told);
}

void bpf_rows_catch_up(struct bpf_rows *rows, struct process *process)
{
    if (!bpf_store_has_process(&rows->store, &process->in_bpf))
        return;
    if (process->mappings_told != process->mappings.version)
        tell_mappings(rows, process);
    const struct timeline *timeline = process->feed.code;
    // Most new code is first met as a caller, which then costs no copy.
    const struct runtime *runtime = process->runtime;
    uint16_t presumed = 0;
    if (process->announcements_told < timeline->all.count && runtime &&
        runtime->keeps_frame_pointers)
        presumed = bpf_store_presumed_rule(&rows->store, runtime->has_own_stacks);
    for (; process->announcements_told < timeline->all.count; process->announcements_told++) {
        struct announcement announcement = timeline_get(timeline, process->announcements_told);
        if (announcement.is_from_map || !announcement.is_in_both_files)
            bpf_store_set_rows(&rows->store, &process->in_bpf, announcement.start,
                               MIN(announcement.size, LARGEST_CLEARED_RANGE), NULL, 0,
                               announcement.source ? presumed : 0);
    }
}

void bpf_rows_forget(struct bpf_rows *rows, struct process *process)
{
    bpf_store_remove_process(&rows->store, &process->in_bpf);
}

static void tell_native_table(struct bpf_rows *rows, struct process *process,
                              const struct site *site)
{
    struct binary *binary = site->binary;
    if (!binary->is_offered_to_bpf) {
        CLEANUP(unwind_table_deinit) struct unwind_table whole;
        module_tables_join(binary_unwind_tables(binary), &whole);
        bpf_store_add_module(&rows->store, &whole, &binary->in_bpf);
    }
    binary->is_offered_to_bpf = true;
    uint64_t start, size, bias = site->pc - site->file_pc;
    const struct unwind_table *table = binary_unwind_table(binary, site_address(site) - bias);
    if (binary->in_bpf.size)
        tell_mappings(rows, process);
    else if (unwind_table_find_function(table, site_address(site) - bias, &start, &size))
        bpf_store_set_rows(&rows->store, &process->in_bpf, start + bias, size, table, bias, 0);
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
    if (!*function || site->base.has_words || site->base.may_leave_stack)
        return NULL;
    if (unwind_table_find(&(*function)->unwind, site_address(site) - *start + (*function)->address))
        return &(*function)->unwind;
    finder->examined = site;
    return !is_from_vm_table && site_traced_rule(finder, site, site->function, *start)
               ? &(*function)->traced
               : NULL;
}

static void tell_function(struct bpf_rows *rows, struct site_finder *finder,
                          const struct site *site)
{
    const struct jit_function *function;
    uint64_t start;
    const struct unwind_table *table = function_table(finder, site, &function, &start);
    if (table)
        bpf_store_set_rows(&rows->store, &finder->process->in_bpf, start,
                           finder->profile->codes.items[function->code].size, table,
                           start - function->address, 0);
}

static const struct frame_rule *first_rule(const struct site *site)
{
    return site->base.source == RULE_FRAME_POINTER ? &frame_pointer_rule : &site->base.rule;
}

static bool is_id_of(struct bpf_rows *rows, uint16_t id, const struct frame_rule *rule,
                     const struct site *site)
{
    return rule && bpf_store_rule(&rows->store, rule, &site->base) == id;
}

static bool is_right_rule(struct bpf_rows *rows, struct site_finder *finder, struct site *site,
                          uint16_t id)
{
    if (!id || id == site->bpf_rule)
        return id;
    bool is_right = is_id_of(rows, id, first_rule(site), site);
    if (rows->store.tables->rules[id].flags & BPF_RULE_IS_PRESUMED)
        is_right =
            site->is_return_address && site->base.has_frame && !site_is_outermost(&site->base);
    else if (!is_right && site->base.source != RULE_TABLE) {
        const struct jit_function *function;
        uint64_t start;
        const struct unwind_table *table = function_table(finder, site, &function, &start);
        is_right =
            (table &&
             is_id_of(rows, id,
                      unwind_table_find(table, site_address(site) - start + function->address),
                      site)) ||
            (site->knows_second_rule && site->has_second_rule &&
             is_id_of(rows, id, &site->second_rule, site));
    }
    site->bpf_rule = is_right ? id : site->bpf_rule;
    return is_right;
}

// `used` is the rule that has just been seen to work, if one has.
static void tell_site(struct bpf_rows *rows, struct site_finder *finder, struct site *site,
                      const struct frame_rule *used)
{
    struct bpf_store *store = &rows->store;
    struct bpf_process *process = &finder->process->in_bpf;
    if (!site->base.is_code || !bpf_store_has_process(store, process))
        return;
    uint16_t found = bpf_store_find(store, process, site_address(site));
    bool used_other = used && used != first_rule(site);
    if (!used_other && is_right_rule(rows, finder, site, found))
        return;
    if (site->binary && site->base.source == RULE_TABLE && !site->function)
        tell_native_table(rows, finder->process, site);
    else if (!used_other)
        tell_function(rows, finder, site);
    if (!used_other &&
        is_right_rule(rows, finder, site, bpf_store_find(store, process, site_address(site))))
        return;
    site->bpf_rule = bpf_store_rule(store, used ? used : first_rule(site), &site->base);
    bpf_store_set_rows(store, process, site_address(site), 1, NULL, 0, site->bpf_rule);
}

void bpf_rows_learn(struct bpf_rows *rows, struct site_finder *finder, const struct walk *walk)
{
    if (!bpf_store_has_process(&rows->store, &finder->process->in_bpf))
        return;
    bpf_rows_catch_up(rows, finder->process);
    vec_each (frame, &walk->frames)
        tell_site(rows, finder, CONTAINER_OF(frame->site, struct site, base), frame->rule);
}

static struct site *find_site(struct site_finder *finder, uint64_t pc, bool is_return_address)
{
    struct code_site *site = finder->resolver.find(&finder->resolver, pc, is_return_address);
    return site ? CONTAINER_OF(site, struct site, base) : NULL;
}

void bpf_rows_take_hint(struct bpf_rows *rows, struct site_finder *finder,
                        const struct event_sample *hint)
{
    struct process *process = finder->process;
    if (!rows->store.tables)
        return;
    if (!bpf_store_has_process(&rows->store, &process->in_bpf)) {
        bpf_store_add_process(&rows->store, &process->in_bpf, hint->process_key);
        bool presumes = process->runtime && process->runtime->keeps_frame_pointers;
        size_t count = process->feed.code->all.count;
        process->announcements_told = count - (presumes ? MIN(count, MOST_PRESUMED_AT_FIRST) : 0);
        tell_mappings(rows, process);
    }
    // The copy may end before this frame, at a page that was never touched.
    struct cursor words = cursor_over(hint->bpf_frames);
    uint64_t word = cursor_u64(&words);
    bool is_return_address = word >> BPF_RULE_SHIFT;
    struct site *site = is_return_address ? find_site(finder, word & BPF_ADDRESS_MASK, true) : NULL;
    if (site && site->binary)
        tell_site(rows, finder, site, NULL);
}

static void read_words(const struct bpf_rule *rule, struct cursor *words,
                       struct walked_frame *frame)
{
    for (int i = 0; i < BPF_RULE_WORDS; i++)
        frame->words[i] = rule->words[i].how != SAVED_NOWHERE ? cursor_u64(words) : 0;
}

void bpf_rows_check_walk(struct bpf_rows *rows, struct site_finder *finder,
                         const struct event_sample *sample, const struct last_stack *last,
                         struct walk *walk)
{
    walk->frames.count = walk->shared_count = 0;
    walk->end = WALK_BAD_RULE;
    struct site *callee = NULL;
    bool is_return_address = false;
    for (struct cursor words = cursor_over(sample->bpf_frames); cursor_left(&words);) {
        size_t bytes_left = cursor_left(&words);
        uint64_t word = cursor_u64(&words);
        uint16_t id = (uint16_t)((word >> BPF_RULE_SHIFT) % BPF_RULES);
        struct site *site = find_site(finder, word & BPF_ADDRESS_MASK, is_return_address);
        if (!site ||
            (callee && !walk_accepts_caller(&finder->resolver, &callee->base, &site->base))) {
            if (callee && callee->base.source == RULE_CHECKED && site && site->base.is_code &&
                finder->resolver.check_call(&finder->resolver, &site->base) == CALL_PARKED)
                walk->end = WALK_PARKED_FRAMES;
            return;
        }
        if ((walk->shared_count = last_stack_find_shared(last, bytes_left, site)))
            break;
        if (!vec_push(&walk->frames,
                      (struct walked_frame){.site = &site->base, .bytes_left = bytes_left}))
            return;
        if (!rows->store.tables || !is_right_rule(rows, finder, site, id)) {
            walk->end = id ? WALK_STALE_ROWS : WALK_ROWS_MISSING;
            walk->end = site_is_outermost(&site->base) ? WALK_COMPLETE : walk->end;
            tell_site(rows, finder, site, NULL);
            return;
        }
        const struct bpf_rule *rule = &rows->store.tables->rules[id];
        if (rule->flags & BPF_RULE_HAS_WORDS)
            read_words(rule, &words, vec_last(&walk->frames));
        is_return_address = !(rule->flags & BPF_RULE_IS_SIGNAL);
        callee = site;
    }
    if (sample->bpf_outcome == BPF_WALK_TOO_DEEP)
        walk->end = WALK_DEPTH_LIMIT;
    else if (sample->bpf_outcome == BPF_WALK_COMPLETE || walk->shared_count ||
             (callee && callee->base.is_root))
        walk->end = WALK_COMPLETE;
}
