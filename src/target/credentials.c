#include "target/credentials.h"

#include "base/io.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534, OPENER_STACK_SIZE = 256 << 10 };

struct opener {
    const struct credentials *credentials, *own;
    int root_fd;
    const char *path;
    int fd;
};

static bool keep_capabilities(uint32_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) != 0)
        return false;
    sets[0].effective = sets[0].permitted & kept;
    sets[1].effective = 0;
    return syscall(SYS_capset, &header, sets) == 0;
}

// The system calls change only this thread, where the C library's setgroups() would change all.
static bool take_on(const struct credentials *wanted, const struct credentials *own)
{
    bool has_groups = syscall(SYS_setgroups, wanted->group_count, wanted->groups) == 0;
    setfsgid(wanted->group);
    setfsuid(wanted->user);
    // These two report no failure, but always return the id in force.
    bool has_ids =
        (gid_t)setfsgid((gid_t)-1) == wanted->group && (uid_t)setfsuid((uid_t)-1) == wanted->user;
    return ((has_groups && has_ids) || wanted->user == own->user) &&
           keep_capabilities(wanted->capabilities);
}

static void *open_as_other(void *context)
{
    struct opener *opener = context;
    ON_OUT_OF_MEMORY {
        memory_note_shortage();
        return NULL;
    }
    if (take_on(opener->credentials, opener->own))
        opener->fd = io_open_regular_in_root(opener->root_fd, opener->path);
    return NULL;
}

// The changed rights end with the thread, so nothing has to be put back.
static void run_on_thread(void *(*function)(void *), void *context)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, OPENER_STACK_SIZE);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, function, context) == 0)
        pthread_join(thread, NULL);
    else
        memory_note_shortage();
    pthread_attr_destroy(&attributes);
}

static bool includes_rights_of(const struct credentials *a, const struct credentials *b)
{
    return a->user == b->user && a->group == b->group && !(b->capabilities & ~a->capabilities) &&
           a->group_count == b->group_count &&
           memcmp(a->groups, b->groups, a->group_count * sizeof *a->groups) == 0;
}

int credentials_open_in_root(const struct credentials *credentials, const struct credentials *own,
                             int root_fd, const char *path)
{
    static const struct credentials nobody = {.user = NOBODY, .group = NOBODY};
    if (credentials->is_guess && credentials_are_privileged(own))
        credentials = &nobody;
    if (includes_rights_of(credentials, own))
        return io_open_regular_in_root(root_fd, path);
    // Most paths lead nowhere, which is cheaper to find out than a thread is to start.
    AUTO_CLOSE int found = io_open_in_root(root_fd, path, O_PATH);
    struct opener opener = {credentials, own, root_fd, path, -1};
    if (found >= 0)
        run_on_thread(open_as_other, &opener);
    return opener.fd;
}

struct connection {
    const struct credentials *credentials;
    const struct sockaddr_un *address;
    int fd;
    bool is_made;
};

static void *connect_as_other(void *context)
{
    struct connection *connection = context;
    const struct credentials *wanted = connection->credentials;
    connection->is_made = (geteuid() != 0 || (syscall(SYS_setresgid, -1, wanted->group, -1) == 0 &&
                                              syscall(SYS_setresuid, -1, wanted->user, -1) == 0)) &&
                          connect(connection->fd, (const struct sockaddr *)connection->address,
                                  sizeof *connection->address) == 0;
    return NULL;
}

bool credentials_connect(const struct credentials *credentials, int fd,
                         const struct sockaddr_un *address)
{
    struct connection connection = {credentials, address, fd, false};
    run_on_thread(connect_as_other, &connection);
    return connection.is_made;
}
