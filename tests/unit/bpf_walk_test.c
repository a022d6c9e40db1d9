// The BPF walker as ordinary C: on saved stacks against the user-space walker, and against libdw.
#include "base/clock.h"
#include "bpf/walk.h"
#include "pipeline/pipeline.h"
#include "unit.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SAVED_STACKS = 150, SAVED_SIZE = 60000 };

static struct saved_stack {
    struct registers registers;
    size_t size;
    char bytes[SAVED_SIZE];
} saved[SAVED_STACKS];
static volatile sig_atomic_t saved_count;
static const struct saved_stack *readable;

static bool bpf_walk_read(void *to, uint32_t size, uint64_t address)
{
    uint64_t sp = readable->registers.values[REGISTER_SP];
    for (uint64_t i = 0; i < size; i++) {
        uint64_t offset = address + i - sp;
        ((char *)to)[i] = (char)(offset < readable->size ? readable->bytes[offset] : 0xee);
    }
    return address + size > sp && address < sp + readable->size;
}

static uint32_t bpf_walk_look_up(const struct bpf_tables *shared, struct bpf_walk *walk,
                                 uint64_t address)
{
    return bpf_find_rule(shared, &walk->process, address);
}

static void save_stack(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    static const int order[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                              REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    if (saved_count == SAVED_STACKS)
        return;
    struct saved_stack *stack = &saved[saved_count++];
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        registers_set(&stack->registers, i,
                      (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[order[i]]);
    struct iovec local = {stack->bytes, SAVED_SIZE},
                 remote = {(void *)stack->registers.values[REGISTER_SP], SAVED_SIZE};
    stack->size = (size_t)syscall(SYS_process_vm_readv, getpid(), &local, 1, &remote, 1, 0);
}

static int by_text(const void *left, const void *right)
{
    char a[32], b[32];
    snprintf(a, sizeof a, "%g", *(const double *)left);
    snprintf(b, sizeof b, "%g", *(const double *)right);
    return strcmp(a, b);
}

static void sort_numbers(int seed)
{
    double numbers[50];
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        numbers[i] = (double)(i * 7919 % 101) / (seed + 0.5);
    qsort(numbers, ARRAY_LENGTH(numbers), sizeof *numbers, by_text);
}

// Stacks of many depths, through the C library, with and without a signal frame.
static __attribute__((noinline)) void work(int depth)
{
    if (depth)
        work(depth - 1);
    else if (saved_count % 2)
        raise(SIGUSR1);
    else
        sort_numbers(0);
    __asm__ volatile("");
}

static void save_stacks(void)
{
    saved_count = 0;
    struct sigaction saving = {.sa_sigaction = save_stack, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction sorting = {.sa_handler = sort_numbers};
    sigaction(SIGPROF, &saving, NULL);
    sigaction(SIGUSR1, &sorting, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int turn = 0; saved_count < SAVED_STACKS; turn++)
        work(turn % 90);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
}

struct rig {
    struct profile profile;
    struct pipeline pipeline;
    struct bpf_tables *tables;
    struct bpf_walk *walk;
};

static void rig_init(struct rig *rig)
{
    profile_init(&rig->profile);
    pipeline_init(&rig->pipeline, &rig->profile, &(struct pipeline_options){0});
    rig->tables = memory_zeroed(1, sizeof *rig->tables);
    rig->walk = memory_zeroed(1, sizeof *rig->walk);
    rig->tables->copy_size = SAVED_SIZE;
    pipeline_use_bpf_tables(&rig->pipeline, rig->tables);
}

static void rig_deinit(struct rig *rig)
{
    pipeline_deinit(&rig->pipeline);
    profile_deinit(&rig->profile);
    free(rig->tables);
    free(rig->walk);
}

static struct profile_sample send(struct rig *rig, enum event_type type, struct event_sample sample)
{
    uint32_t pid = (uint32_t)getpid();
    pipeline_handle(&rig->pipeline, &(struct event){type, pid, pid, clock_now(), .sample = sample});
    return *vec_last(&rig->profile.samples);
}

static struct profile_sample send_copy(struct rig *rig, const struct saved_stack *stack)
{
    return send(rig, EVENT_SAMPLE,
                (struct event_sample){.ip = stack->registers.values[REGISTER_PC],
                                      .registers = stack->registers,
                                      .stack = {stack->bytes, stack->size},
                                      .stack_limit = SAVED_SIZE});
}

// Returns whether it asks for a copy.
static bool run_walker(struct rig *rig, const struct saved_stack *stack, bool takes_quick_steps)
{
    readable = stack;
    memcpy(rig->walk->registers, stack->registers.values, sizeof stack->registers.values);
    rig->walk->sample.process_key = 77;
    for (bool goes_on = bpf_walk_begin(rig->tables, rig->walk); goes_on;) {
        if (takes_quick_steps)
            bpf_walk_step_quickly(rig->walk);
        goes_on = bpf_walk_step(rig->tables, rig->walk);
    }
    return bpf_walk_end(rig->tables, rig->walk);
}

static struct profile_sample send_walk(struct rig *rig)
{
    const struct bpf_sample *sample = &rig->walk->sample;
    return send(rig, sample->outcome == BPF_WALK_HINT ? EVENT_WALK_HINT : EVENT_SAMPLE,
                (struct event_sample){.ip = rig->walk->registers[REGISTER_PC],
                                      .bpf_frames = {(const char *)sample->words,
                                                     sample->word_count * sizeof(uint64_t)},
                                      .bpf_event = 1,
                                      .process_key = sample->process_key,
                                      .bpf_outcome = sample->outcome});
}

TEST(the_bpf_walker_agrees_with_the_user_space_walker_on_saved_stacks)
{
    save_stacks();
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig);
    assert_true(run_walker(&rig, &saved[0], true));
    size_t copies = 0, signals = 0;
    uint32_t expected[SAVED_STACKS];
    for (size_t i = 0; i < SAVED_STACKS; i++) {
        if (run_walker(&rig, &saved[i], true)) {
            send_walk(&rig);
            copies++;
        }
        struct profile_sample copied = send_copy(&rig, &saved[i]);
        assert_int_equal(copied.end, WALK_COMPLETE);
        expected[i] = copied.stack;
    }
    assert_in_range(copies, 1, 10); // once for each module

    for (size_t turn = 0; turn < 2 * SAVED_STACKS; turn++) {
        assert_false(run_walker(&rig, &saved[turn % SAVED_STACKS], turn >= SAVED_STACKS));
        for (size_t i = 0; i < rig.walk->sample.word_count; i++)
            signals += rig.tables->rules[rig.walk->sample.words[i] >> BPF_ADDRESS_BITS].flags &
                       BPF_RULE_IS_SIGNAL;
        struct profile_sample walked = send_walk(&rig);
        assert_int_equal(walked.end, WALK_COMPLETE);
        assert_int_equal(walked.stack, expected[turn % SAVED_STACKS]);
    }
    assert_true(signals > 0);
}

TEST(a_walk_is_cut_at_a_frame_whose_rule_was_not_the_right_one)
{
    save_stacks();
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig);
    run_walker(&rig, &saved[0], true);
    send_walk(&rig);
    send_copy(&rig, &saved[0]);
    assert_false(run_walker(&rig, &saved[0], true));
    assert_int_equal(send_walk(&rig).end, WALK_COMPLETE);

    struct frame_rule other = rule_for_fixed_frame(0x7770);
    uint64_t id = bpf_store_rule(&rig.pipeline.stacks.bpf, &other, NULL);
    uint64_t *word = &rig.walk->sample.words[2];
    *word = id << BPF_ADDRESS_BITS | *word << 16 >> 16;
    struct profile_sample cut = send_walk(&rig);
    assert_int_equal(cut.end, WALK_STALE_ROWS);
    size_t depth = 0;
    for (uint32_t stack = cut.stack; stack; stack = rig.profile.stacks.items[stack].caller)
        depth++;
    assert_int_equal(depth, 3);
}

static void assert_agrees_with_libdw(Dwarf_Frame *frame, const struct bpf_rule *rule,
                                     size_t *compared)
{
    Dwarf_Op storage[3], *operations;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    if (count != 1 || operations->atom != DW_OP_bregx || rule->flags)
        return;
    assert_int_equal(rule->cfa_how, CFA_REGISTER);
    assert_int_equal(rule->cfa_base, operations->number);
    assert_int_equal(rule->cfa_offset, operations->number2);
    assert_int_equal(dwarf_frame_register(frame, REGISTER_FP, storage, &operations, &count), 0);
    if (count == 2 && operations->atom == DW_OP_call_frame_cfa) {
        assert_int_equal(rule->fp.how, SAVED_AT_CFA);
        assert_int_equal(rule->fp.offset, operations[1].number);
    } else if (count == 0) {
        assert_in_range(rule->fp.how, SAVED_UNCHANGED, SAVED_NOWHERE);
    }
    ++*compared;
}

TEST(the_bpf_walkers_rows_agree_with_libdw_all_over_libc)
{
    Dl_info libc;
    assert_true(dladdr(stdout, &libc));
    struct elf_file *file = elf_file_create(open(libc.dli_fname, O_RDONLY));
    AUTO_BUFFER storage = {0};
    struct eh_frame section;
    assert_true(elf_file_read_eh_frame(file, &storage, &section));
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    unwind_table_init(&table, section, 1, UINT64_MAX);

    AUTO_FREE struct bpf_tables *tables = memory_zeroed(1, sizeof *tables);
    CLEANUP(bpf_store_deinit) struct bpf_store store = {.tables = tables};
    struct bpf_module module;
    struct bpf_process process;
    bpf_mappings mappings = {0};
    uint64_t bias = UINT64_C(0x7f0000000000);
    bpf_store_add_module(&store, &table, &module);
    assert_true(bpf_store_has_module(&store, &module));
    bpf_store_add_process(&store, &process, 1);
    for (uint64_t start = bias; start < bias + (4 << 20); start += 16 << 10)
        bpf_module_map(&module, start, start + (16 << 10), bias, &mappings);
    bpf_store_set_mappings(&store, &process, &mappings);
    vec_deinit(&mappings);

    Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);
    size_t compared = 0;
    for (uint64_t address = module.start; address < module.start + module.size; address += 29) {
        Dwarf_Frame *frame = NULL;
        uint16_t id = bpf_store_find(&store, &process, bias + address);
        if (dwarf_cfi_addrframe(cfi, address, &frame) == 0)
            assert_agrees_with_libdw(frame, &tables->rules[id], &compared);
        else
            assert_int_equal(id, 0);
        free(frame);
    }
    assert_true(compared > 30000);
    dwarf_cfi_end(cfi);
    elf_file_destroy(file);
}

TEST(a_processs_own_rows_follow_a_naive_model_until_they_are_dropped)
{
    enum { SIZE = 2000, START = 0x5000ff80 };
    AUTO_FREE struct bpf_tables *tables = memory_zeroed(1, sizeof *tables);
    CLEANUP(bpf_store_deinit) struct bpf_store store = {.tables = tables};
    struct bpf_process process = {0}, bystander;
    bpf_store_add_process(&store, &bystander, 2);
    bpf_store_add_process(&store, &process, 1);
    uint16_t model[SIZE] = {0};
    for (uint64_t seed = 1; store.generation < 2;) {
        if (!bpf_store_has_process(&store, &process)) {
            bpf_store_add_process(&store, &process, 1);
            memset(model, 0, sizeof model);
        }
        uint64_t offset = next_random(&seed, SIZE), probe = next_random(&seed, SIZE);
        uint64_t size = 1 + next_random(&seed, next_random(&seed, 100) ? 3 : 600) % (SIZE - offset);
        uint16_t rule = (uint16_t)next_random(&seed, 5), was = model[offset];
        uint32_t epoch = process.slot->epoch;
        bpf_store_set_rule(&store, &process, START + offset, size, rule);
        for (uint64_t i = 0; i < size; i++)
            model[offset + i] = rule;
        if (!bpf_store_has_process(&store, &process))
            continue;
        assert_true(!was || was == rule || process.slot->epoch != epoch);
        assert_int_equal(bpf_store_find(&store, &process, START + probe), model[probe]);
        assert_int_equal(bpf_store_find(&store, &process, START + offset), rule);
        assert_int_equal(bpf_store_find(&store, &bystander, START + offset), 0);
    }
}
