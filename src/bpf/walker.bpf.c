// This program runs at each sample. Its result says whether the kernel is to write its own sample
// too, with a stack copy. It uses no kernel types but pt_regs, and so needs no relocation.
#include "bpf/walk.h"

#include <asm-generic/errno-base.h>
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>

enum { SAMPLE_IS_DONE, SAMPLE_NEEDS_COPY };

// The kernel lends its helpers for reading memory only to programs under a licence like this.
char licence[] SEC("license") = "Dual MIT/GPL";

const volatile struct bpf_kernel_facts kernel = {0};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, BPF_TABLES_MAP_SIZE);
} tables SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, BPF_ENTRIES / 2);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, 2 * sizeof(uint32_t));
} entries SEC(".maps");

// By CPU. A value is too large for a per-CPU array.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct bpf_walk));
} walks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} outputs SEC(".maps");

// The event's stub has put its number here. Nothing else runs a program on this CPU in between.
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} current_event SEC(".maps");

struct context {
    const struct bpf_tables *tables;
    struct bpf_walk *walk;
};

static __always_inline bool find_context(struct context *context)
{
    uint32_t zero = 0, cpu = bpf_get_smp_processor_id();
    context->tables = bpf_map_lookup_elem(&tables, &zero);
    context->walk = bpf_map_lookup_elem(&walks, &cpu);
    return context->tables && context->walk;
}

static __always_inline bool bpf_walk_read(void *to, uint32_t size, uint64_t address)
{
    return bpf_probe_read_user(to, size, (const void *)address) == 0;
}

// The verifier checks a global function once, and not once for each way of reaching it.
uint32_t look_up_rule(uint64_t address);
int take_quick_steps(void);
int take_step(void);
int take_steps(void);
int search_for_thread(void);
int search_on(void);
int take_step_in_vm(void);
int take_steps_in_vm(void);
int add_to_identity(uint32_t part);
int resolve_vm_frame(void);
int rewind_vm_stack(void);
int walk_vm_stack(void);

// Linux 5.10 has no bpf_loop(). The verifier follows each turn of a plain loop, so a long one is
// made of two, with the inner one in a global function.
enum { INNER_TURNS = 60 };

#define REPEAT(count, goes_on)                                                                     \
    _Pragma("clang loop unroll(disable)") for (int turn = 0; turn < (count); turn++)               \
    {                                                                                              \
        if (!(goes_on))                                                                            \
            return 0;                                                                              \
    }                                                                                              \
    return 1

#define OUTER_TURNS(total) (((total) + INNER_TURNS - 1) / INNER_TURNS)

__noinline uint32_t read_entry(uint64_t index)
{
    uint32_t key = (uint32_t)(index / 2);
    const uint64_t *pair = bpf_map_lookup_elem(&entries, &key);
    return pair ? (uint32_t)(*pair >> index % 2 * 32) : 0;
}

__noinline uint32_t look_up_rule(uint64_t address)
{
    struct context context;
    return find_context(&context) ? bpf_find_rule(context.tables, &context.walk->process, address)
                                  : 0;
}

static __always_inline uint32_t bpf_walk_look_up(const struct bpf_tables *shared,
                                                 struct bpf_walk *walk, uint64_t address)
{
    (void)shared, (void)walk;
    return look_up_rule(address);
}

__noinline int take_quick_steps(void)
{
    struct context context;
    if (find_context(&context))
        bpf_walk_step_quickly(context.walk);
    return 0;
}

__noinline int take_step(void)
{
    struct context context;
    return find_context(&context) && bpf_walk_step(context.tables, context.walk);
}

__noinline int take_steps(void)
{
    REPEAT(INNER_TURNS, (take_quick_steps(), take_step()));
}

static __always_inline int take_all_steps(void)
{
    REPEAT(OUTER_TURNS(MOST_BPF_WORDS + 1), take_steps());
}

__noinline int search_for_thread(void)
{
    struct context context;
    return find_context(&context) &&
           vm_stack_search(bpf_walk_vm_layout(context.tables, context.walk), &context.walk->vm);
}

__noinline int take_step_in_vm(void)
{
    struct context context;
    return find_context(&context) &&
           vm_stack_step(bpf_walk_vm_layout(context.tables, context.walk), &context.walk->vm);
}

__noinline int add_to_identity(uint32_t part)
{
    struct context context;
    if (!find_context(&context))
        return 0;
    const struct vm_stack_layout *layout = bpf_walk_vm_layout(context.tables, context.walk);
    vm_stack_add_identity(&layout->functions.identity[bpf_index(part, VM_IDENTITY_PARTS)],
                          &context.walk->vm);
    return 0;
}

__noinline int resolve_vm_frame(void)
{
    struct context context;
    if (!find_context(&context))
        return 0;
    struct bpf_walk *walk = context.walk;
    const struct vm_stack_layout *layout = bpf_walk_vm_layout(context.tables, walk);
    int count = vm_stack_find_body(layout, &walk->vm);
    for (int part = 0; part < VM_IDENTITY_PARTS && part < count; part++)
        add_to_identity((uint32_t)part);
    vm_stack_finish_frame(layout, &walk->vm, !walk->sample.word_count);
    bpf_walk_emit_resolved(context.tables, walk);
    return 0;
}

__noinline int rewind_vm_stack(void)
{
    struct context context;
    if (find_context(&context))
        vm_stack_rewind(bpf_walk_vm_layout(context.tables, context.walk), &context.walk->vm);
    return 0;
}

__noinline int search_on(void)
{
    REPEAT(INNER_TURNS, search_for_thread());
}

static __always_inline int search_to_end(void)
{
    REPEAT(OUTER_TURNS(MOST_SEARCH_STEPS), search_on());
}

__noinline int take_steps_in_vm(void)
{
    REPEAT(INNER_TURNS, take_step_in_vm() && (resolve_vm_frame(), true));
}

static __always_inline int take_all_steps_in_vm(void)
{
    _Static_assert(MOST_VM_STACK_FRAMES % INNER_TURNS == 0, "the limit is exact");
    REPEAT(OUTER_TURNS(MOST_VM_STACK_FRAMES), take_steps_in_vm());
}

__noinline int walk_vm_stack(void)
{
    struct context context;
    if (!find_context(&context) || !context.walk->process.vm_root)
        return 0;
    uint64_t ids = bpf_get_current_pid_tgid();
    if (bpf_walk_begin_vm_stack(context.tables, context.walk, ids >> 32 == (uint32_t)ids)) {
        search_to_end();
        vm_threads_remember(bpf_walk_vm_layout(context.tables, context.walk), &context.walk->vm);
    }
    rewind_vm_stack();
    take_all_steps_in_vm();
    bpf_walk_end_vm_stack(context.tables, context.walk);
    return 0;
}

static __always_inline uint64_t find_user_registers(void)
{
    if (!kernel.registers_offset)
        return (uint64_t)bpf_task_pt_regs(bpf_get_current_task_btf());
    uint64_t stack = 0;
    bpf_probe_read_kernel(&stack, sizeof stack,
                          (const void *)(bpf_get_current_task() + kernel.stack_field));
    return stack + kernel.registers_offset;
}

// False if the thread has none that are of use.
static __always_inline bool read_user_registers(struct bpf_walk *walk)
{
    // The program's stack has no room for them, and the window is not yet in use.
    const bpf_user_pt_regs_t *user = (const void *)walk->window;
    if (bpf_probe_read_kernel(walk->window, sizeof *user, (const void *)find_user_registers()) != 0)
        return false;
#define COPY_REGISTER(number, field, name) walk->registers[number] = user->field;
    EACH_REGISTER(COPY_REGISTER)
    return PT_REGS_ARE_64_BIT(*user);
}

static __always_inline void add_kernel_frames(void *event, struct bpf_sample *sample)
{
    uint64_t count = sample->word_count;
    __asm__("" : "+r"(count));
    if (count > MOST_BPF_WORDS + 1 + MOST_VM_VALUES)
        return;
    long size = bpf_get_stack(event, &sample->words[count], MOST_KERNEL_FRAMES * WORD_SIZE, 0);
    sample->kernel_count = size > 0 ? (uint16_t)((uint64_t)size / WORD_SIZE) : 0;
}

static __always_inline int walk_sample(struct bpf_perf_event_data *event, bool walks_vm_stacks)
{
    // The verifier allows only plain, whole loads from the context.
    uint64_t pc = PT_REGS_PC(event->regs), period = event->sample_period;
    __asm__ volatile("" : "+r"(pc), "+r"(period));
    bool is_in_kernel = pc >> 63;
    const uint32_t *number = bpf_map_lookup_elem(&current_event, &(uint32_t){0});
    struct context context;
    if (!number || !find_context(&context))
        return SAMPLE_NEEDS_COPY;
    struct bpf_walk *walk = context.walk;
    struct bpf_sample *sample = &walk->sample;
    if (!read_user_registers(walk) || (!is_in_kernel && walk->registers[REGISTER_PC] != pc))
        return SAMPLE_NEEDS_COPY;

    sample->period = period;
    sample->event = *number;
    sample->process_key = (uint32_t)(bpf_get_current_pid_tgid() >> 32);
    if (bpf_walk_begin(context.tables, walk)) {
        if (walks_vm_stacks)
            walk_vm_stack();
        else if (walk->process.vm_root)
            return SAMPLE_NEEDS_COPY;
        take_all_steps();
    }
    bool needs_copy = bpf_walk_end(context.tables, walk);
    if (is_in_kernel && !needs_copy)
        add_kernel_frames(event, sample);

    uint64_t size = __builtin_offsetof(struct bpf_sample, words) +
                    ((uint64_t)sample->word_count + sample->kernel_count) * WORD_SIZE;
    __asm__("" : "+r"(size));
    // A CPU that was offline at the start has no output.
    if (size <= sizeof *sample &&
        bpf_perf_event_output(event, &outputs, BPF_F_CURRENT_CPU, sample, size) == -ENOENT)
        return SAMPLE_NEEDS_COPY;
    return needs_copy ? SAMPLE_NEEDS_COPY : SAMPLE_IS_DONE;
}

// Only one is loaded. The first takes the verifier a third of the time.
int walk_native(struct bpf_perf_event_data *event);
int walk_all(struct bpf_perf_event_data *event);

SEC("perf_event") int walk_native(struct bpf_perf_event_data *event)
{
    return walk_sample(event, false);
}

SEC("perf_event") int walk_all(struct bpf_perf_event_data *event)
{
    return walk_sample(event, true);
}
