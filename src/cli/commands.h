// This header declares the subcommands. Each takes its arguments from its own name on, and returns
// the exit status.
#pragma once

#define DEFAULT_PROFILE_PATH "jitscope.data"

enum { EXIT_MISUSE = 2 };

int record_command(int count, char **arguments);
int report_command(int count, char **arguments);
int annotate_command(int count, char **arguments);
int compilations_command(int count, char **arguments);
int view_command(int count, char **arguments);
int diff_command(int count, char **arguments);
int top_command(int count, char **arguments);
int import_command(int count, char **arguments);
int export_command(int count, char **arguments);
int inspect_command(int count, char **arguments);
int doctor_command(int count, char **arguments);
