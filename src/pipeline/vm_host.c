#include "pipeline/vm_host.h"

#include "target/procfs.h"

enum { MOST_SAMPLES_TO_NAME = 64 };

struct process_host {
    struct vm_host base;
    struct tasks *tasks;
    struct process *process;
    const struct runtime *runtime;
};

static void read_mappings(struct vm_host *base)
{
    struct process_host *host = CONTAINER_OF(base, struct process_host, base);
    tasks_read_mappings(host->tasks, host->process);
}

static bool has_jitdump(struct vm_host *base)
{
    struct process_host *host = CONTAINER_OF(base, struct process_host, base);
    return jit_feed_has(&host->process->feed, &jitdump_source_kind);
}

static void advise(struct vm_host *base, char *text)
{
    struct process_host *host = CONTAINER_OF(base, struct process_host, base);
    if (!jit_feed_has(&host->process->feed, &perf_map_source_kind))
        set_up_leave_advice(host->process, host->runtime, text, host->tasks->profile);
    free(text);
}

static struct process_host host_of(struct tasks *tasks, struct process *process,
                                   const struct vm *vm)
{
    struct vm_host base = {
        .target = &process->target,
        .was_set_up = tasks->set_up.is_applied,
        .wants_set_up = tasks->wants_set_up,
        .sample_count = process->sample_count,
        .coarse_sample_count = process->coarse_sample_count,
        .may_ask = tasks->may_ask_vms,
        .is_cpu_wide = tasks->is_cpu_wide,
        .wanted_events = tasks->vm_events,
        .site_count = process->site_count,
        .lacks_names = process->has_unannounced_code && !process->feed.code->all.count,
        .read_mappings = read_mappings,
        .has_jitdump = has_jitdump,
        .advise = advise,
    };
    return (struct process_host){base, tasks, process, vm->runtime};
}

bool vm_host_poll(struct tasks *tasks, struct process *process)
{
    bool is_asking = false;
    // By index, since reading the mappings may add a VM.
    for (size_t i = 0; i < process->vms.count; i++) {
        struct vm vm = process->vms.items[i];
        struct process_host host = host_of(tasks, process, &vm);
        is_asking |= vm.runtime->reader->poll && vm.runtime->reader->poll(vm.state, &host.base);
    }
    return is_asking;
}

void vm_host_report_problems(struct tasks *tasks, struct process *process)
{
    vec_each (vm, &process->vms) {
        struct process_host host = host_of(tasks, process, vm);
        if (vm->runtime->reader->report_problems)
            vm->runtime->reader->report_problems(vm->state, &host.base, tasks->profile);
    }
}

// A VM may not know the name yet, so this asks again after ever more samples.
void vm_host_name_thread(struct tasks *tasks, struct thread *thread)
{
    uint32_t count = thread->samples_since_naming + 1;
    if (count > MOST_SAMPLES_TO_NAME)
        return;
    thread->samples_since_naming = count;
    const struct target *target = &thread->process->target;
    struct profile_thread row = tasks->profile->threads.items[thread->row];
    if (count & (count - 1) || (pid_t)row.tid == target->pid)
        return;
    vec_each (vm, &thread->process->vms) {
        if (!vm->runtime->reader->name_thread)
            continue;
        pid_t tid = target->inner_pid == target->pid
                        ? (pid_t)row.tid
                        : procfs_read_inner_tid(target_directory(target), (pid_t)row.tid);
        AUTO_BUFFER name = {0};
        if (vm->runtime->reader->name_thread(vm->state, (uint32_t)tid,
                                             profile_text(tasks->profile, row.name), &name)) {
            profile_name_thread(tasks->profile, thread->row, buffer_span(&name));
            thread->samples_since_naming = MOST_SAMPLES_TO_NAME;
        }
    }
}
