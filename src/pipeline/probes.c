#include "pipeline/probes.h"

#include "base/text.h"
#include "stackwalk/given_stacks.h"

enum { MOST_REASONS = 256, LONGEST_REASON = 128, MOST_OPEN_PAUSES = 1024 };

_Static_assert((int)PROBE_COUNT <= (int)MOST_BREAKPOINTS, "each needs a breakpoint");

// One collection may lead to another, as when a full one follows a young one that failed.
struct open_pause {
    uint64_t start;
    uint32_t tid, depth;
    const char *kind;
};

struct probed_vm {
    pid_t pid;
    uint32_t serial; // of its process
    uint8_t tag;
    const struct runtime *runtime;
    struct breakpoints breakpoints;
    uint64_t reason_table;
    char *reasons[MOST_REASONS];
    bool has_read_ahead;
    VEC(struct open_pause) pauses;
    const char *missing, *problem; // what cannot be recorded, and why
};

bool probes_open(struct probes *probes, struct tasks *tasks, struct error *error)
{
    probes->tasks = tasks;
    return probes->is_open = breakpoints_open_rings(&probes->rings, error);
}

static void destroy(struct probes *probes, struct probed_vm *probed)
{
    probes->reached_count += breakpoints_remove(&probed->breakpoints);
    for (size_t i = 0; i < MOST_REASONS; i++)
        free(probed->reasons[i]);
    vec_deinit(&probed->pauses);
    free(probed);
}

void probes_deinit(struct probes *probes)
{
    vec_each (probed, &probes->vms)
        destroy(probes, *probed);
    vec_deinit(&probes->vms);
    if (probes->is_open)
        rings_deinit(&probes->rings);
    probes->is_open = false;
}

static uint64_t find_symbol(const struct vm *vm, const char *const *spellings)
{
    for (; spellings && *spellings; spellings++) {
        uint64_t address = binary_find_by_name(vm->binary, *spellings);
        if (address)
            return address + vm->bias;
    }
    return 0;
}

static void find_functions(struct probed_vm *probed, const struct vm *vm)
{
    const struct probe_reader *reader = vm->runtime->reader->probes;
    uint64_t *addresses = probed->breakpoints.addresses;
    for (size_t probe = 0; probe < PROBE_COUNT; probe++)
        addresses[probe] = find_symbol(vm, reader->functions[probe]);
    probed->reason_table = find_symbol(vm, reader->reasons);
    bool sees_pauses = addresses[PROBE_PAUSE_START] && addresses[PROBE_PAUSE_END];
    if (!sees_pauses)
        addresses[PROBE_PAUSE_START] = addresses[PROBE_PAUSE_KIND] = addresses[PROBE_PAUSE_END] = 0;
    if (!addresses[PROBE_DEOPTIMIZATION])
        probed->missing = sees_pauses ? "deoptimisations" : "deoptimisations and pauses";
    else if (!sees_pauses || !probed->reason_table)
        probed->missing = sees_pauses ? "reasons for the deoptimisations" : "pauses";
    if (probed->missing)
        probed->problem = "its binary lacks the symbols that jitscope needs. Use a recent build "
                          "that is not stripped";
}

static void report_problem(struct profile *profile, const struct probed_vm *probed)
{
    if (probed->problem)
        profile_warn(profile, "jit events", "The %s of %s in process %d are missing, because %s.",
                     probed->missing, probed->runtime->name, probed->pid, probed->problem);
}

static void add_vm(struct probes *probes, struct process *process, uint8_t tag)
{
    const struct vm *vm = process_vm(process, tag);
    struct probed_vm *probed = memory_zeroed(1, sizeof *probed);
    vec_push(&probes->vms, probed);
    probed->pid = process->target.pid;
    probed->serial = process->serial;
    probed->tag = tag;
    probed->runtime = vm->runtime;
    find_functions(probed, vm);
    const char *refusal =
        breakpoints_set(&probed->breakpoints, &probes->rings, target_directory(&process->target));
    if (refusal) {
        probed->missing = "deoptimisations and pauses";
        probed->problem = refusal;
    }
    report_problem(probes->tasks->profile, probed);
    profile_set_fact(probes->tasks->profile, FACT_JIT_EVENTS, 1, "");
}

void probes_watch(struct probes *probes, struct process *process)
{
    // Most forked children run another program at once.
    if (!probes->is_open || (process->parent && !process->sample_count))
        return;
    while (process->probed_vm_count < process->vms.count) {
        uint8_t tag = ++process->probed_vm_count;
        if (process_vm(process, tag)->runtime->reader->probes)
            add_vm(probes, process, tag);
    }
}

// NULL once it has been let go.
static struct process *process_of(const struct probes *probes, const struct probed_vm *probed)
{
    struct tasks *tasks = probes->tasks;
    struct process *running = map_get_pointer(&tasks->running, (uint64_t)probed->pid);
    if (running && running->serial == probed->serial)
        return running;
    vec_each (process, &tasks->processes) {
        if ((*process)->serial == probed->serial)
            return *process;
    }
    return NULL;
}

static const char *read_reason(struct probed_vm *probed, const struct process *process, int number)
{
    if (number < 0 || number >= MOST_REASONS || !probed->reason_table)
        return "";
    AUTO_BUFFER bytes = {0};
    if (!probed->reasons[number] &&
        target_read_memory(&process->target,
                           probed->reason_table + (uint64_t)number * sizeof(uint64_t),
                           sizeof(uint64_t), &bytes)) {
        struct cursor pointer = cursor_over(buffer_span(&bytes));
        if (target_read_memory(&process->target, cursor_u64(&pointer), LONGEST_REASON, &bytes))
            probed->reasons[number] = memory_copy(bytes.items, bytes.count);
    }
    return probed->reasons[number] ? probed->reasons[number] : "";
}

// A deoptimisation just before a process exits is handled after it has. The table is empty until
// the loader has filled it, and what lies beyond its end is never asked for.
static void read_reasons_ahead(struct probed_vm *probed, const struct process *process)
{
    if (probed->has_read_ahead || !process->sample_count)
        return;
    for (int number = 0; number < MOST_REASONS && *read_reason(probed, process, number); number++)
        probed->has_read_ahead = true;
}

static void add_deoptimization(struct probes *probes, struct probed_vm *probed,
                               struct process *process, const struct event *event,
                               const struct probe_hit *hit)
{
    struct profile *profile = probes->tasks->profile;
    const struct vm *vm = process_vm(process, probed->tag);
    struct vm_deoptimization given = {.reason = NO_REASON};
    vm->runtime->reader->probes->read_deoptimization(vm->state, hit, &given);
    struct profile_deoptimization row = {
        .time = event->time, .thread = tasks_row_of_thread(probes->tasks, process, event->tid)};
    given_stacks_place(profile, process, vm, &given, &row);
    // A reason that was read from the code is in as much doubt as the code.
    if (row.code || !vm->runtime->reader->check_code)
        row.reason = profile_string(
            profile, span_of(given.other_reason ? given.other_reason
                                                : read_reason(probed, process, given.reason)));
    row.note = profile_string(profile, span_of(given.note ? given.note : ""));
    vec_push(&profile->deoptimizations, row);
}

static struct open_pause *find_pause(const struct probed_vm *probed, uint32_t tid)
{
    vec_each (pause, &probed->pauses) {
        if (pause->tid == tid)
            return pause;
    }
    return NULL;
}

static void follow_pause(struct probes *probes, struct probed_vm *probed, struct process *process,
                         const struct event *event, const struct probe_hit *hit)
{
    struct open_pause *pause = find_pause(probed, event->tid);
    if (!pause && hit->probe == PROBE_PAUSE_START && probed->pauses.count < MOST_OPEN_PAUSES) {
        vec_push(&probed->pauses, (struct open_pause){event->time, event->tid, .kind = NULL});
        pause = vec_last(&probed->pauses);
    }
    if (!pause)
        return; // it began before the breakpoints were set
    if (hit->probe != PROBE_PAUSE_END) {
        const char *kind = probed->runtime->reader->probes->name_pause(
            process_vm(process, probed->tag)->state, hit);
        pause->kind = kind ? kind : pause->kind;
        pause->depth += hit->probe == PROBE_PAUSE_START;
        return;
    }
    if (--pause->depth)
        return;
    struct profile *profile = probes->tasks->profile;
    const char *kind = pause->kind ? pause->kind : "collection";
    if (*kind)
        vec_push(&profile->pauses,
                 (struct profile_pause){pause->start, event->time - pause->start,
                                        tasks_row_of_thread(probes->tasks, process, event->tid),
                                        profile_string(profile, span_of(kind))});
    *pause = probed->pauses.items[--probed->pauses.count];
}

static void take_hit(struct probes *probes, struct probed_vm *probed, enum probe probe,
                     const struct event *event)
{
    struct process *process = process_of(probes, probed);
    if (!process)
        return;
    static const uint8_t registers[] = {ARGUMENT_REGISTERS};
    struct probe_hit hit = {probe, .stack = event->sample.stack};
    for (size_t i = 0; i < ARRAY_LENGTH(hit.arguments); i++)
        hit.arguments[i] = event->sample.registers.values[registers[i]];
    if (probe == PROBE_DEOPTIMIZATION)
        add_deoptimization(probes, probed, process, event, &hit);
    else
        follow_pause(probes, probed, process, event, &hit);
}

static void handle_record(void *context, const struct event *event)
{
    struct probes *probes = context;
    probes->hit_count += event->type == EVENT_SAMPLE;
    probes->lost_count += event->type == EVENT_LOST ? event->lost : 0;
    vec_each (item, &probes->vms) {
        struct probed_vm *probed = *item;
        // A pause whose end was lost would otherwise last until the end of the next.
        if (event->type == EVENT_LOST)
            probed->pauses.count = 0;
        if (event->type != EVENT_SAMPLE || probed->pid != (pid_t)event->pid ||
            !tasks_is_recorded(probes->tasks, event->time))
            continue;
        for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
            if (probed->breakpoints.addresses[probe] == event->sample.ip)
                take_hit(probes, probed, probe, event);
        }
    }
}

void probes_drain(struct probes *probes)
{
    if (!probes->is_open)
        return;
    rings_drain(&probes->rings, handle_record, probes);
    size_t kept = 0;
    vec_each (probed, &probes->vms) {
        const struct process *process = process_of(probes, *probed);
        if (!process || process->has_ended) {
            destroy(probes, *probed);
            continue;
        }
        read_reasons_ahead(*probed, process);
        probes->vms.items[kept++] = *probed;
    }
    probes->vms.count = kept;
}

void probes_stop(struct probes *probes)
{
    vec_each (probed, &probes->vms)
        probes->reached_count += breakpoints_remove(&(*probed)->breakpoints);
    probes_drain(probes);
    if (probes->rings.has_been_full && probes->reached_count > probes->hit_count)
        probes->lost_count = MAX(probes->lost_count, probes->reached_count - probes->hit_count);
    if (probes->is_open && !probes->hit_count && !probes->vms.count &&
        !profile_fact(probes->tasks->profile, FACT_JIT_EVENTS)->number)
        profile_warn(
            probes->tasks->profile, "no jit events",
            "--jit-events had nothing to watch, since it knows the events of none of the recorded "
            "runtimes. A JIT that uses libjitscope reports its events without it.");
}

void probes_report(struct probes *probes)
{
    uint64_t count = probes->lost_count - probes->lost_before;
    if (!count)
        return;
    profile_set_fact(probes->tasks->profile, FACT_MISSED_JIT_EVENTS, count, "");
    profile_warn(probes->tasks->profile, "missed jit events",
                 "%s records of deoptimisations and pauses were lost, because the recorder could "
                 "not keep up. Lower -F.",
                 text_count(count).text);
}

void probes_start_over(struct probes *probes)
{
    probes->lost_before = probes->lost_count;
    vec_each (probed, &probes->vms) {
        report_problem(probes->tasks->profile, *probed);
        profile_set_fact(probes->tasks->profile, FACT_JIT_EVENTS, 1, "");
    }
}
