#include "runtimes/common/hook_directory.h"

#include "base/io.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// Not under TMPDIR, since the command may change its user.
#define PREFIX "/tmp/" HOOK_DIRECTORY_NAME

const char *hook_directory_add(struct hook_directory *hooks, const char *name, struct span contents)
{
    if (!*hooks->path) {
        struct hook_directory made = {PREFIX "XXXXXX", -1};
        if (!mkdtemp(made.path))
            return NULL;
        made.fd = open(made.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        flock(made.fd, LOCK_EX);
        *hooks = made;
    }
    int directory = hooks->fd;
    AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (fd >= 0 && io_write_all(fd, contents) && fchmod(fd, 0444) == 0 &&
        fchmod(directory, 0755) == 0)
        return hooks->path;
    unlinkat(directory, name, 0);
    return NULL;
}

void hook_directory_remove(struct hook_directory *hooks, bool is_still_named)
{
    DIR *directory = *hooks->path ? opendir(hooks->path) : NULL;
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] != '.')
            unlinkat(dirfd(directory), entry->d_name, 0);
    }
    closedir(directory);
    if (!is_still_named)
        rmdir(hooks->path);
    io_close(&hooks->fd);
    *hooks->path = '\0';
}

bool hook_directory_is_in(const char *search_path)
{
    return strstr(search_path, PREFIX);
}
