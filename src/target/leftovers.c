#include "target/leftovers.h"

#include "base/io.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void leftovers_deinit(struct leftovers *leftovers)
{
    vec_each (directory, &leftovers->working_directories)
        io_close(&directory->fd);
    vec_deinit(&leftovers->working_directories);
    vec_deinit(&leftovers->expected);
}

void leftovers_expect(struct leftovers *leftovers, enum leftover_place place, const char *format,
                      ...)
{
    struct leftover leftover = {.place = place};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(leftover.pattern, sizeof leftover.pattern, format, arguments);
    va_end(arguments);
    vec_push(&leftovers->expected, leftover);
}

bool leftovers_has(const struct leftovers *leftovers, enum leftover_place place)
{
    vec_each (leftover, &leftovers->expected) {
        if (leftover->place == place)
            return true;
    }
    return false;
}

static void keep_directory(struct leftovers *leftovers, int fd)
{
    struct stat status;
    bool is_new = fd >= 0 && fstat(fd, &status) == 0;
    vec_each (known, &leftovers->working_directories)
        is_new = is_new && (known->device != status.st_dev || known->inode != status.st_ino);
    if (is_new)
        vec_push(&leftovers->working_directories,
                 (struct leftover_directory){status.st_dev, status.st_ino, fd});
    else
        io_close(&fd);
}

void leftovers_note_working_directory(struct leftovers *leftovers, const struct target *target)
{
    if (leftovers_has(leftovers, LEFTOVER_IN_WORKING_DIRECTORY))
        keep_directory(leftovers,
                       openat(target_directory(target), "cwd", O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static int open_directory_of(const struct target *target, struct span path)
{
    AUTO_FREE char *directory = memory_copy(path.data, path.size - span_base_name(path).size);
    return io_open_in_root(target->root_fd, directory, O_PATH | O_DIRECTORY);
}

void leftovers_note_neighbour(struct leftovers *leftovers, const struct target *target,
                              struct span path)
{
    if (leftovers_has(leftovers, LEFTOVER_IN_WORKING_DIRECTORY))
        keep_directory(leftovers, open_directory_of(target, path));
}

static void remove_file(int directory_fd, const char *name, const struct target *target)
{
    struct stat status;
    if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
        status.st_uid == target->credentials.user && !target_postdates(target, &status))
        unlinkat(directory_fd, name, 0);
}

static void remove_matches(int directory_fd, const char *pattern, const struct target *target)
{
    if (!strchr(pattern, '*')) {
        remove_file(directory_fd, pattern, target);
        return;
    }
    DIR *directory = io_open_directory(directory_fd, ".");
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            remove_file(directory_fd, entry->d_name, target);
    }
    closedir(directory);
}

void leftovers_remove(const struct leftovers *leftovers, const struct target *target,
                      enum leftover_place place)
{
    vec_each (leftover, &leftovers->expected) {
        if (leftover->place != place)
            continue;
        if (place != LEFTOVER_IN_WORKING_DIRECTORY) {
            AUTO_CLOSE int fd = io_open_in_root(target->root_fd, "/tmp", O_PATH | O_DIRECTORY);
            remove_matches(fd, leftover->pattern, target);
            continue;
        }
        vec_each (directory, &leftovers->working_directories)
            remove_matches(directory->fd, leftover->pattern, target);
    }
}

void leftovers_remove_dump(const struct leftovers *leftovers, const struct target *target,
                           struct span path)
{
    struct span base = span_base_name(path);
    AUTO_FREE char *name = memory_copy(base.data, base.size);
    vec_each (leftover, &leftovers->expected) {
        if (leftover->place == LEFTOVER_DUMP && fnmatch(leftover->pattern, name, 0) == 0) {
            AUTO_CLOSE int fd = open_directory_of(target, path);
            remove_file(fd, name, target);
        }
    }
}

void leftovers_remove_from_tmp(struct span name, const struct target *target)
{
    AUTO_FREE char *text = memory_copy(name.data, name.size);
    AUTO_CLOSE int fd = io_open_in_root(target->root_fd, "/tmp", O_PATH | O_DIRECTORY);
    remove_file(fd, text, target);
}
