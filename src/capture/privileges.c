#include "capture/privileges.h"

#include "base/clock.h"
#include "base/io.h"
#include "target/process_handle.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// The kernel gives its first namespaces fixed numbers.
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define FIRST_USER_NAMESPACE 0xeffffffdU

static bool is_in_namespace(const char *link, ino_t number)
{
    struct stat status;
    return stat(link, &status) != 0 || status.st_ino == number; // a kernel may have no others
}

bool privileges_include(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective >> capability % 32 & 1) &&
           is_in_namespace("/proc/self/ns/user", FIRST_USER_NAMESPACE);
}

bool privileges_show_all_processes(void)
{
    return is_in_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE);
}

int privileges_try_reading_child(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    char byte = 0;
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        _exit(read(ends[0], &byte, 1) != 0); // until the parent closes its end
    }
    AUTO_BUFFER copy = {0};
    CLEANUP(process_handle_close) struct process_handle handle;
    process_handle_init(&handle, child, clock_now());
    bool is_read =
        child > 0 && remote_memory_read(&handle.memory, (uintptr_t)&byte, 1, &copy) == READ_DONE;
    int failure = is_read ? 0 : errno;
    io_close(&ends[0]);
    io_close(&ends[1]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return failure;
}
