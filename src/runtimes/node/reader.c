#include "runtimes/node/reader.h"

#include "runtimes/common/runtime.h"
#include "runtimes/node/exits.h"
#include "runtimes/node/frames.h"
#include "runtimes/node/interpreted_code.h"
#include "runtimes/node/machine_code.h"
#include "unwind/code_rules.h"

#define PERFORM_COLLECTION                                                                         \
    "_ZN2v88internal4Heap24PerformGarbageCollectionENS0_16GarbageCollectorENS0_"                   \
    "23GarbageCollectionReasonEPKc"

enum { EAGER_DEOPTIMIZATION = 0, MARK_COMPACTOR = 1 };

struct attached_v8 {
    struct v8_heap heap;
    struct collections collections;
    struct scripts scripts;
    struct interpreted_code interpreted;
    struct machine_code machine_code;
    struct buffer deoptimized_name;
    bool has_met_interpreter;
    uint64_t frame_count, unnamed_count; // in this profile
};

static void *load(const struct module *module)
{
    struct v8_layout layout = {0};
    return v8_layout_init(&layout, module) ? memory_copy(&layout, sizeof layout) : NULL;
}

// V8 may map its builtins again, from the same file. No header lies below that mapping.
static bool is_second_mapping(const struct v8_layout *layout, struct vm_access access)
{
    AUTO_BUFFER start = {0};
    enum read_status status =
        remote_memory_read(access.memory, access.bias + layout->first_address, SELFMAG, &start);
    return (status == READ_DONE || status == READ_UNMAPPED) &&
           !span_is(buffer_span(&start), ELFMAG);
}

static void *attach(const void *layout, struct vm_access access)
{
    if (is_second_mapping(layout, access))
        return NULL;
    struct attached_v8 *v8 = memory_zeroed(1, sizeof *v8);
    heap_init(&v8->heap, layout, access.memory);
    v8->scripts = (struct scripts){.heap = &v8->heap, .files = access.files};
    v8->collections = (struct collections){.heap = &v8->heap,
                                           .started_at = access.started_at,
                                           .thread_ended_at = access.thread_ended_at};
    v8->interpreted = (struct interpreted_code){&v8->scripts, .collections = &v8->collections};
    machine_code_init(&v8->machine_code, &v8->scripts, &v8->collections, access.bias);
    return v8;
}

static void forget_functions(void *vm)
{
    struct attached_v8 *v8 = vm;
    interpreted_code_clear(&v8->interpreted);
    scripts_clear(&v8->scripts);
    v8->frame_count = v8->unnamed_count = 0;
    uint64_t bias = v8->machine_code.builtins.bias;
    machine_code_deinit(&v8->machine_code);
    machine_code_init(&v8->machine_code, &v8->scripts, &v8->collections, bias);
}

static void detach(void *vm)
{
    struct attached_v8 *v8 = vm;
    forget_functions(v8);
    collections_deinit(&v8->collections);
    heap_deinit(&v8->heap);
    buffer_deinit(&v8->deoptimized_name);
    free(v8);
}

static bool can_read(const struct attached_v8 *v8)
{
    return v8->heap.version && !v8->heap.is_denied;
}

static bool find_code(void *vm, uint64_t address, bool is_in_module, struct vm_code *code)
{
    struct attached_v8 *v8 = vm;
    return can_read(v8) && machine_code_find(&v8->machine_code, address, is_in_module, code);
}

static bool describe_code(void *vm, struct jit_description *description)
{
    struct attached_v8 *v8 = vm;
    return machine_code_describe_last(&v8->machine_code, description);
}

static enum code_check check_code(void *vm, uint64_t identity, const struct vm_frame *frame,
                                  uint64_t time)
{
    struct attached_v8 *v8 = vm;
    enum code_check check = machine_code_check(&v8->machine_code, identity, frame, time);
    v8->frame_count += check != CODE_CHANGED;
    v8->unnamed_count += check == CODE_IN_DOUBT;
    return check;
}

static struct vm_slots usual_slots(void *vm)
{
    const struct v8_version *version = ((struct attached_v8 *)vm)->heap.version;
    return version ? frame_slots_of_function(version->function_shared, version->feedback_slot)
                   : (struct vm_slots){0};
}

// Without unwind data, only code that was sampled itself can be without a frame.
static void choose_rule(const struct code_query *query, bool is_builtin, struct code_site *site)
{
    if (query->rule) {
        site->source = RULE_TABLE;
        site->rule = *query->rule;
        return;
    }
    site->source = RULE_FRAME_POINTER;
    if (is_builtin || !query->is_return_address)
        infer_rule(arch_of_host(), site, query->code, query->pc, query->is_return_address);
    if (site->source == RULE_FRAME_POINTER)
        site->rule = frame_pointer_rule;
}

static enum code_owner classify_interpreter(struct attached_v8 *v8, const struct code_query *query,
                                            struct code_site *site)
{
    const struct v8_version *version = v8->heap.version;
    v8->has_met_interpreter = true;
    choose_rule(query, false, site);
    if (rule_has_frame(&site->rule))
        site->vm_slots =
            frame_slots_of_interpreter(version->function_shared, version->feedback_slot);
    return CODE_OURS;
}

// An interpreted function's frame is that of a trampoline, which calls the handler of each
// bytecode.
static enum code_owner classify_builtin(struct attached_v8 *v8, struct span name,
                                        const struct code_query *query, struct code_site *site)
{
    if (span_starts_with(name, "InterpreterEntryTrampoline"))
        return classify_interpreter(v8, query, site);
    choose_rule(query, true, site);
    site->lends_registers = span_ends_with(name, span_of("Handler"));
    return CODE_OURS;
}

// What was not found may be the WebAssembly of a module that no frame has led to yet.
static struct vm_slots slots_for(struct attached_v8 *v8, const struct known_code *code)
{
    const struct heap_code *in_heap = code && code->family == FAMILY_HEAP ? &code->in_heap : NULL;
    if (!code || code->family == FAMILY_WASM ||
        (in_heap && in_heap->kind >= KIND_MAGLEV && !in_heap->owner))
        return frame_slots_of_owner();
    return in_heap && in_heap->kind == KIND_REGEXP ? frame_slots_of_regexp(v8->heap.version->major)
                                                   : usual_slots(v8);
}

static uint64_t count_changes(void *vm, uint64_t time)
{
    struct attached_v8 *v8 = vm;
    return collections_count_changes(&v8->collections, time);
}

static enum code_owner classify(void *vm, struct code_query *query, struct code_site *site)
{
    struct attached_v8 *v8 = vm;
    struct span builtin = query->symbol.size ? query->symbol : query->listed_name;
    if (!can_read(v8) || (query->is_in_module && (!query->is_in_runtime || query->rule)))
        return CODE_NOT_OURS;
    if (span_take_prefix(&builtin, "Builtins_") || span_take_prefix(&builtin, "Builtin:"))
        return classify_builtin(v8, builtin, query, site);
    // Code that something else has generated is known by its announcement.
    const struct known_code *code = query->is_listed ? v8->machine_code.last_found : NULL;
    if (query->is_in_module || (!code && query->is_in_function))
        return CODE_NOT_OURS;
    if (code && code->family == FAMILY_HEAP && code->in_heap.kind == KIND_INTERPRETER)
        return classify_interpreter(v8, query, site);
    choose_rule(query, false, site);
    site->vm_slots = slots_for(v8, code);
    return CODE_OURS;
}

static void symbolize(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    struct attached_v8 *v8 = vm;
    if (!frame->values[FRAME_BYTECODE])
        return;
    v8->frame_count++;
    v8->unnamed_count += !interpreted_code_symbolize(&v8->interpreted, frame, sink);
}

static void read_deoptimization(void *vm, const struct probe_hit *hit,
                                struct vm_deoptimization *deoptimization)
{
    struct attached_v8 *v8 = vm;
    // The arguments are the closure, the kind, and the return address of the exit's call.
    deoptimization->frame.values[FRAME_OWNER] = hit->arguments[0];
    deoptimization->address = hit->arguments[2] - 1;
    if (can_read(v8))
        exits_describe(&v8->scripts, deoptimization, &v8->deoptimized_name);
    if ((uint8_t)hit->arguments[1] != EAGER_DEOPTIMIZATION)
        deoptimization->note = "invalidated during a call";
}

static const char *name_pause(void *vm, const struct probe_hit *hit)
{
    (void)vm;
    if (hit->probe != PROBE_PAUSE_KIND)
        return NULL;
    return (uint8_t)hit->arguments[1] == MARK_COMPACTOR ? "full" : "young";
}

// The pause is the one that --trace-gc times.
static const struct probe_reader probes = {
    .functions =
        {
            [PROBE_DEOPTIMIZATION] =
                STRINGS("_ZN2v88internal11Deoptimizer3NewEmNS0_14DeoptimizeKindEmiPNS0_7IsolateE"),
            [PROBE_PAUSE_START] =
                STRINGS("_ZN2v88internal8GCTracer20StartObservablePauseEv",
                        "_ZN2v88internal8GCTracer20StartObservablePauseENS_4base9TimeTicksE"),
            [PROBE_PAUSE_KIND] =
                STRINGS(PERFORM_COLLECTION, PERFORM_COLLECTION "NS_15GCCallbackFlagsE"),
            [PROBE_PAUSE_END] = STRINGS("_ZN2v88internal8GCTracer19StopObservablePauseEv",
                                        "_ZN2v88internal8GCTracer19StopObservablePauseENS0_"
                                        "16GarbageCollectorENS_4base9TimeTicksE"),
        },
    .reasons = STRINGS("_ZZN2v88internal24DeoptimizeReasonToStringENS0_16DeoptimizeReasonEE24k"
                       "DeoptimizeReasonStrings"),
    .read_deoptimization = read_deoptimization,
    .name_pause = name_pause,
};

static bool reads_frames(const struct profile *profile)
{
    return !span_is(profile_text(profile, profile_fact(profile, FACT_UNWIND)->text), "fp");
}

// Frames that a stack shares with the one before are counted only if they have no name.
static bool lost_many_frames(const struct attached_v8 *v8)
{
    return v8->unnamed_count > 1000 && v8->unnamed_count > v8->frame_count / 4;
}

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    const struct attached_v8 *v8 = vm;
    const struct v8_layout *layout = v8->heap.layout;
    scripts_report_problems(&v8->scripts, profile);
    if (host->lacks_names && !v8->heap.version)
        profile_warn(profile, "node version",
                     "The JavaScript of process %d has no names, because jitscope cannot read this "
                     "build of V8 %u.%u. It knows those in Node " KNOWN_NODE_VERSIONS ". Use "
                     "`jitscope record --setup -- COMMAND`, or restart Node with `" NODE_SWITCHES
                     "`.",
                     host->target->pid, layout->major, layout->minor);
    else if (host->lacks_names && v8->heap.is_denied)
        profile_warn(profile, "node memory",
                     "The JavaScript of process %d has no names, because reading its memory was "
                     "not permitted. Record as root, or use `jitscope record --setup -- COMMAND`.",
                     host->target->pid);
    else if (v8->has_met_interpreter && !reads_frames(profile) && !host->has_jitdump(host))
        profile_warn(
            profile, "node frames",
            "JavaScript that was not yet optimised has no names, because --unwind fp "
            "reads nothing from its frames. Record with `--unwind auto`, or add `--setup`.");
    else if (lost_many_frames(v8) && !host->has_jitdump(host))
        profile_warn(
            profile, "Node",
            "Many JavaScript frames of process %d have no names, because V8 moved or freed "
            "their functions before they could be read. To have Node announce its code, "
            "record with `--setup`.",
            host->target->pid);
}

const struct runtime_reader v8_reader = {
    .load = load,
    .attach = attach,
    .detach = detach,
    .find_code = find_code,
    .describe_code = describe_code,
    .check_code = check_code,
    .count_changes = count_changes,
    .classify = classify,
    .usual_slots = usual_slots,
    .symbolize = symbolize,
    .forget_functions = forget_functions,
    .probes = &probes,
    .report_problems = report_problems,
};
