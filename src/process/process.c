#include "process/process.h"

#include "jitcode/vm_source.h"
#include "process/binaries.h"
#include "process/moved_code.h"

#include <limits.h>
#include <unistd.h>

// A server may have dropped its privileges since they were last read. Only a process that has some
// can do that.
static const struct credentials *current_credentials(struct process *process)
{
    if (credentials_are_privileged(&process->target.credentials))
        target_refresh_status(&process->target);
    return &process->target.credentials;
}

static int open_for_vm(struct vm_files *files, const char *path)
{
    struct process *process = CONTAINER_OF(files, struct process, vm_files);
    char directory[PATH_MAX] = "";
    if (path[0] != '/' &&
        readlinkat(target_directory(&process->target), "cwd", directory, sizeof directory - 1) < 0)
        return -1;
    AUTO_FREE char *whole = memory_format("%s%s%s", directory, *directory ? "/" : "", path);
    return credentials_open_in_root(current_credentials(process), process->sources->own,
                                    process->target.root_fd, whole);
}

static void note_source_for_vm(struct vm_files *files, struct span path, struct span text)
{
    source_files_note_text(CONTAINER_OF(files, struct process, vm_files)->sources, path, text);
}

static void announce_for_vm(struct vm_announcer *announcer, const void *state, uint64_t item,
                            struct vm_code code, uint64_t time)
{
    struct process *process = CONTAINER_OF(announcer, struct process, vm_announcer);
    vec_each (vm, &process->vms) {
        if (vm->state == state)
            timeline_add(&process->feed.timeline,
                         (struct announcement){code.start, time, vm->functions, item,
                                               .size = (uint32_t)code.size});
    }
}

struct process *process_create(pid_t pid, const struct target *like, uint64_t seen_at,
                               struct feed_directory *directory, struct source_files *sources)
{
    struct process *process = memory_zeroed(1, sizeof *process);
    struct target *target = &process->target;
    bool is_in_namespace = like->inner_pid != like->pid;
    *target = *like;
    target->pid = pid;
    target->inner_pid = like->pid == pid ? like->inner_pid : is_in_namespace ? 0 : pid;
    process_handle_init(&process->handle, pid, seen_at);
    if (!target->import) {
        target->handle = &process->handle;
        target->memory = &process->handle.memory;
    }
    jit_feed_init(&process->feed, target, directory);
    process->sources = sources;
    process->vm_files = (struct vm_files){sources->follows_maps, open_for_vm, note_source_for_vm};
    return process;
}

void process_destroy(struct process *process)
{
    vec_each (vm, &process->vms) {
        jit_source_release(vm->functions);
        vm->runtime->reader->detach(vm->state);
    }
    vec_deinit(&process->vms);
    jit_feed_deinit(&process->feed);
    mappings_deinit(&process->mappings);
    leftovers_deinit(&process->leftovers);
    process_handle_close(&process->handle);
    free(process);
}

void process_attach_vm(struct process *process, struct vm vm)
{
    vec_each (known, &process->vms) {
        if (known->layout == vm.layout && known->bias == vm.bias)
            return;
    }
    if (!process->target.memory || process->vms.count == MOST_VM_TAGS)
        return;
    process->vm_announcer.announce = announce_for_vm;
    vm.state = vm.runtime->reader->attach(
        vm.layout, (struct vm_access){process->target.memory, &process->vm_files, vm.bias,
                                      process->target.start_time, &process->vm_announcer,
                                      &process->thread_ended_at});
    if (!vm.state)
        return;
    vm.functions = vm_source_create(vm.runtime, vm.state);
    vec_push(&process->vms, vm);
}

const struct vm_stack *process_vm_stack(const struct process *process, uint8_t *tag)
{
    vec_each (vm, &process->vms) {
        const struct runtime_reader *reader = vm->runtime->reader;
        const struct vm_stack *stack = reader->stack ? reader->stack(vm->state) : NULL;
        *tag = (uint8_t)(vm - process->vms.items + 1);
        if (stack)
            return stack;
    }
    return NULL;
}

void process_stop_vms(struct process *process)
{
    vec_each (vm, &process->vms) {
        if (vm->runtime->reader->stop)
            vm->runtime->reader->stop(vm->state);
    }
}

void process_inherit(struct process *child, struct process *parent, uint64_t time)
{
    child->parent = parent;
    child->has_run = true;
    child->is_hidden = parent->is_hidden;
    child->handle.vdso_start = parent->handle.vdso_start;
    child->runtimes = child->feed.runtimes = parent->runtimes;
    child->outdated_runtimes = parent->outdated_runtimes;
    child->feed.stream_list = parent->feed.stream_list;
    child->has_jit_memory = parent->has_jit_memory;
    mappings_copy(&child->mappings, &parent->mappings);
    jit_feed_fork(&child->feed, &parent->feed, time);
    vec_each (vm, &parent->vms)
        process_attach_vm(child, *vm);
}

static void follow_descriptor(struct process *process, const struct mapping *mapping)
{
    struct binary *binary = mapping->binary;
    if (!binary || !binary->module || process->target.import)
        return;
    // One that is not exported is worth looking for only in a process that generates code.
    uint64_t address =
        process->has_jit_memory ? binary_gdb_descriptor(binary) : binary->gdb_descriptor;
    if (address)
        jit_feed_add_descriptor(&process->feed, address + mapping_bias(mapping),
                                span_of(binary->module->path));
}

static void meet_binary(struct process *process, const struct mapping *mapping)
{
    struct binary *binary = mapping->binary;
    binary_offer_root(binary, &process->target);
    if (binary->stream_list)
        process->feed.stream_list = binary->stream_list + mapping_bias(mapping);
    process->feed.runtimes = process->runtimes |= binary->runtimes;
    process->outdated_runtimes |= binary->outdated_runtimes;
    vec_each (loaded, &binary->layouts)
        process_attach_vm(process, (struct vm){.runtime = loaded->runtime,
                                               .binary = binary,
                                               .layout = loaded->layout,
                                               .bias = mapping_bias(mapping)});
}

void process_add_mapping(struct process *process, const struct event_mapping *mapping,
                         struct binary *binary)
{
    struct mapping added = {mapping->start, mapping->start + mapping->size, mapping->file_offset,
                            binary, !binary && binaries_is_shared_memory(mapping->path)};
    if (span_is(mapping->path, "[vdso]"))
        process->handle.vdso_start = mapping->start;
    if (binary)
        meet_binary(process, &added);
    process->has_jit_memory |=
        binary ? mapping->is_writable : !span_is(mapping->path, "[vsyscall]");
    mappings_add(&process->mappings, added);
    // When a running process is listed, what is left of the file may come second.
    moved_code_reclaim(&process->mappings, process->target.memory, added.start - (binary != NULL));
    follow_descriptor(process, &added);
    if (process->has_jit_memory && !process->knows_descriptors) {
        process->knows_descriptors = true;
        vec_each (earlier, &process->mappings.sorted)
            follow_descriptor(process, earlier);
    }
}

void process_note_source(struct process *process, string_id path)
{
    if (source_files_is_new(process->sources, path))
        source_files_note(process->sources, process->target.root_fd, current_credentials(process),
                          path);
}

void process_forget_functions(struct process *process)
{
    vec_each (source, &process->feed.sources)
        jit_source_forget_functions(*source);
    vec_each (source, &process->feed.linker_sources)
        jit_source_forget_functions(*source);
    vec_each (vm, &process->vms) {
        jit_source_forget_functions(vm->functions);
        if (vm->runtime->reader->forget_functions)
            vm->runtime->reader->forget_functions(vm->state);
    }
    process->site_count = process->sampled_runtimes = 0;
    process->has_unnamed_code = process->has_unannounced_code = false;
}
