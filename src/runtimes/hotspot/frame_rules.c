#include "runtimes/hotspot/frame_rules.h"

#include "runtimes/hotspot/compiled_frames.h"
#include "runtimes/hotspot/interpreter_frames.h"
#include "unwind/code_rules.h"

enum { LONGEST_HANDLER_START = 16 };

static bool is_in_interpreter(const struct jvm *jvm, const struct code_query *query)
{
    return span_is(query->announced_name, "Interpreter") ||
           span_is(query->listed_name, "Interpreter") ||
           interpreter_find(&jvm->interpreter, query->pc);
}

static struct interpreter_rule interpreter_rule_at(struct jvm *jvm, const struct code_query *query)
{
    uint32_t version = jvm->has_tables ? hotspot_version(&jvm->vm) : 0;
    if (query->is_return_address)
        return interpreter_whole_frame(version, false);
    if (!interpreter_find(&jvm->interpreter, query->pc) && jvm->has_tables)
        interpreter_init(&jvm->interpreter, &jvm->vm); // it was read while it was being made
    const struct codelet *codelet = interpreter_find(&jvm->interpreter, query->pc);
    AUTO_BUFFER code = {0};
    if (!codelet || !jvm->access.read(&jvm->access, codelet->start, codelet->size, &code))
        return interpreter_whole_frame(version, true);
    return interpreter_leaf_frame(version, buffer_span(&code), query->pc - codelet->start,
                                  codelet_is_method_entry(codelet, &jvm->vm));
}

static bool infer(const struct code_query *query, struct frame_rule *rule)
{
    struct code_site inferred = {0};
    bool is_shown =
        infer_rule(arch_of_host(), &inferred, query->code, query->pc, query->is_return_address);
    *rule = inferred.source == RULE_FRAME_POINTER ? frame_pointer_rule : inferred.rule;
    return is_shown;
}

static struct frame_rule rule_without_size(const struct code_query *query)
{
    return query->is_return_address ? frame_pointer_rule : rule_at_entry();
}

// A stub that calls something has a frame, of the stated size or on the frame pointer. One that is
// sampled itself most often has none.
static struct frame_rule usual_stub_rule(const struct code_query *query)
{
    return query->frame_size >= 2 * WORD_SIZE ? rule_for_fixed_frame(query->frame_size)
                                              : rule_without_size(query);
}

static struct frame_rule compiled_rule(struct code_query *query)
{
    const struct frame_rule *found = query->rule ? query->rule : query->trace(query);
    if (found)
        return *found;
    struct frame_rule rule;
    return infer(query, &rule) ? rule : usual_stub_rule(query);
}

enum code_owner frame_rules_classify(struct jvm *jvm, struct code_query *query,
                                     struct code_site *site)
{
    // Another JIT may share the process.
    bool is_elsewhere = jvm->has_interpreter && jvm->has_code_cache &&
                        !code_cache_holds(&jvm->code_cache, query->pc);
    if (query->is_in_module || is_elsewhere)
        return CODE_NOT_OURS;
    if (!query->rule && is_in_interpreter(jvm, query)) {
        struct interpreter_rule rule = interpreter_rule_at(jvm, query);
        site->source = RULE_CHECKED;
        site->rule = rule.caller;
        site->vm_slots = rule.slots;
        return CODE_OUR_INTERPRETER;
    }
    if (!query->is_in_function)
        return CODE_NOT_OURS;
    site->source = RULE_CHECKED;
    site->rule = compiled_rule(query);
    return CODE_OURS;
}

bool frame_rules_find_second(struct code_query *query, const struct code_site *site,
                             struct frame_rule *rule)
{
    // This serves a compiled method's slow paths too, which save registers below its frame.
    if (infer(query, rule) && memcmp(rule, &site->rule, sizeof *rule) != 0 &&
        !(query->has_unwind_data && rule_is_frame_pointer(rule)))
        return true;
    *rule = usual_stub_rule(query);
    // Some intrinsics, such as that for comparing strings, push a register.
    if (memcmp(rule, &site->rule, sizeof *rule) == 0)
        *rule = query->has_unwind_data && query->frame_size
                    ? rule_for_fixed_frame(query->frame_size + WORD_SIZE)
                    : rule_without_size(query);
    return !query->is_return_address || !query->has_unwind_data;
}

enum call_check frame_rules_check_return(struct code_query *query)
{
    AUTO_BUFFER code = {0};
    query->code->read(query->code, query->pc, LONGEST_HANDLER_START, &code);
    if (compiled_frames_is_return_barrier(buffer_span(&code)))
        return CALL_PARKED;
    return compiled_frames_is_deopt_handler(buffer_span(&code)) ? CALL_PRESENT : CALL_ABSENT;
}
