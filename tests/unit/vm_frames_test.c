// Two made-up runtimes in this process, whose interpreters call each other.
#include "base/clock.h"
#include "bpf/walk.h"
#include "pipeline/pipeline.h"
#include "unit.h"

#include <inttypes.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

enum { COPY_SIZE = 60000, INTERPRETER_SIZE = 32, DEPTH = 4 };

struct call {
    uint64_t values[MOST_VM_VALUES];
    void (*next)(const struct call *call);
};

// Three copies of a function that keeps a call's values in its frame, and makes the next call.
// They have unwind data, as an interpreter that is written in C does.
__asm__(".pushsection .text\n"
        ".balign 32\n"
        "made_up_interpreters:\n"
        ".rept 3\n"
        "  .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "  mov %rsp, "
        "%rbp; .cfi_def_cfa_register %rbp\n"
        "  push (%rdi); push 8(%rdi); push 16(%rdi); push 24(%rdi)\n"
        "  add $40, %rdi; call *-8(%rdi)\n"
        "  leave; ret; .cfi_endproc\n"
        "  .balign 32\n"
        ".endr\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) const char made_up_interpreters[];

// Whose each copy is. The first says one value, the second two and the third three.
static const char owners[] = "aba";

static void *attach(const void *layout, struct vm_access access)
{
    (void)access;
    return memory_copy(layout, 1);
}

static enum code_owner classify(void *vm, struct code_query *query, struct code_site *site)
{
    uint64_t copy = (query->pc - (uintptr_t)made_up_interpreters) / INTERPRETER_SIZE;
    if (copy >= strlen(owners) || owners[copy] != *(char *)vm)
        return CODE_NOT_OURS;
    site->source = RULE_FRAME_POINTER;
    site->rule = frame_pointer_rule;
    for (int i = 0; i <= (int)copy; i++)
        site->vm_slots.places[i] =
            (struct saved_register){SAVED_AT_REGISTER, REGISTER_FP, (int16_t)(-8 - 8 * i)};
    return CODE_OUR_INTERPRETER;
}

// Each value becomes a frame, which is named after its reader and itself.
static void symbolize(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    for (size_t i = 0; i < MOST_VM_VALUES && frame->values[i]; i++) {
        AUTO_FREE char *name = memory_format("%s%" PRIx64, (char *)vm, frame->values[i]);
        struct vm_function function = {.name = span_of(name), .size = 1};
        sink->add_frame(sink, sink->add_function(sink, &function), 0);
    }
}

static const struct runtime_reader reader = {
    .attach = attach, .detach = free, .classify = classify, .symbolize = symbolize};
static const struct runtime runtime_a = {.name = "A", .reader = &reader},
                            runtime_b = {.name = "B", .reader = &reader};

static struct {
    struct registers registers;
    size_t size;
    char bytes[COPY_SIZE];
} saved;

static void save_stack(const struct call *call)
{
    (void)call;
    ucontext_t context;
    getcontext(&context);
    const greg_t *values = context.uc_mcontext.gregs;
    registers_set(&saved.registers, REGISTER_PC, (uint64_t)values[REG_RIP]);
    registers_set(&saved.registers, REGISTER_SP, (uint64_t)values[REG_RSP]);
    registers_set(&saved.registers, REGISTER_FP, (uint64_t)values[REG_RBP]);
    registers_set(&saved.registers, REGISTER_BASE, (uint64_t)values[REG_RBX]);
    struct iovec local = {saved.bytes, COPY_SIZE}, remote = {(void *)values[REG_RSP], COPY_SIZE};
    saved.size = (size_t)process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
}

static bool bpf_walk_read(void *to, uint32_t size, uint64_t address)
{
    uint64_t sp = saved.registers.values[REGISTER_SP];
    for (uint64_t i = 0, offset = address - sp; i < size; i++, offset++)
        ((char *)to)[i] = (char)(offset < saved.size ? saved.bytes[offset] : 0);
    return address + size > sp && address < sp + saved.size;
}

static uint32_t bpf_walk_look_up(const struct bpf_tables *shared, struct bpf_walk *walk,
                                 uint64_t address)
{
    return bpf_find_rule(shared, &walk->process, address);
}

// From the outside in, through the copies 2, 1, 0 and 1.
static void run_interpreters(const uint64_t values[DEPTH][MOST_VM_VALUES])
{
    static const size_t copies[DEPTH] = {2, 1, 0, 1};
    struct call calls[DEPTH + 1] = {[DEPTH].next = save_stack};
    for (size_t i = 0; i < DEPTH; i++) {
        calls[i].next = (void (*)(const struct call *))((uintptr_t)made_up_interpreters +
                                                        copies[i] * INTERPRETER_SIZE);
        memcpy(calls[i + 1].values, values[i], sizeof values[i]);
    }
    calls[0].next(&calls[1]);
}

struct rig {
    struct profile profile;
    struct pipeline pipeline;
    struct bpf_tables *tables;
    struct bpf_walk *walk;
    uint64_t time; // which stands still, so that no frame grows too old to be shared
};

static void rig_init(struct rig *rig)
{
    profile_init(&rig->profile);
    pipeline_init(&rig->pipeline, &rig->profile, &(struct pipeline_options){0});
    rig->tables = memory_zeroed(1, sizeof *rig->tables);
    rig->walk = memory_zeroed(1, sizeof *rig->walk);
    rig->tables->copy_size = COPY_SIZE;
    pipeline_use_bpf_tables(&rig->pipeline, rig->tables);
    struct process *process = tasks_adopt(&rig->pipeline.tasks, (uint32_t)getpid());
    struct binary *binary =
        mappings_find(&process->mappings, (uintptr_t)made_up_interpreters)->binary;
    process_attach_vm(process, (struct vm){.runtime = &runtime_a, .binary = binary, .layout = "a"});
    process_attach_vm(process, (struct vm){.runtime = &runtime_b, .binary = binary, .layout = "b"});
    rig->time = clock_now();
}

static void rig_deinit(struct rig *rig)
{
    pipeline_deinit(&rig->pipeline);
    profile_deinit(&rig->profile);
    free(rig->tables);
    free(rig->walk);
}

static void send(struct rig *rig, enum event_type type, struct event_sample sample)
{
    uint32_t pid = (uint32_t)getpid();
    sample.ip = saved.registers.values[REGISTER_PC];
    pipeline_handle(&rig->pipeline, &(struct event){type, pid, pid, rig->time, .sample = sample});
}

static void send_copy(struct rig *rig)
{
    send(rig, EVENT_SAMPLE,
         (struct event_sample){.registers = saved.registers,
                               .stack = {saved.bytes, saved.size},
                               .stack_limit = COPY_SIZE});
}

// Returns whether it was a sample, and not a request for a copy.
static bool send_walk(struct rig *rig)
{
    struct bpf_walk *walk = rig->walk;
    memcpy(walk->registers, saved.registers.values, sizeof saved.registers.values);
    walk->sample.process_key = 77;
    for (bool goes_on = bpf_walk_begin(rig->tables, walk); goes_on;) {
        bpf_walk_step_quickly(walk);
        goes_on = bpf_walk_step(rig->tables, walk);
    }
    bool is_hint = bpf_walk_end(rig->tables, walk);
    send(rig, is_hint ? EVENT_WALK_HINT : EVENT_SAMPLE,
         (struct event_sample){.bpf_frames = {(const char *)walk->sample.words,
                                              walk->sample.word_count * sizeof(uint64_t)},
                               .bpf_event = 1,
                               .process_key = walk->sample.process_key,
                               .bpf_outcome = walk->sample.outcome});
    return !is_hint;
}

static void append_interpreted(const struct profile *profile, uint32_t stack, struct buffer *names)
{
    if (!stack)
        return;
    append_interpreted(profile, profile->stacks.items[stack].caller, names);
    const struct profile_code *code =
        &profile->codes.items[profile->frames.items[profile->stacks.items[stack].frame].code];
    if (code->kind == CODE_INTERPRETED)
        buffer_format(names, "%s%s", names->count ? " " : "",
                      profile_text(profile, profile->functions.items[code->function].name).data);
}

// Returns its stack.
static uint32_t check_last_sample(const struct rig *rig, const char *expected)
{
    const struct profile_sample *sample = vec_last(&rig->profile.samples);
    AUTO_BUFFER names = {0};
    append_interpreted(&rig->profile, sample->stack, &names);
    assert_span_equal(buffer_span(&names), expected);
    assert_int_equal(sample->end, WALK_COMPLETE);
    return sample->stack;
}

// Each differs from the one before in a single frame. No reader asks for the 9s.
static const struct {
    uint64_t values[DEPTH][MOST_VM_VALUES];
    const char *frames;
} cases[] = {
    {{{1, 2, 3}, {4, 5, 9}, {6, 9, 9}, {7, 8, 9}}, "a1 a2 a3 b4 b5 a6 b7 b8"},
    {{{1, 2, 3}, {4, 5, 9}, {6, 9, 9}, {7, 1, 9}}, "a1 a2 a3 b4 b5 a6 b7 b1"},
    {{{1, 2, 3}, {4, 5, 9}, {2, 9, 9}, {7, 1, 9}}, "a1 a2 a3 b4 b5 a2 b7 b1"},
    {{{1, 2, 4}, {4, 5, 9}, {2, 9, 9}, {7, 1, 9}}, "a1 a2 a4 b4 b5 a2 b7 b1"},
    {{{5, 2, 4}, {4, 5, 9}, {2, 9, 9}, {7, 1, 9}}, "a5 a2 a4 b4 b5 a2 b7 b1"},
    {{{5, 0, 0}, {4, 5, 9}, {2, 9, 9}, {7, 1, 9}}, "a5 b4 b5 a2 b7 b1"},
    {{{5, 0, 0}, {4, 5, 9}, {0, 9, 9}, {7, 1, 9}}, "a5 b4 b5 b7 b1"},
    // A later value may have any bits, even those that begin a VM frame.
    {{{5, 0, 0}, {4, 0x8101000000000001, 9}, {0, 9, 9}, {7, 1, 9}},
     "a5 b4 b8101000000000001 b7 b1"},
};

TEST(each_vm_frame_reaches_its_own_reader_under_both_walkers)
{
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig);
    uint32_t copied[ARRAY_LENGTH(cases)] = {0};
    // One call serves both rounds, so that their native frames are the same.
    for (volatile size_t turn = 0; turn < 2 * ARRAY_LENGTH(cases); turn++) {
        run_interpreters(cases[turn % ARRAY_LENGTH(cases)].values);
        size_t i = turn % ARRAY_LENGTH(cases);
        bool is_walked = send_walk(&rig);
        if (turn == i) {
            send_copy(&rig);
            copied[i] = check_last_sample(&rig, cases[i].frames);
            continue;
        }
        assert_true(is_walked);
        assert_int_equal(check_last_sample(&rig, cases[i].frames), copied[i]);
        assert_int_equal(rig.pipeline.stacks.walk.shared_count > 0, i > 0);
    }
}
