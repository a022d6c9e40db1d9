#include "stackwalk/site_resolver.h"

#include "base/clock.h"
#include "stackwalk/site_rules.h"
#include "stackwalk/vm_rules.h"

#define UNANNOUNCED_CODE_LIFETIME (250 * MILLISECOND)

enum { LONGEST_PROLOGUE = 256 };

static struct site_finder *finder_of(struct site_resolver *resolver)
{
    return CONTAINER_OF(resolver, struct site_finder, resolver);
}

static void examine(struct site_finder *finder, struct site *site)
{
    finder->examined = site;
    site->has_call_check = false;
    site->examine_again_at = UINT64_MAX;
    // Code in a module's memory has no snapshot, but was examined when it was located.
    bool was_seen_unannounced =
        site->snapshot.size || (site->function && site->binary && site->binary->module);
    site->snapshot = (struct code_snapshot){0};
    site_rules_choose(finder, site, was_seen_unannounced);
    if (site->is_checked_by_vm && site->vm_table_function)
        return;
    bool is_unannounced = !site->binary && !site->function;
    if (is_unannounced)
        site->snapshot = site_finder_take_snapshot(finder, site);
    if ((is_unannounced && !site->is_in_interpreter) ||
        (site->vm_table_function && site->function_is_from_map))
        site->examine_again_at = finder->time + UNANNOUNCED_CODE_LIFETIME;
}

void site_finder_check_code(struct site_finder *finder, struct site *site,
                            const struct vm_frame *frame)
{
    enum code_check check = vm_rules_check_code(finder, site, frame);
    // Finding the code may take one turn, and learning whose it is another.
    for (int turn = 0; turn < 2 && check == CODE_CHANGED; turn++) {
        examine(finder, site);
        check = vm_rules_check_code(finder, site, frame);
        site->is_as_last_used = false;
    }
    bool was_in_doubt = site->is_in_doubt;
    site->is_in_doubt = check != CODE_CONFIRMED;
    site->is_as_last_used &= site->is_in_doubt == was_in_doubt;
}

// Nothing calls a signal trampoline or a coroutine's, so a return to it lands on its first byte.
static bool is_named_by_call(const struct site *site)
{
    return site->is_return_address && !site->base.is_planted &&
           !(site->base.source == RULE_TABLE && site->base.rule.is_signal);
}

static void locate(struct site_finder *finder, struct site *site)
{
    const struct mappings *mappings = &finder->process->mappings;
    const struct mapping *mapping = mappings_find(mappings, site_address(site));
    struct binary *binary = mapping ? mapping->binary : NULL;
    uint64_t file_pc =
        binary ? mapping_file_address(mapping, site_address(site)) + site->is_return_address : 0;
    site->mappings_version = mappings->version;
    site->base.is_code = mapping;
    if (site->is_located && site->binary == binary && site->file_pc == file_pc)
        return;

    site->is_located = true;
    site->binary = binary;
    site->file_pc = file_pc;
    site->native_frame = 0;
    site->function = NULL;
    site->function_holds_from = UINT64_MAX;
    site->examine_again_at = 0;
    site->has_symbol = site->base.is_root = site->knows_evaluator = false;
    if (!binary || !binary->module)
        return;
    finder->process->sampled_runtimes |= binary->runtimes;
    examine(finder, site);
    uint64_t address = file_pc - is_named_by_call(site);
    site->has_symbol = binary_find_symbol(binary, address);
    site->base.is_root |= binary_is_thread_root(binary, address);
    if (site->has_symbol)
        site->native_frame = binary_frame(binary, finder->profile, file_pc, is_named_by_call(site));
}

// What is read after the fact may have no times at all. One function's tiers count as one.
static bool has_untimed_alternatives(const struct history *history, const struct timeline *timeline)
{
    AUTO_BUFFER first = {0}, name = {0};
    if (history->entries.count < 2 || vec_last(&history->entries)->time)
        return false;
    vec_each (entry, &history->entries) {
        struct announcement code = timeline_get(timeline, entry->index);
        name.count = 0;
        if (code.source && jit_source_name(&code, first.count ? &name : &first) && name.count &&
            !span_same(buffer_span(&first), buffer_span(&name)))
            return true;
    }
    return false;
}

static void follow_announcements(struct site_finder *finder, struct site *site)
{
    const struct timeline *timeline = finder->process->feed.code;
    if (history_update(&site->history, timeline, site_address(site))) {
        site->history_changed = true;
        site->is_ambiguous = has_untimed_alternatives(&site->history, timeline);
    } else if (finder->time >= site->function_holds_from &&
               finder->time < MIN(site->function_holds_until, site->examine_again_at)) {
        return;
    }
    site->is_as_last_used = false;
    struct code_lookup lookup = history_at(&site->history, timeline, finder->time);
    struct jit_function *function =
        site_accept(site, finder->profile, lookup, finder->time, &site->snapshot);
    uint64_t start = function ? lookup.code.start : 0;
    site->function_is_from_map = function && lookup.code.is_from_map;
    site->function_holds_from = function ? finder->time : UINT64_MAX;
    site->function_holds_until = lookup.until;
    site->function_is_current = lookup.until == UINT64_MAX || lookup.is_late;
    if (function != site->function || start != site->function_start ||
        finder->time >= site->examine_again_at) {
        site->function = function;
        site->function_start = start;
        examine(finder, site);
    }
    bool is_unnamed = !function && !site->vm_table_function;
    finder->met_unannounced_code |= is_unnamed && !site->binary;
    finder->process->has_unannounced_code |= is_unnamed && !site->binary;
    finder->process->has_unnamed_code |= is_unnamed;
}

static struct code_site *find_site(struct site_resolver *resolver, uint64_t pc,
                                   bool is_return_address)
{
    static struct site nowhere;
    struct site_finder *finder = finder_of(resolver);
    struct process *process = finder->process;
    if (is_return_address && is_kernel_address(pc))
        return &nowhere.base;
    struct site *site = site_table_find(&finder->sites->table, pc, is_return_address);
    // Junk that is taken for a return address is not worth remembering.
    if (!site && is_return_address && !mappings_find(&process->mappings, pc - 1))
        return &nowhere.base;
    if (!site) {
        site = site_table_add(&finder->sites->table, pc, is_return_address);
        process->site_count++;
    }
    if (!site->is_located || site->mappings_version != process->mappings.version)
        locate(finder, site);
    if (!site->has_symbol)
        follow_announcements(finder, site);
    return &site->base;
}

static enum call_check check_call(struct site_resolver *resolver, struct code_site *base)
{
    struct site_finder *finder = finder_of(resolver);
    struct site *site = site_of(base);
    if (site->has_call_check)
        return site->call_check;
    finder->examined = site;
    const struct mapping *mapping = mappings_find(&finder->process->mappings, site_address(site));
    uint64_t floor = site->function ? site->function_start : mapping->start;
    size_t size = MIN(site->pc - floor, (uint64_t)LONGEST_CALL);
    AUTO_BUFFER bytes = {0};
    if (!site_finder_read_code(&finder->reader, site->pc - size, size, &bytes) ||
        bytes.count != size)
        return CALL_UNREADABLE;
    site->call_check =
        arch_of_host()->ends_with_call(buffer_span(&bytes)) ? CALL_PRESENT : CALL_ABSENT;
    if (site->call_check == CALL_ABSENT)
        site->call_check = vm_rules_check_return(finder, site);
    site->has_call_check = true;
    return site->call_check;
}

static const struct frame_rule *second_rule(struct site_resolver *resolver, struct code_site *base)
{
    struct site_finder *finder = finder_of(resolver);
    struct site *site = site_of(base);
    finder->examined = site;
    if (!site->knows_second_rule)
        site->has_second_rule = site_rules_choose_second(finder, site, &site->second_rule);
    site->knows_second_rule = true;
    return site->has_second_rule ? &site->second_rule : NULL;
}

static bool frame_depth(struct site_resolver *resolver, struct code_site *base, uint64_t *depth)
{
    struct site_finder *finder = finder_of(resolver);
    const struct site *site = finder->examined = site_of(base);
    uint64_t start = site->function_start, size;
    if (!site->function) {
        uint64_t address = site->file_pc - site->is_return_address;
        if (!site->binary || !unwind_table_find_function(binary_unwind_table(site->binary, address),
                                                         address, &start, &size))
            return false;
        start += site->pc - site->file_pc;
    }
    AUTO_BUFFER prologue = {0};
    return site_finder_read_code(&finder->reader, start, MIN(site->pc - start, LONGEST_PROLOGUE),
                                 &prologue) &&
           arch_of_host()->frame_depth(buffer_span(&prologue), depth);
}

void site_finder_init(struct site_finder *finder, struct profile *profile,
                      struct process_sites *sites, uint64_t time)
{
    *finder = (struct site_finder){
        .resolver = {find_site, check_call, second_rule, NULL},
        .reader = {site_finder_read_code},
        .profile = profile,
        .sites = sites,
        .process = sites->process,
        .time = time,
    };
}

void site_finder_seek_frames(struct site_finder *finder)
{
    finder->resolver.frame_depth = frame_depth;
}
