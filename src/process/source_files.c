#include "process/source_files.h"

#include "base/io.h"
#include "profile/schema.h"
#include "runtimes/table.h"

#include <unistd.h>

static int open_source(const struct source_files *files, int root_fd,
                       const struct credentials *credentials, const char *name)
{
    if (name[0] == '/')
        return credentials_open_in_root(credentials, files->own, root_fd, name);
    AUTO_FREE char *directory = getcwd(NULL, 0);
    int fd = -1;
    for (size_t i = 0; directory && fd < 0 && runtimes_source_root(i); i++) {
        AUTO_FREE char *path = memory_format("%s/%s%s", directory, runtimes_source_root(i), name);
        fd = credentials_open_in_root(credentials, files->own, root_fd, path);
    }
    return fd;
}

static string_id embed(struct profile *profile, struct span text)
{
    ON_OUT_OF_MEMORY {
        memory_note_shortage();
        return 0;
    }
    return profile_string(profile, text);
}

void source_files_note(struct source_files *files, struct profile *profile, int root_fd,
                       const struct credentials *credentials, string_id path)
{
    if (!source_files_is_new(files, path))
        return;
    map_set(&files->seen, path, 1);
    AUTO_CLOSE int fd = open_source(files, root_fd, credentials, profile_text(profile, path).data);
    struct stat status;
    AUTO_BUFFER text = {0};
    if (fd < 0 || fstat(fd, &status) != 0 || !status.st_size || status.st_size > LARGEST_SOURCE ||
        !io_read_at(fd, 0, (size_t)status.st_size, &text))
        return;
    vec_push(&profile->sources, (struct profile_source){
                                    .size = text.count,
                                    .path = path,
                                    .checksum = file_checksum(buffer_span(&text)),
                                    .text = files->embeds ? embed(profile, buffer_span(&text)) : 0,
                                });
}
