// A command is a list of arguments and an environment: as they are to be launched, or as a process
// has them.
#pragma once

#include "base/memory.h"
#include "base/span.h"

// Owned strings, always followed by a NULL as exec wants.
typedef VEC(char *) string_list;

struct command {
    string_list arguments, environment;
};

void command_init(struct command *command, char *const *arguments, char *const *environment);
// From the NUL-separated contents of /proc/PID/cmdline and environ.
void command_init_from_proc(struct command *command, struct span arguments,
                            struct span environment);
void command_deinit(struct command *command);
// "" if it is not set.
const char *command_get_variable(const struct command *command, const char *name);
bool command_has_variable(const struct command *command, const char *name);
bool command_variable_is(const struct command *command, const char *name, const char *value);
void command_set_variable(struct command *command, const char *name, const char *value);
// Leaves a value that the user has given.
void command_set_default(struct command *command, const char *name, const char *value);
// Puts `item` in front of a variable's list.
void command_prepend(struct command *command, const char *name, const char *item, char separator);
void command_insert_argument(struct command *command, size_t index, const char *argument);
size_t command_count_arguments_with(const struct command *command, const char *text);
