#include "record/source_files.h"

#include "base/io.h"
#include "profile/schema.h"

#include <unistd.h>

// A target chooses these paths, and must not get a root recorder to copy others' secrets for it.
static bool may_read(const struct target *target, const struct stat *file)
{
    return target->user == 0 || target->user == geteuid() || file->st_uid == target->user ||
           (file->st_mode & S_IROTH);
}

void source_files_note(struct source_files *files, struct profile *profile,
                       const struct target *target, string_id path)
{
    if (!path || map_get(&files->seen, path) || !map_set(&files->seen, path, 1))
        return;
    const char *name = profile_text(profile, path).data;
    AUTO_FREE char *directory = name[0] == '/' ? NULL : getcwd(NULL, 0);
    AUTO_FREE char *absolute = memory_format("%s/%s", directory ? directory : "", name);
    AUTO_CLOSE int fd = absolute ? io_open_regular_in_root(target->root_fd, absolute) : -1;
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
