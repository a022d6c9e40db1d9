#include "capture/descriptors.h"

#include "base/io.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/resource.h>

void descriptors_raise_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

uint64_t descriptors_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return MIN(files.rlim_cur, INT_MAX);
}

// The lowest free number is always taken, so this holds until the limit has once been near.
static bool are_highest_free(unsigned count)
{
    uint64_t limit = descriptors_limit();
    if (limit < count)
        return false;
    struct pollfd highest[MOST_SPARE_DESCRIPTORS];
    for (unsigned i = 0; i < count; i++)
        highest[i] = (struct pollfd){.fd = (int)(limit - 1 - i)};
    bool are_free = poll(highest, count, 0) == (int)count;
    for (unsigned i = 0; i < count; i++)
        are_free &= highest[i].revents == POLLNVAL;
    return are_free;
}

static bool can_open(unsigned count)
{
    int fds[MOST_SPARE_DESCRIPTORS];
    unsigned opened = 0;
    while (opened < count && (fds[opened] = opened ? fcntl(fds[0], F_DUPFD_CLOEXEC, 0)
                                                   : open("/", O_PATH | O_CLOEXEC)) >= 0)
        opened++;
    for (unsigned i = 0; i < opened; i++)
        io_close(&fds[i]);
    return opened == count;
}

bool descriptors_are_spare(unsigned count)
{
    count = MIN(count, MOST_SPARE_DESCRIPTORS);
    return are_highest_free(count) || can_open(count);
}
