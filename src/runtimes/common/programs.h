// These functions look at the programs that a command may start, without running any.
#pragma once

#include "runtimes/common/command.h"

// The real path of the program of that name which the command names, or else has on its PATH.
// NULL if there is none. The caller frees it.
char *program_find(const struct command *command, const char *name);
// Whether an executable was built without this constant. False for a file that is no executable.
bool program_lacks_text(const char *path, const char *text);
// Whether the text is in the command's arguments, or in a shell script that it runs.
bool program_mentions(const struct command *command, const char *text);
// Whether the command's program is a script whose first line names this interpreter.
bool program_is_script_for(const struct command *command, const char *interpreter);
