#include "target/roots.h"

#include "base/clock.h"
#include "base/io.h"

#include <fcntl.h>
#include <sys/stat.h>

void target_roots_close_idle(struct target_roots *roots, uint64_t idle_since)
{
    size_t kept = 0;
    vec_each (root, &roots->all) {
        if (root->used_at >= idle_since) {
            roots->all.items[kept++] = *root;
            continue;
        }
        io_close(&root->fd);
        io_close(&root->namespace_fd);
    }
    roots->all.count = kept;
}

void target_roots_deinit(struct target_roots *roots)
{
    target_roots_close_idle(roots, UINT64_MAX);
    vec_deinit(&roots->all);
}

int target_roots_find(struct target_roots *roots, int process)
{
    AUTO_CLOSE int fd = openat(process, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int namespace_fd = openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC);
    struct stat directory, namespace;
    if (fd < 0 || namespace_fd < 0 || fstat(fd, &directory) || fstat(namespace_fd, &namespace))
        return -1;
    vec_each (root, &roots->all) {
        if (root->mount_namespace == namespace.st_ino && root->inode == directory.st_ino &&
            root->device == directory.st_dev) {
            root->used_at = clock_now();
            return root->fd;
        }
    }
    struct target_root root = {namespace.st_ino, directory.st_ino,       directory.st_dev,
                               io_take(&fd),     io_take(&namespace_fd), clock_now()};
    vec_push(&roots->all, root);
    return root.fd;
}
