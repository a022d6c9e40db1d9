#include "stackwalk/site_rules.h"

#include "stackwalk/vm_rules.h"
#include "unwind/code_rules.h"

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

static const struct frame_rule *traced_rule(struct site_finder *finder, const struct site *site)
{
    return site_finder_trace(finder, site, site->function, site->function_start);
}

// An interpreter that jumps to generated code leaves it the frame of its own body.
static const struct frame_rule *find_host_rule(const struct process *process)
{
    vec_each (mapping, &process->mappings.sorted) {
        uint64_t start = mapping->binary ? mapping->binary->host_function : 0;
        if (start)
            return unwind_table_find_body(binary_unwind_table(mapping->binary, start), start);
    }
    return NULL;
}

// For code in a module, when reading on has shown nothing.
static void read_native_function(struct site *site)
{
    struct binary *binary = site->binary;
    if (site->is_return_address && passes_result_to_exit(binary->module, site->file_pc)) {
        site->base.is_root = true;
        return;
    }
    const struct frame_rule *traced = module_tracer_find(&binary->tracer, binary->module,
                                                         site->file_pc - site->is_return_address);
    if (traced)
        use_rule(site, RULE_CHECKED, traced);
}

static void read_code_for_rule(struct site_finder *finder, struct site *site)
{
    // One pass then serves the whole function, which is far less work than reading on from each
    // site.
    const struct frame_rule *whole =
        process_always(finder->process, KEEPS_FRAME_POINTERS) ? traced_rule(finder, site) : NULL;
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
        is_shown && site->base.source == RULE_FRAME_POINTER ? NULL : traced_rule(finder, site);
    // Runtimes resume frames at addresses that no call precedes. A whole frame needs no check.
    if (traced && rule_is_frame_pointer(traced))
        use_rule(site, RULE_FRAME_POINTER, &frame_pointer_rule);
    else if (traced || (!is_shown && !site->binary && (traced = find_host_rule(finder->process))))
        use_rule(site, RULE_CHECKED, traced);
    else if (!is_shown && site->binary && site->binary->module && !site->binary->is_overwritten)
        read_native_function(site);
}

static void note_runtimes_stacks(struct site_finder *finder, struct site *site)
{
    const struct process *process = finder->process;
    const struct profile *profile = finder->profile;
    site->base.is_root = false;
    each_runtime (runtime, site->function ? process->runtimes : 0)
        site->base.is_root |=
            runtime->is_root && runtime->is_root(profile_text(
                                    profile, profile->codes.items[site->function->code].symbol));
    // Without its switch, such a runtime keeps no frame pointers.
    site->base.may_leave_stack =
        runtimes_with(process->runtimes, HAS_OWN_STACKS) && process->feed.has_files;
}

static bool is_readable(struct site_finder *finder, const struct site *site)
{
    AUTO_BUFFER byte = {0};
    return finder->reader.read(&finder->reader, site_address(site), 1, &byte);
}

static void use_table_rule(struct site *site, const struct frame_rule *rule)
{
    use_rule(site, RULE_TABLE, rule);
    if (!site->binary || !site->binary->module)
        return;
    site->base.may_leave_stack = rule->cfa_how == CFA_ON_OTHER_STACK;
    // Go's rules count from the stack pointer, although it keeps frame pointers.
    struct go_function function;
    site->base.has_frame |= rule->saved[SAVED_FP].how == SAVED_AT_CFA &&
                            go_table_find(&site->binary->module->go.table,
                                          site->file_pc - site->is_return_address, &function);
}

// Such an address is a function's first, or lies in assembly without unwind data. Others are not
// looked at, since Go interrupts its code by pretending that it made a call.
static bool is_planted(struct site_finder *finder, struct site *site, const struct frame_rule *rule)
{
    uint64_t start, size;
    if (!site->is_return_address || !site->binary || !site->binary->module ||
        !elf_file_is_native(site->binary->module->file) || (rule && rule->is_signal))
        return false;
    const struct unwind_table *table = binary_unwind_table(site->binary, site->file_pc);
    const struct frame_rule *next = unwind_table_find(table, site->file_pc);
    if ((next && next->is_signal) ||
        (rule && unwind_table_find_function(table, site->file_pc, &start, &size) &&
         start != site->file_pc))
        return false;
    return finder->resolver.check_call(&finder->resolver, &site->base) == CALL_ABSENT;
}

static const struct frame_rule *find_signal_rule(struct site_finder *finder,
                                                 const struct site *site)
{
    const struct arch *arch = arch_of_host();
    AUTO_BUFFER code = {0};
    return arch->signal_rule && site->binary &&
                   finder->reader.read(&finder->reader, site->pc, LONGEST_INSTRUCTION, &code)
               ? arch->signal_rule(buffer_span(&code))
               : NULL;
}

// Its samples have only call chains. What matters for those is whether the sampled function has
// made its frame.
static void choose_for_other_processor(struct site_finder *finder, struct site *site)
{
    const struct arch *arch = target_arch(&finder->process->target);
    use_rule(site, RULE_FRAME_POINTER, &frame_pointer_rule);
    if (arch && !site->is_return_address)
        infer_rule(arch, &site->base, &finder->reader, site->pc, false);
}

void site_rules_choose(struct site_finder *finder, struct site *site, bool was_seen_unannounced)
{
    bool was_claimed = site->base.vm_tag;
    site->vm_table_function = NULL;
    site->bpf_rule = site->base.vm_tag = 0;
    site->base.vm_slots = (struct vm_slots){0};
    site->is_in_interpreter = site->knows_second_rule = site->base.lends_registers = false;
    site->is_checked_by_vm = site->is_in_doubt = site->base.runs_no_frames = false;
    site->base.is_planted = false;
    if (target_arch(&finder->process->target) != arch_of_host()) {
        choose_for_other_processor(finder, site);
        return;
    }
    const struct frame_rule *rule = find_table_rule(site);
    rule = rule ? rule : find_signal_rule(finder, site);
    site->has_table_rule = rule;
    if (site->base.is_code && vm_rules_choose(finder, site, rule))
        return;
    const struct module *module = site->binary ? site->binary->module : NULL;
    if (!site->binary)
        note_runtimes_stacks(finder, site);
    site->base.is_planted = is_planted(finder, site, rule);
    // A name that comes at exit finds the code gone. What it showed before then still holds.
    if (rule)
        use_table_rule(site, rule);
    else if ((module && !elf_file_is_native(module->file)) ||
             (site->base.may_leave_stack && site->is_return_address))
        use_rule(site, RULE_FRAME_POINTER, &frame_pointer_rule);
    else if (!was_seen_unannounced || was_claimed || is_readable(finder, site))
        read_code_for_rule(finder, site);
}

bool site_rules_choose_second(struct site_finder *finder, struct site *site,
                              struct frame_rule *rule)
{
    if (site->base.vm_tag)
        return vm_rules_choose_second(finder, site, rule);
    // Where the code is known to have no frame, the frame pointer would skip its caller.
    const struct frame_rule *traced = traced_rule(finder, site);
    *rule = traced ? *traced : frame_pointer_rule;
    return true;
}
