#include "stackwalk/vm_rules.h"

#include "jitcode/vm_source.h"

struct site_query {
    struct code_query base;
    struct site_finder *finder;
    const struct site *site;
};

static const struct frame_rule *trace(struct code_query *base)
{
    struct site_query *query = CONTAINER_OF(base, struct site_query, base);
    const struct site *site = query->site;
    struct jit_function *listed = site->vm_table_function;
    if (!site->function && listed)
        return site_finder_trace(query->finder, site, listed, listed->address);
    return site_finder_trace(query->finder, site, site->function, site->function_start);
}

static struct span name_of(const struct profile *profile, const struct jit_function *function)
{
    return profile_text(profile, function ? profile->codes.items[function->code].symbol : 0);
}

static struct site_query query_about(struct site_finder *finder, const struct site *site)
{
    const struct jit_function *function = site->function ? site->function : site->vm_table_function;
    struct code_query base = {
        .pc = site->pc,
        .is_return_address = site->is_return_address,
        .is_in_module = site->binary,
        .is_in_function = function,
        .has_unwind_data = function && function->unwind.rows.count,
        .announced_name = name_of(finder->profile, site->function),
        .listed_name = name_of(finder->profile, site->vm_table_function),
        .frame_size = site->frame_size,
        .code = &finder->reader,
        .trace = trace,
    };
    return (struct site_query){base, finder, site};
}

static enum code_owner ask(struct site_finder *finder, struct site *site, const struct vm *vm,
                           const struct frame_rule *rule)
{
    bool is_in_runtime = site->binary && site->binary == vm->binary;
    const struct symbol *symbol =
        is_in_runtime ? binary_find_symbol(site->binary, site->file_pc - site->is_return_address)
                      : NULL;
    struct vm_code code;
    bool is_listed = !rule && (!site->binary || (is_in_runtime && !symbol)) &&
                     vm_source_find(vm->functions, site_address(site), site->binary,
                                    finder->profile, &code, &site->vm_table_function);
    site->frame_size = is_listed ? code.frame_size : 0;
    site->vm_code_identity = is_listed ? code.identity : 0;
    if (site->vm_table_function)
        rule = unwind_table_find(&site->vm_table_function->unwind, site_address(site));
    struct site_query query = query_about(finder, site);
    query.base.is_listed = is_listed;
    query.base.is_in_function |= is_listed;
    query.base.is_in_runtime = is_in_runtime;
    query.base.symbol = span_of(symbol ? symbol->name : "");
    query.base.rule = rule;
    const struct runtime_reader *reader = vm->runtime->reader;
    return reader->classify ? reader->classify(vm->state, &query.base, &site->base) : CODE_NOT_OURS;
}

bool vm_rules_choose(struct site_finder *finder, struct site *site,
                     const struct frame_rule *table_rule)
{
    const struct process *process = finder->process;
    for (uint8_t tag = 1; tag <= process->vms.count; tag++) {
        site->base.vm_tag = tag;
        const struct vm *vm = process_vm(process, tag);
        enum code_owner owner = ask(finder, site, vm, table_rule);
        if (owner == CODE_NOT_OURS) {
            site->vm_table_function = NULL;
            continue;
        }
        site->base.has_frame = rule_has_frame(&site->base.rule) ||
                               (site->base.source == RULE_INFERRED && site->base.has_frame);
        site->is_checked_by_vm = vm->runtime->reader->check_code && !site->binary;
        if (owner == CODE_OUR_INTERPRETER) {
            site->is_in_interpreter = site->has_call_check = true;
            site->call_check = CALL_PRESENT;
            site->examine_again_at = UINT64_MAX;
        }
        return true;
    }
    site->base.vm_tag = 0;
    return false;
}

bool vm_rules_choose_second(struct site_finder *finder, struct site *site, struct frame_rule *rule)
{
    const struct vm *vm = process_vm(finder->process, site->base.vm_tag);
    struct site_query query = query_about(finder, site);
    return !site->is_in_interpreter && vm->runtime->reader->second_rule &&
           vm->runtime->reader->second_rule(vm->state, &query.base, &site->base, rule);
}

enum call_check vm_rules_check_return(struct site_finder *finder, struct site *site)
{
    const struct vm *vm = process_vm(finder->process, site->base.vm_tag);
    if (!vm || !vm->runtime->reader->check_return)
        return CALL_ABSENT;
    struct site_query query = query_about(finder, site);
    return vm->runtime->reader->check_return(vm->state, &query.base);
}

enum code_check vm_rules_check_code(struct site_finder *finder, const struct site *site,
                                    const struct vm_frame *frame)
{
    if (!site->is_checked_by_vm)
        return CODE_IN_DOUBT;
    const struct vm *vm = process_vm(finder->process, site->base.vm_tag);
    // Until its frame is built, the slots are those of its caller.
    bool is_own = frame && frame->tag == site->base.vm_tag && site->base.has_frame;
    enum code_check check = vm->runtime->reader->check_code(
        vm->state, site->vm_code_identity, is_own ? frame : &(struct vm_frame){0}, finder->time);
    // Another site may have had the code described since.
    return check == CODE_CONFIRMED && !site->vm_table_function ? CODE_CHANGED : check;
}
