// HotSpot uses rbp for anything, so following it skips frames without a sign. Every rule here is
// checked instead, and a stack is broken where none holds.
#include "arch/table.h"
#include "runtimes/hotspot/jvm.h"
#include "runtimes/hotspot/x86_64/compiled_frames.h"
#include "stackwalk/site_rules.h"

enum { LONGEST_HANDLER_START = 16 };

_Static_assert((int)FRAME_WORD_COUNT == (int)SITE_WORD_COUNT, "a site holds a frame's words");

static bool use_rule(struct site *site, const struct frame_rule *rule)
{
    site_use_checked_rule(site, rule);
    return true;
}

static bool use_interpreter_rule(struct site *site, struct interpreter_rule rule)
{
    site->base.has_words = site->has_call_check = true;
    site->call_check = CALL_PRESENT; // it pushes return addresses itself
    site->examine_again_at = UINT64_MAX;
    memcpy(site->base.words, rule.words, sizeof rule.words);
    return use_rule(site, &rule.caller);
}

static struct interpreter_rule interpreter_rule_at(struct site_finder *finder,
                                                   const struct site *site,
                                                   const struct codelet *codelet)
{
    AUTO_BUFFER code = {0};
    if (site->is_return_address || !codelet ||
        !target_read_memory(&finder->process->target, codelet->start, codelet->size, &code))
        return interpreter_whole_frame(!site->is_return_address);
    return interpreter_leaf_frame(buffer_span(&code), site->pc - codelet->start,
                                  codelet->is_method_entry);
}

static bool is_named(const struct profile *profile, const struct jit_function *function,
                     const char *name)
{
    return function &&
           span_is(profile_text(profile, profile->codes.items[function->code].symbol), name);
}

static bool infer(struct site_finder *finder, const struct site *site, struct frame_rule *rule)
{
    struct code_site inferred = {0};
    bool is_shown =
        infer_rule(arch_of_host(), &inferred, &finder->reader, site->pc, site->is_return_address);
    *rule = inferred.source == RULE_FRAME_POINTER ? frame_pointer_rule : inferred.rule;
    return is_shown;
}

// A stub that calls something has a frame, of the stated size or on rbp. One that is sampled itself
// most often has none.
static struct frame_rule usual_stub_rule(const struct site *site)
{
    if (site->frame_size >= 2 * WORD_SIZE)
        return rule_for_fixed_frame(site->frame_size);
    return site->is_return_address ? frame_pointer_rule : rule_for_fixed_frame(WORD_SIZE);
}

bool jvm_sites_examine(struct site_finder *finder, struct site *site,
                       const struct frame_rule *announced)
{
    struct jvm *jvm = finder->process->jvm;
    site->frame_size = 0;
    if (announced)
        return use_rule(site, announced);
    jvm_seek_tables(jvm);
    struct code_blob blob;
    bool has_blob = jvm_blobs_find(jvm, site_address(site), &blob);
    if (has_blob)
        site->vm_table_function = jvm_blobs_function(jvm, finder->profile, &blob);

    if (is_named(finder->profile, site->function, "Interpreter") ||
        is_named(finder->profile, site->vm_table_function, "Interpreter") ||
        interpreter_find(&jvm->interpreter, site->pc)) {
        if (!interpreter_find(&jvm->interpreter, site->pc) && jvm->has_tables &&
            !site->is_return_address)
            interpreter_init(&jvm->interpreter, &jvm->vm); // it was read while it was being made
        return use_interpreter_rule(
            site, interpreter_rule_at(finder, site, interpreter_find(&jvm->interpreter, site->pc)));
    }
    const struct frame_rule *found =
        site->vm_table_function
            ? unwind_table_find(&site->vm_table_function->unwind, site_address(site))
            : NULL;
    if (found)
        return use_rule(site, found);
    if (!has_blob && !site->function)
        return false;

    site->frame_size = has_blob ? blob.frame_size : 0;
    found = site->function ? site_traced_rule(finder, site, site->function, site->function_start)
                           : site_traced_rule(finder, site, site->vm_table_function, blob.start);
    if (found)
        return use_rule(site, found);
    struct frame_rule rule;
    if (!infer(finder, site, &rule))
        rule = usual_stub_rule(site);
    return use_rule(site, &rule);
}

bool jvm_sites_second_rule(struct site_finder *finder, struct site *site, struct frame_rule *rule)
{
    if (site->base.has_words)
        return false;
    const struct jit_function *function = site->function ? site->function : site->vm_table_function;
    // This serves a compiled method's slow paths too, which save registers below its frame.
    if (infer(finder, site, rule) && memcmp(rule, &site->base.rule, sizeof *rule) != 0)
        return true;
    *rule = usual_stub_rule(site);
    if (memcmp(rule, &site->base.rule, sizeof *rule) == 0)
        *rule = site->is_return_address ? frame_pointer_rule : rule_for_fixed_frame(WORD_SIZE);
    return !site->is_return_address || !function || !function->unwind.rows.count;
}

enum call_check jvm_sites_check_return(struct site_finder *finder, const struct site *site)
{
    AUTO_BUFFER code = {0};
    finder->reader.read(&finder->reader, site->pc, LONGEST_HANDLER_START, &code);
    if (compiled_frames_is_return_barrier(buffer_span(&code)))
        return CALL_PARKED;
    return compiled_frames_is_deopt_handler(buffer_span(&code)) ? CALL_PRESENT : CALL_ABSENT;
}
