#include "pipeline/set_up.h"

#include "base/text.h"
#include "formats/recorder_mark.h"
#include "pipeline/hazards.h"
#include "pipeline/sweep.h"
#include "target/procfs.h"

#include <unistd.h>

// Any flag anywhere in the command might reach a runtime. Assuming that all do errs on the side of
// keeping files.
static void make_fallback(struct command *fallback, const struct command *command)
{
    command_init(fallback, (char *[]){command->arguments.items[0], NULL},
                 command->environment.items);
    vec_each (argument, &command->arguments) {
        for (struct cursor words = cursor_over(span_of(*argument)); cursor_left(&words);) {
            AUTO_BUFFER word = {0};
            struct span text = cursor_until(&words, ' ');
            buffer_append(&word, text.data, text.size);
            if (span_starts_with(text, "--") && text.size > 2)
                command_insert_argument(fallback, fallback->arguments.count, buffer_text(&word));
        }
    }
}

static void switch_library_on(struct command *command)
{
    struct stat namespace = {.st_ino = 1};
    stat("/proc/self/ns/pid", &namespace);
    AUTO_FREE char *mark = memory_format("%d@%ju", getpid(), (uintmax_t) namespace.st_ino);
    command_set_variable(command, RECORDER_VARIABLE, mark);
}

static const char *set_up_runtime(struct set_up *set_up, const struct runtime *runtime,
                                  struct command *command)
{
    if (!runtime->hook.name)
        return runtime->set_up ? runtime->set_up(command) : NULL;
    const char *directory =
        hook_directory_add(&set_up->hooks, runtime->hook.name, span_of(runtime->hook.text));
    if (!directory)
        return "Generated code has no names, because setting its runtime up takes a file in /tmp, "
               "which cannot be written to. Make /tmp writable";
    runtime->hook.point_to(command, directory);
    return NULL;
}

static size_t index_of(const struct runtime *runtime)
{
    return runtime_set_first(runtime_set_of(runtime));
}

void set_up_apply(struct set_up *set_up, struct command *command, bool is_requested)
{
    each_runtime (runtime, is_requested ? 0 : all_runtimes)
        set_up->is_withheld |= runtime->is_started_by && runtime->is_started_by(command);
    if (set_up->is_withheld)
        return;
    set_up->is_nested = command_has_variable(command, RECORDER_VARIABLE);
    switch_library_on(command);
    set_up->runtimes = is_requested
                           ? all_runtimes
                           : all_runtimes & ~runtimes_with(all_runtimes, IS_SET_UP_ON_REQUEST);
    struct hazards hazards = hazards_find(command, is_requested);
    each_runtime (runtime, set_up->runtimes) {
        const char *hazard = runtime->traits & NEEDS_TMP ? hazards.to_tmp : NULL;
        if (!hazard && runtime->traits & NEEDS_WRITABLE_CODE)
            hazard = hazards.to_writable_code;
        set_up->hazards[index_of(runtime)] = hazard;
        if (!hazard)
            set_up->obstacles[index_of(runtime)] = set_up_runtime(set_up, runtime, command);
    }
    set_up->is_applied = true;
    make_fallback(&set_up->fallback, command);
}

void set_up_events(struct command *command, vm_event_set events)
{
    each_runtime (runtime, events ? all_runtimes : 0) {
        if (runtime->set_up_events)
            runtime->set_up_events(command, events);
    }
}

void set_up_deinit(struct set_up *set_up)
{
    command_deinit(&set_up->fallback);
    hook_directory_remove(&set_up->hooks, set_up->is_outlived);
}

// Whether it has a runtime that is yet to say which files it leaves.
static bool is_watched(const struct set_up *set_up, const struct process *process)
{
    return set_up->is_applied && process->runtimes != process->asked_for_leftovers;
}

static void expect_leftovers(struct process *process, const struct command *command)
{
    each_runtime (runtime, process->runtimes & ~process->asked_for_leftovers) {
        if (runtime->expect_leftovers)
            runtime->expect_leftovers(command, process->target.inner_pid, &process->leftovers);
    }
    process->asked_for_leftovers = process->runtimes;
    leftovers_note_working_directory(&process->leftovers, &process->target);
}

void set_up_watch(const struct set_up *set_up, struct process *process)
{
    if (!is_watched(set_up, process))
        return;
    // Both are empty until the exec is done, and again from the exit on.
    AUTO_BUFFER arguments = {0};
    AUTO_BUFFER environment = {0};
    if (!procfs_read(target_directory(&process->target), "environ", &environment) ||
        !procfs_read(target_directory(&process->target), "cmdline", &arguments) ||
        !environment.count || !arguments.count)
        return;
    struct command command;
    command_init_from_proc(&command, buffer_span(&arguments), buffer_span(&environment));
    expect_leftovers(process, &command);
    process->has_other_recorder = !command_variable_is(
        &command, RECORDER_VARIABLE, command_get_variable(&set_up->fallback, RECORDER_VARIABLE));
    command_deinit(&command);
}

static void learn_leftovers(const struct set_up *set_up, struct process *process)
{
    if (!process->has_ended)
        set_up_watch(set_up, process);
    if (is_watched(set_up, process))
        expect_leftovers(process, &set_up->fallback);
}

// Another recorder may not have opened them yet.
static bool must_keep_files(const struct set_up *set_up, const struct process *process)
{
    return !process->has_ended && (set_up->is_nested || process->has_other_recorder);
}

void set_up_tidy(const struct set_up *set_up, struct process *process, enum leftover_place place)
{
    learn_leftovers(set_up, process);
    if (!process->has_ended && runtimes_with(process->runtimes, REOPENS_MAP)) {
        if (process->feed.map && leftovers_has(&process->leftovers, place))
            sweep_note(&set_up->hooks, process->feed.map->path,
                       process->feed.map->file.position.inode);
    } else if (!must_keep_files(set_up, process)) {
        leftovers_remove(&process->leftovers, &process->target, place);
    }
    if (process->has_ended && place == LEFTOVER_IN_TMP)
        leftovers_remove(&process->leftovers, &process->target, LEFTOVER_DUMP);
}

void set_up_tidy_dump(const struct set_up *set_up, struct process *process, struct span path)
{
    struct span name = span_base_name(path);
    if (span_starts_with(name, RECORDER_DUMP_PREFIX)) {
        leftovers_remove_from_tmp(name, &process->target);
        return;
    }
    learn_leftovers(set_up, process);
    leftovers_note_neighbour(&process->leftovers, &process->target, path);
    if (must_keep_files(set_up, process))
        return;
    leftovers_remove(&process->leftovers, &process->target, LEFTOVER_IN_WORKING_DIRECTORY);
    leftovers_remove_dump(&process->leftovers, &process->target, path);
}

// Nothing can take the switch back, and no tool shows a file that has no name.
void set_up_leave_running(struct set_up *set_up, const struct process *process,
                          struct profile *profile)
{
    set_up->is_outlived = true;
    if (!process->leftovers.expected.count)
        return;
    uint64_t size = 0;
    vec_each (source, &process->feed.sources)
        size += (*source)->file.size;
    if (process->feed.has_files)
        profile_warn(profile, "outlived",
                     "Process %d is still running, with a switch that jitscope gave it. It goes on "
                     "writing its code to a deleted file, now %s, whose space comes back only when "
                     "it exits. Restart it, and use `--no-setup` for programs that stay.",
                     process->target.pid, text_bytes(size).text);
}

static char *explain_silence(const struct set_up *set_up, const struct process *process,
                             const struct runtime *runtime)
{
    const char *launch = set_up->is_withheld || runtime->traits & IS_SET_UP_ON_REQUEST
                             ? "let `jitscope record --setup -- COMMAND` start it and set it up"
                             : "let `jitscope record -- COMMAND` start it and set it up";
    bool lacks_set_up =
        !(set_up->runtimes & runtime_set_of(runtime)) && (runtime->set_up || runtime->hook.name);
    const char *cause =
        process->outdated_runtimes & runtime_set_of(runtime) ? runtime->advice.outdated : NULL;
    if (cause)
        return memory_format("%s%s%s.", cause, lacks_set_up ? ", and " : "",
                             lacks_set_up ? launch : "");
    if (set_up->hazards[index_of(runtime)])
        return memory_format("%s's functions have no names. The switch that gives them was left "
                             "out, since it could make the program fail: %s.",
                             runtime->name, set_up->hazards[index_of(runtime)]);
    if (set_up->obstacles[index_of(runtime)])
        return memory_format("%s.", set_up->obstacles[index_of(runtime)]);
    return memory_format("%s process %d does not announce its functions, so they have no names. "
                         "Restart it with `%s`%s%s.",
                         runtime->name, process->target.pid, runtime->switches,
                         lacks_set_up ? ", or " : "", lacks_set_up ? launch : "");
}

// Many programs link an interpreter that they hardly use, so this is no warning: a view shows it if
// the interpreter took much time. The busiest process speaks for all, unless it only launched
// another program.
void set_up_leave_advice(const struct process *process, const struct runtime *runtime,
                         const char *text, struct profile *profile)
{
    AUTO_FREE char *key = memory_format(FACT_ADVICE_PREFIX "%s", runtime->name);
    if (process->sampled_runtimes & runtime_set_of(runtime) && !process->was_replaced &&
        process->sample_count >= profile_fact(profile, key)->number)
        profile_set_fact(profile, key, process->sample_count, text);
}

static void report_runtime(const struct set_up *set_up, const struct process *process,
                           const struct runtime *runtime, struct profile *profile)
{
    const struct jit_feed *feed = &process->feed;
    bool has_dump = jit_feed_has(feed, &jitdump_source_kind);
    bool has_map = jit_feed_has(feed, &perf_map_source_kind);
    if (has_map && !has_dump && runtime->traits & WRITES_TO_WORKING_DIRECTORY &&
        leftovers_has(&process->leftovers, LEFTOVER_IN_WORKING_DIRECTORY))
        profile_warn(profile, "read-only directory",
                     "%s process %d could not write to its working directory, and may have "
                     "logged to its standard output instead. Start it in a directory that it "
                     "can write to, or record with --no-setup.",
                     runtime->name, process->target.pid);
    bool is_outdated = process->outdated_runtimes & runtime_set_of(runtime);
    // A reader says for itself what it could not read.
    if (!runtime->switches || ((has_dump || has_map) && !is_outdated) ||
        (runtime->reader && process->vms.count))
        return;
    AUTO_FREE char *text = explain_silence(set_up, process, runtime);
    bool was_left_out = set_up->obstacles[index_of(runtime)] || set_up->hazards[index_of(runtime)];
    if (runtime->traits & INTERPRETS_UNSEEN)
        set_up_leave_advice(process, runtime, text, profile);
    else if ((was_left_out && process->has_jit_memory) ||
             (process->has_unannounced_code && !feed->code->all.count))
        profile_warn(profile, runtime->name, "%s", text);
}

void set_up_report_problems(const struct set_up *set_up, const struct process *process,
                            struct profile *profile)
{
    each_runtime (runtime, process->runtimes)
        report_runtime(set_up, process, runtime, profile);
}
