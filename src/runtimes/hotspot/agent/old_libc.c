// The agent is linked to no C library, and takes what it needs from the JVM's, whichever that is.
// These are the functions that glibc 2.17 or musl lacks.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved
int memfd_create(const char *name, unsigned flags)
{
    return (int)syscall(SYS_memfd_create, name, flags);
}

int fstat(int fd, struct stat *status)
{
    return (int)syscall(SYS_fstat, fd, status);
}

int stat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

// On aarch64, glibc has this one only in the part that programs link statically.
int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    int (*add)(void (*)(void), void (*)(void), void (*)(void), void *) =
        dlsym(RTLD_DEFAULT, "__register_atfork");
    __typeof__(pthread_atfork) *musls = add ? NULL : dlsym(RTLD_DEFAULT, "pthread_atfork");
    return add ? add(prepare, parent, child, NULL) : musls ? musls(prepare, parent, child) : ENOSYS;
}

void *reallocarray(void *items, size_t count, size_t size)
{
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total))
        return realloc(items, total);
    errno = ENOMEM;
    return NULL;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
