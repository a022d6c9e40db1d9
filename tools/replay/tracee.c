#include "tracee.h"

#include "base/clock.h"
#include "capture/launch.h"
#include "capture/sampler.h"
#include "target/procfs.h"

#include <fnmatch.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS_AT_A_TIME = 1000, LONGEST_PAUSE_US = 2000 };

#define LONGEST_SEARCH (120 * SECOND)

bool tracee_start(struct tracee *tracee, char *const *command, struct error *error)
{
    sigset_t mask;
    sigemptyset(&mask);
    struct launch launch;
    if (!launch_prepare(&launch, command, environ, &mask, error) ||
        !launch_release(&launch, command[0], error))
        return false;
    tracee->pid = launch.pid;
    return true;
}

void tracee_deinit(struct tracee *tracee)
{
    buffer_deinit(&tracee->stack);
    if (!tracee->pid)
        return;
    AUTO_FREE char *map = memory_format("/tmp/perf-%d.map", tracee->pid);
    kill(tracee->pid, SIGKILL);
    unlink(map);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
}

bool place_has_stack(const struct place *place, struct span names)
{
    AUTO_BUFFER stack = {0};
    for (struct cursor lines = cursor_over(names); cursor_left(&lines);) {
        struct span name = cursor_until(&lines, '\n');
        AUTO_FREE char *inner = memory_format("%s", buffer_text(&stack));
        stack.count = 0;
        buffer_format(&stack, "%.*s%s%s", SPAN_ARGS(name), *inner ? ";" : "", inner);
    }
    return fnmatch(place->stack, buffer_text(&stack), 0) == 0;
}

struct search {
    struct tracee *tracee;
    const struct place *place;
    struct recorder recorder;
    struct process *process;
};

static bool read_registers(struct thread_state *state)
{
    struct user_regs_struct user;
    if (ptrace(PTRACE_GETREGSET, (pid_t)state->tid, NT_PRSTATUS,
               &(struct iovec){&user, sizeof user}) != 0)
        return false;
#define COPY_REGISTER(number, field, name) registers_set(&state->registers, number, user.field);
    EACH_REGISTER(COPY_REGISTER)
    return true;
}

static bool is_at_instruction(const struct search *search, const char *pattern)
{
    uint64_t pc = search->tracee->state.registers.values[REGISTER_PC];
    AUTO_BUFFER code = {0};
    AUTO_BUFFER text = {0};
    target_read_memory(&search->process->target, pc, LONGEST_INSTRUCTION, &code);
    arch_of_host()->format(buffer_span(&code), pc, SYNTAX_INTEL, NULL, &text);
    return fnmatch(pattern, buffer_text(&text), 0) == 0;
}

static bool is_at_place(struct search *search)
{
    struct tracee *tracee = search->tracee;
    if (!read_registers(&tracee->state) || !is_at_instruction(search, search->place->instruction))
        return false;
    target_read_memory(&search->process->target, tracee->state.registers.values[REGISTER_SP],
                       LARGEST_STACK_COPY, &tracee->stack);
    tracee->state.stack = buffer_span(&tracee->stack);
    AUTO_BUFFER names = {0};
    recorder_describe_stack(&search->recorder,
                            recorder_walk_copy(&search->recorder, &tracee->state), false, &names);
    return place_has_stack(search->place, buffer_span(&names));
}

// Leaves the thread stopped if it comes to the place.
static bool step_thread(struct search *search, pid_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0 ||
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0)
        return false;
    search->tracee->state.tid = (uint32_t)tid;
    int status;
    for (int step = 0; waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status); step++) {
        long signal = status >> 16 || WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
        if (!signal && is_at_place(search))
            return true;
        // A system call may block for ever. Saved flags would keep the bit that makes a thread
        // step, and end the program when it restores them. An exclusive store never succeeds.
        bool goes_on = step < STEPS_AT_A_TIME && !is_at_instruction(search, "syscall") &&
                       !is_at_instruction(search, "svc *") &&
                       !is_at_instruction(search, "pushf*") &&
                       !is_at_instruction(search, "ld*xr *");
        ptrace(goes_on ? PTRACE_SINGLESTEP : PTRACE_DETACH, tid, NULL, (void *)signal);
        if (!goes_on)
            break;
    }
    return false;
}

static bool step_running_threads(struct search *search)
{
    int directory = target_directory(&search->process->target);
    thread_ids threads = {0};
    procfs_list_threads(directory, &threads);
    bool is_found = false;
    vec_each (tid, &threads)
        is_found = is_found || (!procfs_is_sleeping(directory, *tid) && step_thread(search, *tid));
    vec_deinit(&threads);
    return is_found;
}

bool tracee_stop_at(struct tracee *tracee, const struct place *place, struct error *error)
{
    usleep((useconds_t)(place->after * 1e6));
    struct search search = {.tracee = tracee, .place = place};
    recorder_init(&search.recorder);
    struct tasks *tasks = &search.recorder.pipeline.tasks;
    search.process = tasks_adopt(tasks, (uint32_t)tracee->pid);
    tracee->state.pid = (uint32_t)tracee->pid;
    bool is_found = false;
    for (uint64_t deadline = clock_now() + LONGEST_SEARCH;
         !is_found && search.process && !process_handle_has_exited(&search.process->handle) &&
         clock_now() < deadline;) {
        usleep((useconds_t)(clock_now() % LONGEST_PAUSE_US));
        tasks_read_mappings(tasks, search.process);
        is_found = step_running_threads(&search);
    }
    recorder_deinit(&search.recorder);
    return is_found ||
           error_set(error, "the program was not seen at that place, in two minutes or before it "
                            "exited. Check the patterns, and that ptrace is permitted");
}
