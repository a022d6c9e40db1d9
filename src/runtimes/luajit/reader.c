#include "runtimes/luajit/reader.h"

#include "runtimes/common/function_code.h"
#include "runtimes/luajit/frames.h"
#include "runtimes/luajit/functions.h"
#include "runtimes/luajit/traces.h"

enum {
    // In the global state, the running coroutine comes two words after the panic function.
    NEAREST_PANIC = 0x150,
    FARTHEST_PANIC = 0x200,
    PANIC_TO_COROUTINE = 16,

    CLOSURE_KIND = 10,
    CLOSURE_BYTECODE = 32,
    STRING_SERIAL = 12,
};

struct attached_luajit {
    struct lua_functions functions;
    struct lua_traces traces;
};

static int16_t find_running_coroutine(const struct module *module)
{
    CLEANUP(function_uses_deinit) struct function_uses uses;
    function_uses_init(&uses, module, module_find_export(module, "lua_atpanic"));
    vec_each (offset, &uses.data) {
        if (*offset >= NEAREST_PANIC && *offset < FARTHEST_PANIC)
            return (int16_t)(*offset + PANIC_TO_COROUTINE);
    }
    return 0;
}

// The whole interpreter is one function in the unwind data, and lua_resume() ends in it.
static uint64_t find_evaluator(const struct module *module)
{
    CLEANUP(function_uses_deinit) struct function_uses uses;
    function_uses_init(&uses, module, module_find_export(module, "lua_resume"));
    return uses.tail_callee;
}

static void *load(const struct module *module)
{
    int16_t coroutine = find_running_coroutine(module);
    struct vm_stack stack = {
        .evaluator_is_assembly = true,
        .layout.threads.shape = VM_HIDES_THREADS,
        .layout.frames = {VM_HAS_VALUE_STACK, .innermost = {1, {coroutine}}},
        .layout.functions =
            {
                .kind = CLOSURE_KIND,
                .native_mask = UINT8_MAX,
                .body = {1, {CLOSURE_BYTECODE}},
                .identity = {{.offset = PROTOTYPE_CHUNK - PROTOTYPE_SIZE, 3},
                             {{1, {PROTOTYPE_CHUNK - PROTOTYPE_SIZE}}, STRING_SERIAL, 1}},
                .instruction_count = PROTOTYPE_COUNT - PROTOTYPE_SIZE,
                .instruction_size = sizeof(uint32_t),
            },
    };
    if (!luajit_frames)
        return memory_copy(&stack, sizeof stack);
    memcpy(stack.layout.registers, luajit_frames->registers, sizeof stack.layout.registers);
    // The walk needs no root, but 0 would turn it off.
    stack.root = stack.evaluator = coroutine ? find_evaluator(module) : 0;
    return memory_copy(&stack, sizeof stack);
}

static void *attach(const void *layout, struct vm_access access)
{
    struct attached_luajit *luajit = stack_reader_create(sizeof *luajit, layout, access);
    luajit->functions.files = access.files;
    return luajit;
}

static void detach(void *vm)
{
    struct attached_luajit *luajit = vm;
    lua_functions_deinit(&luajit->functions);
    lua_traces_deinit(&luajit->traces);
    stack_reader_destroy(vm);
}

static bool is_entry(void *vm, const struct vm_frame *frame)
{
    (void)vm;
    return frame->values[VM_DETAILS] >> 32 & VM_WAS_CALLED_NATIVELY;
}

static bool meet_thread(void *vm, uint64_t thread)
{
    struct lua_traces *traces = &((struct attached_luajit *)vm)->traces;
    bool is_first = thread && !traces->state;
    traces->state = thread ? thread : traces->state;
    return is_first;
}

static const char *compiled_tier(void *vm)
{
    (void)vm;
    return "trace";
}

static enum code_owner classify(void *vm, struct code_query *query, struct code_site *site)
{
    if (!luajit_frames)
        return CODE_NOT_OURS;
    if (query->is_in_module)
        return luajit_frames->classify_interpreter(query, site);
    uint32_t spill_size;
    if (!lua_traces_find(&((struct attached_luajit *)vm)->traces, vm,
                         query->pc - query->is_return_address, &spill_size))
        return CODE_NOT_OURS;
    site->source = RULE_CHECKED;
    site->rule = luajit_frames->trace_rule(spill_size);
    return CODE_OURS;
}

static bool second_rule(void *vm, struct code_query *query, const struct code_site *site,
                        struct frame_rule *rule)
{
    (void)vm, (void)site;
    *rule = luajit_frames->second_rule(query);
    return true;
}

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    (void)profile;
    stack_reader_report(vm, host, "LuaJIT", "2", "2.1 with 64-bit references (GC64), on x86-64.");
}

const struct runtime_reader luajit_reader = {
    .load = load,
    .attach = attach,
    .detach = detach,
    .classify = classify,
    .second_rule = second_rule,
    .stack = stack_reader_stack,
    .is_entry = is_entry,
    .meet_thread = meet_thread,
    .compiled_tier = compiled_tier,
    .symbolize = lua_functions_symbolize,
    .forget_functions = stack_reader_forget_functions,
    .report_problems = report_problems,
};
