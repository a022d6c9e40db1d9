#include "process/source_files.h"

#include "base/io.h"
#include "profile/schema.h"

#include <unistd.h>

// A target chooses these paths, and must not get a root recorder to copy others' secrets for it.
static bool may_read(const struct target *target, const struct stat *file)
{
    return target->user == 0 || target->user == geteuid() || file->st_uid == target->user ||
           (file->st_mode & S_IROTH);
}

static int open_source(const struct target *target, const char *name)
{
    if (name[0] == '/')
        return io_open_regular_in_root(target->root_fd, name);
    static const char *const roots[] = {SOURCE_ROOTS};
    AUTO_FREE char *directory = getcwd(NULL, 0);
    int fd = -1;
    for (size_t i = 0; directory && fd < 0 && i < ARRAY_LENGTH(roots); i++) {
        AUTO_FREE char *path = memory_format("%s/%s%s", directory, roots[i], name);
        fd = path ? io_open_regular_in_root(target->root_fd, path) : -1;
    }
    return fd;
}

void source_files_note(struct source_files *files, struct profile *profile,
                       const struct target *target, string_id path)
{
    if (!path || map_get(&files->seen, path) || !map_set(&files->seen, path, 1))
        return;
    AUTO_CLOSE int fd = open_source(target, profile_text(profile, path).data);
    struct stat status;
    AUTO_BUFFER text = {0};
    if (fd < 0 || fstat(fd, &status) != 0 || !may_read(target, &status) || !status.st_size ||
        status.st_size > LARGEST_SOURCE || !io_read_at(fd, 0, (size_t)status.st_size, &text))
        return;
    vec_push(&profile->sources,
             (struct profile_source){
                 .size = text.count,
                 .path = path,
                 .checksum = file_checksum(buffer_span(&text)),
                 .text = files->embeds ? profile_string(profile, buffer_span(&text)) : 0,
             });
}
