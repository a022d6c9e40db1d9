#include "stackwalk/site_rules.h"

#include "arch/table.h"
#include "runtimes/hotspot/jvm.h"

static const struct frame_rule *find_table_rule(const struct site *site)
{
    const struct frame_rule *rule = NULL;
    uint64_t in_file = site->file_pc - site->is_return_address;
    if (site->binary)
        rule = unwind_table_find(binary_unwind_table(site->binary, in_file), in_file);
    if (!rule && site->function)
        rule =
            unwind_table_find(&site->function->unwind,
                              site_address(site) - site->function_start + site->function->address);
    return rule;
}

static void use_rule(struct site *site, enum rule_source source, const struct frame_rule *rule)
{
    site->base.source = source;
    site->base.rule = *rule;
    site->base.has_frame = rule_has_frame(rule);
}

void site_use_checked_rule(struct site *site, const struct frame_rule *rule)
{
    use_rule(site, RULE_CHECKED, rule);
}

const struct frame_rule *site_traced_rule(struct site_finder *finder, const struct site *site,
                                          struct jit_function *function, uint64_t start)
{
    if (!function)
        return NULL;
    uint64_t size = finder->profile->codes.items[function->code].size;
    AUTO_BUFFER code = {0};
    // Each of the JVM's stubs is entered at its start, though often by a jump.
    if (!function->is_traced && size <= LARGEST_TRACED_FUNCTION &&
        finder->reader.read(&finder->reader, start, size, &code))
        trace_function(arch_of_host(), &function->traced, buffer_span(&code), function->address,
                       finder->process->jvm);
    function->is_traced = true;
    return unwind_table_find(&function->traced, site_address(site) - start + function->address);
}

// An interpreter that jumps to generated code leaves it the frame of its own body.
static const struct frame_rule *find_host_rule(const struct process *process)
{
    const char *host = process->runtime ? process->runtime->host_function : NULL;
    vec_each (mapping, &process->mappings.sorted) {
        struct binary *binary = mapping->binary;
        if (host && binary && binary->runtime == process->runtime) {
            uint64_t start = module_find_export(binary->module, host);
            return unwind_table_find_body(binary_unwind_table(binary, start), start);
        }
    }
    return NULL;
}

static void read_code_for_rule(struct site_finder *finder, struct site *site)
{
    // One pass then serves the whole function, which is far less work than reading on from each
    // site.
    const struct runtime *runtime = finder->process->runtime;
    const struct frame_rule *whole =
        runtime && runtime->keeps_frame_pointers
            ? site_traced_rule(finder, site, site->function, site->function_start)
            : NULL;
    if (whole && rule_is_frame_pointer(whole)) {
        use_rule(site, RULE_FRAME_POINTER, &frame_pointer_rule);
        return;
    }
    bool is_shown =
        infer_rule(arch_of_host(), &site->base, &finder->reader, site->pc, site->is_return_address);
    if (site->function && site->base.source == RULE_INFERRED &&
        site->base.rule.saved[SAVED_FP].how != SAVED_NOWHERE) {
        site->base.source = RULE_CHECKED;
        return;
    }
    const struct frame_rule *traced =
        is_shown && site->base.source == RULE_FRAME_POINTER
            ? NULL
            : site_traced_rule(finder, site, site->function, site->function_start);
    // Runtimes resume frames at addresses that no call precedes. A whole frame needs no check.
    if (traced && rule_is_frame_pointer(traced))
        use_rule(site, RULE_FRAME_POINTER, &frame_pointer_rule);
    else if (traced || (!is_shown && !site->binary && (traced = find_host_rule(finder->process))))
        use_rule(site, RULE_CHECKED, traced);
}

static void note_runtimes_stacks(struct site_finder *finder, struct site *site)
{
    const struct runtime *runtime = finder->process->runtime;
    const struct profile *profile = finder->profile;
    site->base.is_root =
        runtime && runtime->is_root && site->function &&
        runtime->is_root(profile_text(profile, profile->codes.items[site->function->code].symbol));
    // Without its switch, such a runtime keeps no frame pointers.
    site->base.may_leave_stack =
        runtime && runtime->has_own_stacks && finder->process->feed.has_files;
}

static bool is_readable(struct site_finder *finder, const struct site *site)
{
    AUTO_BUFFER byte = {0};
    return finder->reader.read(&finder->reader, site_address(site), 1, &byte);
}

void site_rules_choose(struct site_finder *finder, struct site *site, bool was_seen_unannounced)
{
    site->vm_table_function = NULL;
    site->bpf_rule = 0;
    site->base.has_words = site->knows_second_rule = false;
    const struct import_context *past = finder->process->target.import;
    if (past && past->arch != arch_of_host()) {
        use_rule(site, RULE_FRAME_POINTER, &frame_pointer_rule);
        return;
    }
    const struct frame_rule *rule = find_table_rule(site);
    if (finder->process->jvm && !site->binary && site->base.is_code &&
        jvm_sites_examine(finder, site, rule))
        return;
    const struct module *module = site->binary ? site->binary->module : NULL;
    if (!site->binary)
        note_runtimes_stacks(finder, site);
    // A name that comes at exit finds the code gone. What it showed before then still holds.
    if (rule)
        use_rule(site, RULE_TABLE, rule);
    else if ((module && !elf_file_is_native(module->file)) ||
             (site->base.may_leave_stack && site->is_return_address))
        use_rule(site, RULE_FRAME_POINTER, &frame_pointer_rule);
    else if (!was_seen_unannounced || finder->process->jvm || is_readable(finder, site))
        read_code_for_rule(finder, site);
}

bool site_rules_choose_second(struct site_finder *finder, struct site *site,
                              struct frame_rule *rule)
{
    if (finder->process->jvm)
        return jvm_sites_second_rule(finder, site, rule);
    // Where the code is known to have no frame, rbp would skip its caller.
    const struct frame_rule *traced =
        site_traced_rule(finder, site, site->function, site->function_start);
    *rule = traced ? *traced : frame_pointer_rule;
    return true;
}
