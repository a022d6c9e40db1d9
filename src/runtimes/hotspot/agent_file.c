#include "runtimes/hotspot/agent_file.h"

#include "base/clock.h"
#include "base/interner.h"
#include "base/io.h"
#include "runtimes/hotspot/agent_protocol.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#ifdef AGENT_TO_EMBED
#define EMBEDDING ".incbin \"" AGENT_TO_EMBED "\"\n"
#else
#define EMBEDDING ""
#define PATH_TO_LIBRARIES "."
#endif

__asm__(".pushsection .rodata\nembedded_agent:\n" EMBEDDING "embedded_agent_end:\n.popsection");
extern __attribute__((visibility("hidden"))) const char embedded_agent[], embedded_agent_end[];

static const char *const temporary_directories[] = {"/tmp", "/var/tmp", "/dev/shm"};

struct span jvm_agent_bytes(void)
{
    return (struct span){embedded_agent, (uintptr_t)embedded_agent_end - (uintptr_t)embedded_agent};
}

static bool allows_code(int fd)
{
    struct statvfs system;
    return fstatvfs(fd, &system) == 0 && !(system.f_flag & ST_NOEXEC);
}

static bool is_open_to_all(const char *path)
{
    AUTO_FREE char *directory = memory_format("%s", path);
    struct stat status;
    for (char *slash; (slash = strrchr(directory, '/')) && slash > directory;) {
        *slash = '\0';
        if (stat(directory, &status) != 0 || !(status.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

// Whoever can replace the file could run code as the user.
static bool holds_agent(const char *path, bool may_be_anyones)
{
    AUTO_CLOSE int fd = io_reopen_regular(open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;
    AUTO_BUFFER contents = {0};
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_mode & S_IROTH &&
           (may_be_anyones || status.st_uid == geteuid()) && allows_code(fd) &&
           io_read_at(fd, 0, jvm_agent_bytes().size + 1, &contents) &&
           span_same(buffer_span(&contents), jvm_agent_bytes());
}

static bool find_installed(struct buffer *path)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    const char *const places[] = {".", PATH_TO_LIBRARIES};
    for (size_t i = 0; program && i < ARRAY_LENGTH(places); i++) {
        int length = (int)(strlen(program) - span_base_name(span_of(program)).size);
        AUTO_FREE char *guess =
            memory_format("%.*s%s/" AGENT_FILE_NAME, length, program, places[i]);
        AUTO_FREE char *found = realpath(guess, NULL);
        // The JVM splits its options at the first of these, and its agent's at the second.
        if (found && !strpbrk(found, " \t\n\"'=") && is_open_to_all(found) &&
            holds_agent(found, true)) {
            buffer_format(path, "%s", found);
            return true;
        }
    }
    return false;
}

static bool write_agent(int directory_fd, const char *name)
{
    AUTO_CLOSE int fd = openat(directory_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (fd >= 0 && io_write_all(fd, jvm_agent_bytes()) && fchmod(fd, 0444) == 0)
        return true;
    if (fd >= 0)
        unlinkat(directory_fd, name, 0);
    return false;
}

bool jvm_agent_find_lasting(struct buffer *path)
{
    if (!jvm_agent_bytes().size)
        return false;
    if (find_installed(path))
        return true;
    for (size_t i = 0; i < ARRAY_LENGTH(temporary_directories); i++) {
        path->count = 0;
        buffer_format(path, "%s/.jitscope-jvm-%d-%016" PRIx64 ".so", temporary_directories[i],
                      geteuid(), hash_bytes(jvm_agent_bytes()));
        if (holds_agent(buffer_text(path), false))
            return true;
        AUTO_CLOSE int directory = open(temporary_directories[i], O_PATH | O_CLOEXEC);
        AUTO_FREE char *unfinished = memory_format("%s.%d", buffer_text(path), getpid());
        if (!allows_code(directory) || !write_agent(AT_FDCWD, unfinished))
            continue;
        if (rename(unfinished, buffer_text(path)) == 0)
            return true;
        unlink(unfinished);
    }
    return false;
}

static const char *name_of(const struct agent_copy *copy)
{
    return span_base_name(span_of(copy->path)).data;
}

bool agent_copy_create(struct agent_copy *copy, const struct target *target)
{
    for (size_t i = 0; i < ARRAY_LENGTH(temporary_directories); i++) {
        copy->directory_fd =
            io_open_in_root(target->root_fd, temporary_directories[i], O_PATH | O_DIRECTORY);
        // Under the name that it had before, the JVM does not load it a second time. Another name
        // is for when that is taken.
        const uint64_t marks[] = {hash_bytes(jvm_agent_bytes()), clock_now()};
        for (size_t j = 0; j < ARRAY_LENGTH(marks) && allows_code(copy->directory_fd); j++) {
            snprintf(copy->path, sizeof copy->path, "%s/.jitscope-jvm-for-%d-%016" PRIx64 ".so",
                     temporary_directories[i], target->inner_pid, marks[j]);
            if (write_agent(copy->directory_fd, name_of(copy)))
                return true;
        }
        io_close(&copy->directory_fd);
    }
    return false;
}

void agent_copy_remove(struct agent_copy *copy)
{
    if (copy->directory_fd >= 0)
        unlinkat(copy->directory_fd, name_of(copy), 0);
    io_close(&copy->directory_fd);
}
