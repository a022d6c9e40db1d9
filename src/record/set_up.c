#include "record/set_up.h"

#include "capture/procfs.h"
#include "formats/recorder_mark.h"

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
    if (mark)
        command_set_variable(command, RECORDER_VARIABLE, mark);
}

void set_up_apply(struct set_up *set_up, struct command *command)
{
    switch_library_on(command);
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        set_up->obstacles[i] = runtimes[i]->set_up(command);
    set_up->is_applied = true;
    make_fallback(&set_up->fallback, command);
}

void set_up_deinit(struct set_up *set_up)
{
    command_deinit(&set_up->fallback);
}

static bool is_watched(const struct set_up *set_up, const struct process *process)
{
    return set_up->is_applied && process->runtime && process->runtime->expect_leftovers &&
           !process->knows_leftovers;
}

static void expect_leftovers(struct process *process, const struct command *command)
{
    process->runtime->expect_leftovers(command, process->target.inner_pid, &process->leftovers);
    process->knows_leftovers = true;
    leftovers_note_working_directory(&process->leftovers, &process->target);
}

void set_up_watch(const struct set_up *set_up, struct process *process)
{
    if (!is_watched(set_up, process))
        return;
    // Both are empty until the exec is done, and again from the exit on.
    AUTO_BUFFER arguments = {0};
    AUTO_BUFFER environment = {0};
    if (!procfs_read(process->target.pid, "environ", &environment) ||
        !procfs_read(process->target.pid, "cmdline", &arguments) || !environment.count ||
        !arguments.count)
        return;
    struct command command;
    command_init_from_proc(&command, buffer_span(&arguments), buffer_span(&environment));
    expect_leftovers(process, &command);
    command_deinit(&command);
}

void set_up_tidy(const struct set_up *set_up, struct process *process, enum leftover_place place)
{
    if (!process->has_ended)
        set_up_watch(set_up, process);
    if (is_watched(set_up, process))
        expect_leftovers(process, &set_up->fallback);
    leftovers_remove(&process->leftovers, &process->target, place);
}

void set_up_tidy_dump(const struct set_up *set_up, struct process *process, struct span path)
{
    struct span name = span_base_name(path);
    if (span_starts_with(name, RECORDER_DUMP_PREFIX)) {
        leftovers_remove_from_tmp(name, &process->target);
    } else if (process->runtime && process->runtime->expect_leftovers) {
        leftovers_note_neighbour(&process->leftovers, &process->target, path);
        set_up_tidy(set_up, process, LEFTOVER_IN_WORKING_DIRECTORY);
    }
}

static bool expects_leftovers_in(const struct process *process, enum leftover_place place)
{
    vec_each (leftover, &process->leftovers.expected) {
        if (leftover->place == place)
            return true;
    }
    return false;
}

void set_up_report_problems(const struct set_up *set_up, const struct process *process,
                            struct profile *profile)
{
    const struct runtime *runtime = process->runtime;
    if (!runtime || !runtime->switches || !process->has_jit_memory ||
        jit_feed_has(&process->feed, &jitdump_source_kind))
        return;
    if (jit_feed_has(&process->feed, &perf_map_source_kind)) {
        if (expects_leftovers_in(process, LEFTOVER_IN_WORKING_DIRECTORY))
            profile_warn(profile, "read-only directory",
                         "%s process %d could not write to its working directory, and may have "
                         "logged to its standard output instead. Start it in a directory that it "
                         "can write to, or record with --no-setup.",
                         runtime->name, process->target.pid);
        return;
    }
    const char *obstacle = NULL;
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        obstacle = runtimes[i] == runtime ? set_up->obstacles[i] : obstacle;
    if (obstacle)
        profile_warn(profile, runtime->name, "%s.", obstacle);
    else if (process->has_unnamed_code)
        profile_warn(profile, runtime->name,
                     "%s process %d does not announce its functions, so they have no names. "
                     "Restart it with `%s`, or let `jitscope record -- COMMAND` start it and set "
                     "it up.",
                     runtime->name, process->target.pid, runtime->switches);
}
