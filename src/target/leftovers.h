// Leftovers are the files that a runtime writes only because jitscope's set-up asked it to. These
// functions remove them.
//
// A file goes only if it has an expected name in an expected directory, is a regular file of the
// process's user, and was written after the process began. No symlink is followed to it.
#pragma once

#include "target/target.h"

enum leftover_place {
    LEFTOVER_IN_TMP,
    LEFTOVER_IN_WORKING_DIRECTORY,
    LEFTOVER_DUMP, // wherever it is mapped from, or else in /tmp
};

struct leftover {
    enum leftover_place place;
    char pattern[64]; // for fnmatch
};

struct leftover_directory {
    dev_t device;
    ino_t inode;
    int fd;
};

struct leftovers {
    VEC(struct leftover) expected;
    VEC(struct leftover_directory) working_directories;
};

void leftovers_deinit(struct leftovers *leftovers);
__attribute__((format(printf, 3, 4))) void
leftovers_expect(struct leftovers *leftovers, enum leftover_place place, const char *format, ...);
bool leftovers_has(const struct leftovers *leftovers, enum leftover_place place);
// Notes where the process is working now.
void leftovers_note_working_directory(struct leftovers *leftovers, const struct target *target);
// Notes where it was working, as told by the path of a file that it created there.
void leftovers_note_neighbour(struct leftovers *leftovers, const struct target *target,
                              struct span path);
void leftovers_remove(const struct leftovers *leftovers, const struct target *target,
                      enum leftover_place place);
// For a dump that the recorder has open, if it is an expected one.
void leftovers_remove_dump(const struct leftovers *leftovers, const struct target *target,
                           struct span path);
// For a file whose very name shows that only a recorder wanted it.
void leftovers_remove_from_tmp(struct span name, const struct target *target);
