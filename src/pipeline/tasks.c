#include "pipeline/tasks.h"

#include "base/clock.h"
#include "formats/proc_maps.h"
#include "pipeline/process_problems.h"
#include "target/procfs.h"

#include <unistd.h>

// A process may speak only for one that it could also debug.
static struct jit_feed *find_feed(struct feed_directory *directory, const struct target *linker,
                                  uint32_t inner_pid)
{
    struct tasks *tasks = CONTAINER_OF(directory, struct tasks, feeds);
    for (size_t i = tasks->processes.count; i-- > 0;) {
        struct process *process = tasks->processes.items[i];
        const struct target *target = &process->target;
        if ((uint32_t)target->inner_pid == inner_pid && target->root_fd == linker->root_fd &&
            (linker->credentials.user == 0 || linker->credentials.user == target->credentials.user))
            return &process->feed;
    }
    return NULL;
}

void tasks_init(struct tasks *tasks, struct profile *profile, struct stacks *stacks,
                const char *debug_directory)
{
    *tasks = (struct tasks){
        .profile = profile,
        .stacks = stacks,
        .feeds = {find_feed},
        .ignore_samples_after = UINT64_MAX,
        .binaries = {.profile = profile, .debug_directory = debug_directory},
        .sources = {profile, .own = &tasks->self.credentials},
        .self = {.pid = getpid(),
                 .inner_pid = getpid(),
                 .credentials.user = geteuid(),
                 .root_fd = -1,
                 .handle = &tasks->own_handle},
    };
    process_handle_init(&tasks->own_handle, getpid(), clock_now());
    target_refresh(&tasks->self, &tasks->roots);
    process_handle_end(&tasks->own_handle);
}

void tasks_destroy_process(struct tasks *tasks, struct process *process)
{
    stacks_forget_process(tasks->stacks, process);
    process_destroy(process);
}

static void remove_thread(struct tasks *tasks, uint32_t tid, enum walk_end unfinished_samples)
{
    struct thread *thread = map_get_pointer(&tasks->threads, tid);
    if (!thread)
        return;
    stacks_end_thread(tasks->stacks, &thread->stacks, unfinished_samples);
    wait_deinit(&thread->wait);
    thread->process->thread_count--;
    map_remove(&tasks->threads, tid);
    free(thread);
}

static void remove_threads(struct tasks *tasks, const struct process *process, enum walk_end end)
{
    thread_ids ended = {0};
    map_each (slot, &tasks->threads) {
        if (!process || ((struct thread *)slot->pointer)->process == process)
            vec_push(&ended, (pid_t)slot->key);
    }
    vec_each (tid, &ended)
        remove_thread(tasks, (uint32_t)*tid, end);
    vec_deinit(&ended);
}

void tasks_deinit(struct tasks *tasks)
{
    remove_threads(tasks, NULL, WALK_CHAIN_MISSING);
    while (tasks->processes.count)
        tasks_destroy_process(tasks, tasks->processes.items[--tasks->processes.count]);
    vec_deinit(&tasks->processes);
    vec_deinit(&tasks->named_files);
    map_deinit(&tasks->running);
    map_deinit(&tasks->threads);
    binaries_deinit(&tasks->binaries);
    map_deinit(&tasks->sources.seen);
    target_roots_deinit(&tasks->roots);
    set_up_deinit(&tasks->set_up);
}

// `like` gives the user and the root, in case the process is already gone. It is known to have had
// the pid at `seen_at`.
static struct process *add_process(struct tasks *tasks, uint32_t pid, const struct target *like,
                                   uint64_t seen_at)
{
    struct process *process =
        process_create((pid_t)pid, like, seen_at, &tasks->feeds, &tasks->sources);
    vec_push(&tasks->processes, process);
    struct target *target = &process->target;
    // With a pid from one namespace and a root from another, its map would be a stranger's.
    if (!target_refresh(target, &tasks->roots) && target->inner_pid != target->pid &&
        target->root_fd == tasks->self.root_fd)
        target->inner_pid = 0;
    process->serial = ++tasks->process_count;
    process->row = profile_append(&tasks->profile->processes, (struct profile_process){.pid = pid});
    map_set_pointer(&tasks->running, pid, process);
    return process;
}

// For a process whose credentials may be others than those of `like`.
static struct process *add_new_program(struct tasks *tasks, uint32_t pid, const struct target *like,
                                       uint64_t seen_at)
{
    struct target guess = *like;
    guess.credentials.is_guess = !like->import;
    struct process *process = add_process(tasks, pid, &guess, seen_at);
    if (like == &tasks->self && !like->import)
        process_handle_read_start_time(&process->handle, &process->target.start_time);
    return process;
}

static struct thread *add_thread(struct tasks *tasks, struct process *process, uint32_t tid,
                                 struct span name)
{
    remove_thread(tasks, tid, WALK_CHAIN_MISSING);
    struct thread *thread = memory_zeroed(1, sizeof *thread);
    thread->process = process;
    map_set_pointer(&tasks->threads, tid, thread);
    thread->row = profile_append(&tasks->profile->threads,
                                 (struct profile_thread){.process = process->row, .tid = tid});
    profile_name_thread(tasks->profile, thread->row, name);
    process->thread_count++;
    return thread;
}

static struct thread *adopt_thread(struct tasks *tasks, struct process *process, pid_t tid)
{
    AUTO_BUFFER name = {0};
    if (process->target.import)
        buffer_format(
            &name, "%s",
            profile_text(tasks->profile, tasks->profile->processes.items[process->row].name).data);
    else
        procfs_read_thread_name(target_directory(&process->target), tid, &name);
    return add_thread(tasks, process, (uint32_t)tid, buffer_span(&name));
}

void tasks_refresh(struct tasks *tasks, struct process *process)
{
    thread_ids threads = {0};
    procfs_list_threads(target_directory(&process->target), &threads);
    if (threads.count && process->thread_count)
        remove_threads(tasks, process, WALK_CHAIN_MISSING);
    vec_each (tid, &threads) {
        // A first thread that has exited is still listed, but no event will tell of its end.
        if (*tid != process->target.pid || process->handle.leader_fd < 0)
            adopt_thread(tasks, process, *tid);
    }
    vec_deinit(&threads);
    tasks_read_mappings(tasks, process);
}

static struct process *adopt_process(struct tasks *tasks, uint32_t pid, uint64_t seen_at)
{
    struct process *process = add_new_program(tasks, pid, &tasks->self, seen_at);
    if (!tasks->self.import) {
        tasks_refresh(tasks, process);
        process->is_hidden = !process->mappings.sorted.count;
    }
    return process;
}

static bool is_running(uint32_t pid, uint64_t seen_at)
{
    CLEANUP(process_handle_close) struct process_handle handle;
    process_handle_init(&handle, (pid_t)pid, seen_at);
    return procfs_is_running(process_handle_directory(&handle));
}

struct process *tasks_adopt(struct tasks *tasks, uint32_t pid)
{
    struct process *process = map_get_pointer(&tasks->running, pid);
    uint64_t now = clock_now();
    return process || !is_running(pid, now) ? process : adopt_process(tasks, pid, now);
}

struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct thread *thread = map_get_pointer(&tasks->threads, tid);
    if (thread && thread->process->target.pid == (pid_t)pid)
        return thread;
    struct process *process = map_get_pointer(&tasks->running, pid);
    if (process)
        return adopt_thread(tasks, process, (pid_t)tid);
    adopt_process(tasks, pid, tasks->horizon);
    return tasks_thread(tasks, pid, tid);
}

uint32_t tasks_row_of_thread(const struct tasks *tasks, const struct process *process, uint32_t tid)
{
    const struct thread *thread = map_get_pointer(&tasks->threads, tid);
    if (thread && thread->process == process)
        return thread->row;
    uint32_t first = 0;
    for (uint32_t row = (uint32_t)tasks->profile->threads.count; --row > 0;) {
        const struct profile_thread *each = &tasks->profile->threads.items[row];
        if (each->process == process->row && each->tid == tid)
            return row;
        first = each->process == process->row ? row : first;
    }
    return first;
}

uint32_t tasks_find_outer_tid(const struct tasks *tasks, const struct process *process,
                              uint32_t inner_tid)
{
    const struct target *target = &process->target;
    if (target->inner_pid == target->pid)
        return inner_tid;
    map_each (slot, &tasks->threads) {
        struct thread *thread = slot->pointer;
        if (thread->process == process && !thread->inner_tid)
            thread->inner_tid =
                (uint32_t)procfs_read_inner_tid(target_directory(target), (pid_t)slot->key);
        if (thread->process == process && thread->inner_tid == inner_tid)
            return (uint32_t)slot->key;
    }
    return 0;
}

void tasks_handle_fork(struct tasks *tasks, const struct event *event)
{
    struct thread *creator = tasks_thread(tasks, event->parent.pid, event->parent.tid);
    struct span name =
        profile_text(tasks->profile, tasks->profile->threads.items[creator->row].name);
    struct process *parent = creator->process;
    if (event->pid == event->parent.pid) {
        add_thread(tasks, parent, event->tid, name)->started_at = event->time;
        // A new thread may be a new instance of the runtime, with files of its own.
        leftovers_note_working_directory(&parent->leftovers, &parent->target);
        return;
    }

    struct process *same_pid = map_get_pointer(&tasks->running, event->pid);
    if (same_pid)
        tasks_end(tasks, same_pid, ENDS_BY_EXIT);
    // A parent that has just made namespaces for its child has often entered one itself.
    if (!tasks->self.import && !is_running(event->pid, event->time))
        target_refresh(&parent->target, &tasks->roots);
    struct process *child = add_process(tasks, event->pid, &parent->target, event->time);
    child->target.start_time = event->time;
    process_inherit(child, parent, event->time);
    add_thread(tasks, child, event->tid, name)->started_at = event->time;
}

void tasks_handle_exec(struct tasks *tasks, const struct event *event)
{
    struct process *before = map_get_pointer(&tasks->running, event->pid);
    if (before)
        tasks_end(tasks, before, ENDS_BY_EXEC);
    // The pid, and so the right to its perf map, dates from the fork, if that time is known.
    struct process *after =
        add_new_program(tasks, event->pid, before ? &before->target : &tasks->self, event->time);
    if (!after->target.start_time)
        after->target.start_time = event->time;
    if (before)
        jit_feed_exec(&after->feed, &before->feed, event->time);
    else
        after->feed.map_sought_at = event->time;
    add_thread(tasks, after, event->tid, event->name)->started_at = after->target.start_time;
}

void tasks_handle_exit(struct tasks *tasks, const struct event *event)
{
    remove_thread(tasks, event->tid, WALK_KERNEL_ONLY);
    struct process *process = map_get_pointer(&tasks->running, event->pid);
    if (process && !process->thread_count) {
        tasks_end(tasks, process, ENDS_BY_EXIT);
    } else if (process) {
        process->thread_ended_at = event->time;
        process_handle_note_exit(&process->handle, (pid_t)event->tid);
    }
}

// A dump is named jit-PID.dump, after the pid that its writer sees.
static pid_t pid_in_dump_name(struct span path)
{
    struct cursor name = cursor_over(span_base_name(path));
    uint64_t pid = cursor_accept(&name, "jit-") ? cursor_decimal(&name) : 0;
    return cursor_accept(&name, ".dump") && pid <= INT32_MAX ? (pid_t)pid : 0;
}

static void add_dump(struct tasks *tasks, struct process *process, int fd, struct span path)
{
    if (!process->target.inner_pid)
        process->target.inner_pid = pid_in_dump_name(path);
    jit_feed_add_dump(&process->feed, fd, path);
    tasks->all_polled_at = 0;
    if (!process->target.import)
        set_up_tidy_dump(&tasks->set_up, process, path);
}

static void add_mapping(struct tasks *tasks, struct process *process,
                        const struct event_mapping *mapping, uint64_t time)
{
    const struct import_context *import = process->target.import;
    struct mapped_file file = binaries_identify(&tasks->binaries, &process->target, process->serial,
                                                mapping, import ? import->recorded_until : time);
    // A server may have changed its user or its root since its exec.
    if (!file.binary && (!process->has_jit_memory || file.dump_fd >= 0))
        target_refresh(&process->target, &tasks->roots);
    if (file.dump_fd >= 0)
        add_dump(tasks, process, file.dump_fd, mapping->path);
    process_add_mapping(process, mapping, file.binary);
    set_up_watch(&tasks->set_up, process);
}

void tasks_handle_mapping(struct tasks *tasks, struct process *process,
                          const struct event_mapping *mapping)
{
    add_mapping(tasks, process, mapping, tasks->horizon);
}

void tasks_read_mappings(struct tasks *tasks, struct process *process)
{
    process->mappings_read_at = clock_now();
    AUTO_BUFFER maps = {0};
    if (!process->target.import)
        process_handle_read_maps(&process->handle, &maps);
    for (struct cursor lines = cursor_over(buffer_span(&maps)); cursor_left(&lines);) {
        struct event_mapping mapping;
        if (proc_maps_parse_executable(cursor_until(&lines, '\n'), &mapping) &&
            !(mappings_find(&process->mappings, mapping.start) &&
              mappings_find(&process->mappings, mapping.start + mapping.size - 1)))
            add_mapping(tasks, process, &mapping, clock_now());
    }
}

void tasks_poll(struct tasks *tasks, struct process *process, enum poll_depth depth)
{
    const struct jit_source *map = process->feed.map;
    if (process->has_jit_memory)
        named_files_offer(&tasks->named_files, &process->feed);
    jit_feed_poll(&process->feed, depth, tasks->horizon);
    tasks->all_polled_at = MIN(tasks->all_polled_at, process->feed.polled_at);
    if (process->feed.map != map) {
        process_problems_check_map(process, &tasks->running, tasks->profile);
        set_up_tidy(&tasks->set_up, process, LEFTOVER_IN_TMP);
    }
}

void tasks_end(struct tasks *tasks, struct process *process, enum process_end end)
{
    enum walk_end unfinished = end == ENDS_BY_EXIT ? WALK_KERNEL_ONLY : WALK_CHAIN_MISSING;
    remove_thread(tasks, (uint32_t)process->target.pid, unfinished);
    if (process->thread_count)
        remove_threads(tasks, process, unfinished);
    process_stop_vms(process);
    if (end != ENDS_WITH_RECORDING)
        process_handle_end(&process->handle);
    stacks_end_process(tasks->stacks, process);
    process->has_ended = process->feed.has_ended = true;
    process->was_replaced = end == ENDS_BY_EXEC;
    map_remove(&tasks->running, (uint64_t)process->target.pid);
    if (may_have_announced(process)) {
        tasks_poll(tasks, process, POLL_KNOWN_FILES);
        jit_feed_use_buffers(&process->feed);
        tasks_poll(tasks, process, end == ENDS_BY_EXIT ? POLL_AFTER_EXIT : POLL_FOR_NEW_MAP);
    }
    set_up_tidy(&tasks->set_up, process, LEFTOVER_IN_TMP);
    set_up_tidy(&tasks->set_up, process, LEFTOVER_IN_WORKING_DIRECTORY);
}
