#include "pipeline/sweep.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/io.h"
#include "formats/recorder_mark.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// By then, a recorder that is alive has taken its lock.
#define TIME_TO_LOCK (2 * SECOND)

// A note is an empty file in the hook directory, named INODE.NAME.
void sweep_note(const struct hook_directory *hooks, const char *path, uint64_t inode)
{
    AUTO_FREE char *note =
        memory_format("%s/%" PRIu64 ".%s", hooks->path, inode, span_base_name(span_of(path)).data);
    if (*hooks->path)
        mknod(note, S_IFREG | 0400, 0);
}

static void remove_noted(int tmp, const char *note)
{
    struct cursor text = cursor_over(span_of(note));
    uint64_t inode = cursor_decimal(&text);
    struct stat status;
    if (cursor_accept(&text, ".") &&
        fstatat(tmp, note + text.offset, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_ino == inode)
        unlinkat(tmp, note + text.offset, 0);
}

static bool is_in_some_environment(const char *name)
{
    thread_ids all = {0};
    procfs_list_processes(&all);
    AUTO_BUFFER environment = {0};
    bool is_named = false;
    for (size_t i = 0; i < all.count && !is_named; i++) {
        AUTO_CLOSE int process = procfs_open(all.items[i]);
        is_named = procfs_read(process, "environ", &environment) &&
                   span_contains(buffer_span(&environment), name);
    }
    vec_deinit(&all);
    return is_named;
}

static void remove_hooks(int tmp, int fd, const char *name)
{
    DIR *directory = is_in_some_environment(name) ? NULL : io_open_directory(fd, ".");
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        remove_noted(tmp, entry->d_name);
        unlinkat(fd, entry->d_name, 0);
    }
    closedir(directory);
    unlinkat(tmp, name, AT_REMOVEDIR);
}

static void remove_if_abandoned(int tmp, const char *name, bool is_hooks)
{
    AUTO_CLOSE int fd = openat(tmp, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_uid != geteuid())
        return;
    // A hook directory is private until its recorder has locked it.
    bool is_settled =
        is_hooks ? status.st_mode & S_IROTH
                 : clock_from_timespec(status.st_ctim) + TIME_TO_LOCK < clock_read(CLOCK_REALTIME);
    if (!is_settled || flock(fd, LOCK_EX | LOCK_NB) != 0)
        return;
    if (is_hooks)
        remove_hooks(tmp, fd, name);
    else
        unlinkat(tmp, name, 0);
}

void sweep_run(void)
{
    DIR *tmp = io_open_directory(AT_FDCWD, "/tmp");
    if (!tmp)
        return;
    for (struct dirent *entry; (entry = readdir(tmp));) {
        bool is_hooks = span_starts_with(span_of(entry->d_name), HOOK_DIRECTORY_NAME);
        if (is_hooks || span_starts_with(span_of(entry->d_name), RECORDER_DUMP_PREFIX))
            remove_if_abandoned(dirfd(tmp), entry->d_name, is_hooks);
    }
    closedir(tmp);
}
