#include "capture/cgroup.h"

#include "base/cursor.h"
#include "base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define PROCESS_LIST "cgroup.procs"
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

enum { DEEPEST_NESTING = 32 };

bool cgroup_find_hierarchy(struct buffer *mount_point)
{
    mount_point->count = 0;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts) {
        memory_check_errno();
        return false;
    }
    bool is_version_1 = false;
    struct mntent entry, *mount;
    char line[2 * PATH_MAX];
    while (!is_version_1 && (mount = getmntent_r(mounts, &entry, line, sizeof line))) {
        is_version_1 = strcmp(mount->mnt_type, "cgroup") == 0 && hasmntopt(mount, "perf_event");
        if (is_version_1 || (!mount_point->count && strcmp(mount->mnt_type, "cgroup2") == 0)) {
            mount_point->count = 0;
            buffer_format(mount_point, "%s", mount->mnt_dir);
        }
    }
    endmntent(mounts);
    return mount_point->count;
}

static bool is_in_cgroup_file_system(int fd)
{
    struct statfs system;
    return fd >= 0 && fstatfs(fd, &system) == 0 &&
           (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC);
}

// A line of /proc/PID/cgroup is NUMBER:CONTROLLERS:PATH. Anything else is all path.
static struct span split_line(const char *given, struct span *controllers)
{
    struct cursor line = cursor_over(span_of(given));
    cursor_decimal(&line);
    bool has_number = !line.failed && cursor_accept(&line, ":");
    struct span named = cursor_until(&line, ':');
    bool is_line = has_number && cursor_peek(&line) == '/';
    *controllers = is_line ? named : span_of("");
    return is_line ? cursor_rest(&line) : span_of(given);
}

static int open_in_hierarchy(const char *given, struct error *error)
{
    struct span controllers, path = split_line(given, &controllers);
    AUTO_BUFFER full = {0};
    if (controllers.size && !span_contains(controllers, "perf_event")) {
        error_set(error,
                  "perf events do not follow the hierarchy of '%s'. Give the line of "
                  "/proc/PID/cgroup that names perf_event, or else the one that starts with 0::.",
                  given);
        return -1;
    }
    if (!cgroup_find_hierarchy(&full)) {
        error_set(error, "no cgroup file system that perf events follow is mounted here. Mount "
                         "cgroup2, or name the processes with -p.");
        return -1;
    }
    buffer_format(&full, "%s%.*s", span_starts_with(path, "/") ? "" : "/", SPAN_ARGS(path));
    AUTO_CLOSE int fd = open(buffer_text(&full), DIRECTORY_FLAGS);
    if (is_in_cgroup_file_system(fd))
        return io_take(&fd);
    if (fd >= 0 || errno == ENOENT || errno == ENOTDIR)
        error_set(error,
                  "there is no cgroup '%s', as a directory or as %s. `cat /proc/PID/cgroup` shows "
                  "the one that a process is in.",
                  given, buffer_text(&full));
    else
        error_set(error, "cannot open the cgroup %s: %s. Run jitscope as root.", buffer_text(&full),
                  strerror(errno));
    return -1;
}

int cgroup_open(const char *given, struct error *error)
{
    AUTO_CLOSE int fd = open(given, DIRECTORY_FLAGS);
    if (fd < 0 && errno == EACCES && given[0] == '/') {
        error_set(error, "cannot open the cgroup %s: %s. Run jitscope as root.", given,
                  strerror(errno));
        return -1;
    }
    return is_in_cgroup_file_system(fd) ? io_take(&fd) : open_in_hierarchy(given, error);
}

bool cgroup_exists(int fd)
{
    return faccessat(fd, PROCESS_LIST, F_OK, 0) == 0 || errno != ENOENT;
}

static void list_below(int parent_fd, const char *name, unsigned depth, thread_ids *processes)
{
    int fd = openat(parent_fd, name, DIRECTORY_FLAGS);
    DIR *directory = fd >= 0 ? fdopendir(fd) : NULL;
    if (!directory) {
        io_close(&fd);
        memory_check_errno();
        return;
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d/" PROCESS_LIST, fd);
    AUTO_BUFFER list = {0};
    io_read_file(path, &list);
    for (struct cursor lines = cursor_over(buffer_span(&list)); cursor_left(&lines);) {
        struct cursor line = cursor_over(cursor_until(&lines, '\n'));
        pid_t pid = (pid_t)cursor_decimal(&line);
        if (pid) // one outside our pid namespace is listed as 0
            vec_push(processes, pid);
    }
    for (struct dirent *entry; depth < DEEPEST_NESTING && (entry = readdir(directory));) {
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            list_below(fd, entry->d_name, depth + 1, processes);
    }
    closedir(directory);
}

void cgroup_list_processes(int fd, thread_ids *processes)
{
    list_below(fd, ".", 0, processes);
}
