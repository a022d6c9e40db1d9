#include "runtimes/ruby/reader.h"

#include "runtimes/ruby/frames.h"
#include "runtimes/ruby/methods.h"

static void *load(const struct module *module)
{
    struct ruby_layout layout;
    ruby_layout_init(&layout, module);
    return memory_copy(&layout, sizeof layout);
}

static void *attach(const void *layout, struct vm_access access)
{
    const struct ruby_layout *known = layout;
    struct attached_ruby *ruby = stack_reader_create(sizeof *ruby, &known->stack, access);
    ruby->layout = known;
    ruby->bias = access.bias;
    return ruby;
}

// The frame that loads an extension has the flag too, but no position.
static bool is_entry(void *vm, const struct vm_frame *frame)
{
    (void)vm;
    return frame->values[VM_DETAILS] >> 32 & RUBY_FRAME_FINISHES && frame->values[VM_FUNCTION] &&
           frame->values[VM_POSITION];
}

// ZJIT came with 4.0. A stripped build of that does not say which is on.
static const char *compiled_tier(void *vm)
{
    struct attached_ruby *ruby = vm;
    if (ruby->layout->major < 4)
        return "yjit";
    if (!ruby->layout->yjit_flag)
        return "jit";
    uint64_t flag = stack_reader_word(vm, ruby->layout->yjit_flag + ruby->bias);
    return flag & UINT8_MAX ? "yjit" : "zjit";
}

static enum code_owner classify(void *vm, struct code_query *query, struct code_site *site)
{
    if (query->is_in_module || query->rule || !stack_reader_stack(vm))
        return CODE_NOT_OURS;
    site->source = RULE_CHECKED;
    site->rule =
        strcmp(compiled_tier(vm), "zjit") == 0 ? frame_pointer_rule : yjit_frame_rule(query);
    return CODE_OURS;
}

// YJIT keeps a frame pointer if it is asked to announce its code.
static bool second_rule(void *vm, struct code_query *query, const struct code_site *site,
                        struct frame_rule *rule)
{
    (void)vm;
    *rule = rule_is_frame_pointer(&site->rule) ? yjit_frame_rule(query) : frame_pointer_rule;
    return true;
}

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    (void)profile;
    const struct ruby_layout *layout = ((struct attached_ruby *)vm)->layout;
    AUTO_FREE char *build = memory_format("%u.%u", layout->major, layout->minor);
    stack_reader_report(vm, host, "Ruby", build,
                        layout->major >= 4 ? "3.1 to 4.0. With a JIT on, `jitscope record --setup "
                                             "-- COMMAND` names compiled code."
                                           : "3.1 to 4.0.");
}

const struct runtime_reader ruby_reader = {
    .load = load,
    .attach = attach,
    .detach = stack_reader_destroy,
    .classify = classify,
    .second_rule = second_rule,
    .stack = stack_reader_stack,
    .is_entry = is_entry,
    .compiled_tier = compiled_tier,
    .symbolize = ruby_methods_symbolize,
    .forget_functions = stack_reader_forget_functions,
    .report_problems = report_problems,
};
