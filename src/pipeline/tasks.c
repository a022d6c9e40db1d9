#include "pipeline/tasks.h"

#include "base/clock.h"
#include "formats/proc_maps.h"
#include "pipeline/process_problems.h"
#include "runtimes/hotspot/jvm.h"
#include "stackwalk/naming.h"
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
            (linker->user == 0 || linker->user == target->user))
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
        .binaries = {.profile = profile, .debug_directory = debug_directory},
        .self = {.pid = getpid(), .inner_pid = getpid(), .user = geteuid(), .root_fd = -1},
    };
    target_refresh(&tasks->self, &tasks->roots);
}

static void destroy_process(struct process *process)
{
    site_table_deinit(&process->sites);
    jvm_destroy(process->jvm);
    map_each (page, &process->kept_pages)
        free(page->pointer);
    map_deinit(&process->kept_pages);
    jit_feed_deinit(&process->feed);
    mappings_deinit(&process->mappings);
    leftovers_deinit(&process->leftovers);
    free(process);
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
    thread_ids doomed = {0};
    map_each (slot, &tasks->threads) {
        if (!process || ((struct thread *)slot->pointer)->process == process)
            vec_push(&doomed, (pid_t)slot->key);
    }
    vec_each (tid, &doomed)
        remove_thread(tasks, (uint32_t)*tid, end);
    vec_deinit(&doomed);
}

void tasks_deinit(struct tasks *tasks)
{
    remove_threads(tasks, NULL, WALK_CHAIN_MISSING);
    while (tasks->processes.count)
        destroy_process(tasks->processes.items[--tasks->processes.count]);
    vec_deinit(&tasks->processes);
    map_deinit(&tasks->running);
    map_deinit(&tasks->threads);
    binaries_deinit(&tasks->binaries);
    map_deinit(&tasks->sources.seen);
    target_roots_deinit(&tasks->roots);
    set_up_deinit(&tasks->set_up);
}

// `like` gives the user and the root, in case the process is already gone.
static struct target find_target(struct tasks *tasks, pid_t pid, const struct target *like,
                                 uint64_t start_time)
{
    bool is_in_namespace = like->inner_pid != like->pid;
    pid_t inner_pid = like->pid == pid ? like->inner_pid : is_in_namespace ? 0 : pid;
    struct target target = {pid, inner_pid, like->user, like->root_fd, start_time, like->import};
    // With a pid from one namespace and a root from another, its map would be a stranger's.
    if (!target_refresh(&target, &tasks->roots) && target.inner_pid != pid &&
        target.root_fd == tasks->self.root_fd)
        target.inner_pid = 0;
    return target;
}

static struct process *add_process(struct tasks *tasks, uint32_t pid, const struct target *like,
                                   uint64_t start_time)
{
    struct process *process = memory_zeroed(1, sizeof *process);
    if (!process || !vec_push(&tasks->processes, process)) {
        free(process);
        return NULL;
    }
    process->target = find_target(tasks, (pid_t)pid, like, start_time);
    process->serial = ++tasks->process_count;
    process->sources = &tasks->sources;
    jit_feed_init(&process->feed, &process->target, &tasks->feeds);
    process->row = profile_append(&tasks->profile->processes, (struct profile_process){.pid = pid});
    map_set_pointer(&tasks->running, pid, process);
    return process;
}

static struct thread *add_thread(struct tasks *tasks, struct process *process, uint32_t tid,
                                 struct span name)
{
    remove_thread(tasks, tid, WALK_CHAIN_MISSING);
    struct thread *thread = process ? memory_zeroed(1, sizeof *thread) : NULL;
    if (!thread || !map_set_pointer(&tasks->threads, tid, thread)) {
        free(thread);
        return NULL;
    }
    thread->process = process;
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
        procfs_read_thread_name(process->target.pid, tid, &name);
    return add_thread(tasks, process, (uint32_t)tid, buffer_span(&name));
}

void tasks_refresh(struct tasks *tasks, struct process *process)
{
    thread_ids threads = {0};
    procfs_list_threads(process->target.pid, &threads);
    if (threads.count && process->thread_count)
        remove_threads(tasks, process, WALK_CHAIN_MISSING);
    vec_each (tid, &threads)
        adopt_thread(tasks, process, *tid);
    vec_deinit(&threads);
    tasks_read_mappings(tasks, process);
}

static struct process *adopt_process(struct tasks *tasks, uint32_t pid)
{
    if (tasks->self.import)
        return add_process(tasks, pid, &tasks->self, 0);
    struct process *process = add_process(tasks, pid, &tasks->self, procfs_start_time((pid_t)pid));
    if (!process)
        return NULL;
    tasks_refresh(tasks, process);
    process->is_hidden = !process->mappings.sorted.count;
    return process;
}

void tasks_adopt(struct tasks *tasks, uint32_t pid)
{
    if (!map_get(&tasks->running, pid) && procfs_is_running((pid_t)pid))
        adopt_process(tasks, pid);
}

struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct thread *thread = map_get_pointer(&tasks->threads, tid);
    if (thread && thread->process->target.pid == (pid_t)pid)
        return thread;
    struct process *process = map_get_pointer(&tasks->running, pid);
    if (!process && (process = adopt_process(tasks, pid)))
        return tasks_thread(tasks, pid, tid);
    return process ? adopt_thread(tasks, process, (pid_t)tid) : NULL;
}

void tasks_handle_fork(struct tasks *tasks, const struct event *event)
{
    struct thread *creator = tasks_thread(tasks, event->parent.pid, event->parent.tid);
    if (!creator)
        return;
    struct span name =
        profile_text(tasks->profile, tasks->profile->threads.items[creator->row].name);
    struct process *parent = creator->process;
    if (event->pid == event->parent.pid) {
        add_thread(tasks, parent, event->tid, name);
        // A new thread may be a new instance of the runtime, with files of its own.
        leftovers_note_working_directory(&parent->leftovers, &parent->target);
        return;
    }

    struct process *same_pid = map_get_pointer(&tasks->running, event->pid);
    if (same_pid)
        tasks_end(tasks, same_pid, true);
    // A parent that has just made namespaces for its child has often entered one itself.
    if (!tasks->self.import && !procfs_is_running((pid_t)event->pid))
        target_refresh(&parent->target, &tasks->roots);
    struct process *child = add_process(tasks, event->pid, &parent->target, event->time);
    if (!child)
        return;
    child->parent = parent;
    child->has_run = true;
    child->is_hidden = parent->is_hidden;
    child->runtime = child->feed.runtime = parent->runtime;
    child->feed.stream_list = parent->feed.stream_list;
    child->has_jit_memory = parent->has_jit_memory;
    mappings_copy(&child->mappings, &parent->mappings);
    jit_feed_fork(&child->feed, &parent->feed, event->time);
    add_thread(tasks, child, event->tid, name);
}

void tasks_handle_exec(struct tasks *tasks, const struct event *event)
{
    struct process *before = map_get_pointer(&tasks->running, event->pid);
    if (before)
        tasks_end(tasks, before, false);
    // The pid, and so the right to its perf map, dates from the fork.
    uint64_t start_time = before               ? before->target.start_time
                          : tasks->self.import ? 0
                                               : procfs_start_time((pid_t)event->pid);
    struct process *after = add_process(tasks, event->pid, before ? &before->target : &tasks->self,
                                        start_time ? start_time : event->time);
    if (after && before)
        jit_feed_exec(&after->feed, &before->feed, event->time);
    else if (after)
        after->feed.map_sought_at = event->time;
    add_thread(tasks, after, event->tid, event->name);
}

void tasks_handle_exit(struct tasks *tasks, const struct event *event)
{
    remove_thread(tasks, event->tid, WALK_KERNEL_ONLY);
    struct process *process = map_get_pointer(&tasks->running, event->pid);
    if (process && !process->thread_count)
        tasks_end(tasks, process, true);
}

static void follow_descriptor(struct tasks *tasks, struct process *process,
                              const struct mapping *mapping)
{
    struct binary *binary = mapping->binary;
    if (!binary || process->target.import)
        return;
    // One that is not exported is worth looking for only in a process that generates code.
    uint64_t address =
        process->has_jit_memory ? binary_gdb_descriptor(binary) : binary->gdb_descriptor;
    if (address)
        jit_feed_add_descriptor(
            &process->feed, address + mapping_bias(mapping),
            profile_text(tasks->profile, tasks->profile->modules.items[binary->row].path));
}

// A dump is named jit-PID.dump, after the pid that its writer sees.
static pid_t pid_in_dump_name(struct span path)
{
    struct cursor name = cursor_over(span_base_name(path));
    uint64_t pid = cursor_accept(&name, "jit-") ? cursor_decimal(&name) : 0;
    return cursor_accept(&name, ".dump") && pid <= INT32_MAX ? (pid_t)pid : 0;
}

static void meet_runtime(struct tasks *tasks, struct process *process,
                         const struct mapping *mapping)
{
    const struct runtime *host = process->runtime;
    process->runtime = mapping->binary->runtime;
    if (process->runtime == &hotspot_runtime && !process->jvm && !process->target.import)
        process->jvm = jvm_create(process, mapping->binary, mapping_bias(mapping));
    set_up_watch(&tasks->set_up, process);
    // Julia may load Python, and names that only their own runtime can read must stay readable.
    if (host && host->has_plain_names && !process->runtime->has_plain_names && !process->jvm)
        process->runtime = host;
    process->feed.runtime = process->runtime;
}

static void add_mapping(struct tasks *tasks, struct process *process,
                        const struct event_mapping *mapping, uint64_t time)
{
    const struct import_context *past = process->target.import;
    struct mapped_file file = binaries_identify(&tasks->binaries, &process->target, process->serial,
                                                mapping, past ? past->recorded_until : time);
    if (file.binary)
        binary_offer_root(file.binary, &process->target);
    // A server may have changed its user or its root since its exec.
    if (!file.binary && (!process->has_jit_memory || file.dump_fd >= 0))
        target_refresh(&process->target, &tasks->roots);
    if (file.dump_fd >= 0) {
        if (!process->target.inner_pid)
            process->target.inner_pid = pid_in_dump_name(mapping->path);
        jit_feed_add_dump(&process->feed, file.dump_fd, mapping->path);
        tasks->all_polled_at = 0;
        if (!past)
            set_up_tidy_dump(&tasks->set_up, process, mapping->path);
    }
    struct mapping added = {mapping->start, mapping->start + mapping->size, mapping->file_offset,
                            file.binary};
    if (file.binary && file.binary->stream_list)
        process->feed.stream_list = file.binary->stream_list + mapping_bias(&added);
    if (file.binary && file.binary->runtime)
        meet_runtime(tasks, process, &added);
    process->has_jit_memory |=
        file.binary ? mapping->is_writable : !span_is(mapping->path, "[vsyscall]");
    mappings_add(&process->mappings, added);
    follow_descriptor(tasks, process, &added);
    if (process->has_jit_memory && !process->knows_descriptors) {
        process->knows_descriptors = true;
        vec_each (earlier, &process->mappings.sorted)
            follow_descriptor(tasks, process, earlier);
    }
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
        procfs_read(process->target.pid, "maps", &maps);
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
    jit_feed_poll(&process->feed, depth, tasks->horizon);
    tasks->all_polled_at = MIN(tasks->all_polled_at, process->feed.polled_at);
    if (process->feed.map != map) {
        process_problems_check_map(process, &tasks->running, tasks->profile);
        set_up_tidy(&tasks->set_up, process, LEFTOVER_IN_TMP);
    }
}

static bool may_have_announced(const struct process *process)
{
    return process->has_jit_memory || process->has_unnamed_code || process->runtime;
}

void tasks_end(struct tasks *tasks, struct process *process, bool has_exited)
{
    enum walk_end unfinished = has_exited ? WALK_KERNEL_ONLY : WALK_CHAIN_MISSING;
    remove_thread(tasks, (uint32_t)process->target.pid, unfinished);
    if (process->thread_count)
        remove_threads(tasks, process, unfinished);
    if (process->jvm)
        jvm_agent_give_up(process->jvm);
    bpf_rows_forget(&tasks->stacks->rows, process);
    process->has_ended = process->feed.has_ended = true;
    map_remove(&tasks->running, (uint64_t)process->target.pid);
    if (may_have_announced(process)) {
        tasks_poll(tasks, process, POLL_KNOWN_FILES);
        jit_feed_use_buffers(&process->feed);
        tasks_poll(tasks, process, has_exited ? POLL_AFTER_EXIT : POLL_FOR_NEW_MAP);
    }
    set_up_tidy(&tasks->set_up, process, LEFTOVER_IN_TMP);
    set_up_tidy(&tasks->set_up, process, LEFTOVER_IN_WORKING_DIRECTORY);
}

// The events from before it was found gone must be handled first.
void tasks_end_vanished(struct tasks *tasks)
{
    vec_each (item, &tasks->processes) {
        struct process *process = *item;
        if (process->has_ended)
            continue;
        if (process->found_gone_at && process->found_gone_at < tasks->horizon)
            tasks_end(tasks, process, true);
        else if (!process->found_gone_at && !procfs_exists(process->target.pid))
            process->found_gone_at = clock_now();
    }
}

// Its last names may be in a buffer of an ancestor that is still running.
static bool may_get_more_names(const struct process *process)
{
    if (!process->has_ended || process->feed.children.count)
        return true;
    for (const struct process *ancestor = process->parent; ancestor; ancestor = ancestor->parent) {
        if (site_table_count(&process->sites) && !ancestor->has_ended &&
            ancestor->feed.sources.count)
            return true;
    }
    return false;
}

void tasks_report_problems(struct tasks *tasks, const struct process *process)
{
    if (tasks->is_cpu_wide && !site_table_count(&process->sites))
        return;
    if (may_have_announced(process))
        jit_feed_report_problems(&process->feed, process->has_unannounced_code, tasks->profile);
    set_up_report_problems(&tasks->set_up, process, tasks->profile);
    if (process->jvm)
        jvm_report_problems(process->jvm, tasks->profile);
    process_problems_report(process, tasks->is_cpu_wide, tasks->profile);
}

// Children first, since a parent stays for as long as it has any. Returns whether one that was let
// go had unnamed code.
static bool let_go(struct tasks *tasks, bool (*must_stay)(const struct process *process))
{
    bool had_unnamed_code = false;
    for (size_t i = tasks->processes.count; i-- > 0;) {
        struct process *process = tasks->processes.items[i];
        if (must_stay(process))
            continue;
        had_unnamed_code |= process->has_unannounced_code;
        tasks_report_problems(tasks, process);
        destroy_process(process);
        tasks->processes.items[i] = NULL;
    }
    size_t kept = 0;
    vec_each (process, &tasks->processes) {
        if (*process)
            tasks->processes.items[kept++] = *process;
    }
    tasks->processes.count = kept;
    return had_unnamed_code;
}

static bool is_needed_or_holds_no_file(const struct process *process)
{
    return !process->has_ended || process->feed.children.count ||
           !(process->feed.has_files || process->leftovers.working_directories.count);
}

bool tasks_give_up_waiting(struct tasks *tasks)
{
    return let_go(tasks, is_needed_or_holds_no_file);
}

void tasks_settle(struct tasks *tasks)
{
    // Parents first here, since their files name their children's code too.
    vec_each (item, &tasks->processes) {
        struct process *process = *item;
        if (may_have_announced(process))
            tasks_poll(tasks, process, process->has_ended ? POLL_KNOWN_FILES : POLL_FOR_NEW_MAP);
        naming_catch_up(tasks->profile, process);
    }
    let_go(tasks, may_get_more_names);
}
