// These functions open a file, or connect to a socket, with a process's own rights. A target
// chooses the paths of its sources, and must not get a recorder that is root to copy for it what it
// cannot read itself.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

enum { MOST_GROUPS = 64 };

// What the kernel judges access to a file by.
struct credentials {
    uid_t user;
    gid_t group, groups[MOST_GROUPS];
    uint32_t group_count;
    uint32_t capabilities; // those that override a file's mode, a bit for each
    bool is_guess;         // the process went before they could be read, or has too many groups
};

static inline bool credentials_are_privileged(const struct credentials *credentials)
{
    return credentials->user == 0 || credentials->capabilities;
}

// As io_open_regular_in_root(), but only if the kernel would let a process with `credentials` do
// the same. `own` are the recorder's.
int credentials_open_in_root(const struct credentials *credentials, const struct credentials *own,
                             int root_fd, const char *path);
// If the recorder is root, the peer sees that user and group instead.
bool credentials_connect(const struct credentials *credentials, int fd,
                         const struct sockaddr_un *address);
