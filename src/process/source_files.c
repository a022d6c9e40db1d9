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

static void add_source(const struct source_files *files, string_id path, struct span text)
{
    struct profile_source source = {
        .size = text.size,
        .path = path,
        .checksum = file_checksum(text),
        .text = files->embeds ? embed(files->profile, text) : 0,
    };
    vec_push(&files->profile->sources, source);
}

void source_files_note(struct source_files *files, int root_fd,
                       const struct credentials *credentials, string_id path)
{
    if (!source_files_is_new(files, path))
        return;
    map_set(&files->seen, path, 1);
    AUTO_CLOSE int fd =
        open_source(files, root_fd, credentials, profile_text(files->profile, path).data);
    struct stat status;
    AUTO_BUFFER text = {0};
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size && status.st_size <= LARGEST_SOURCE &&
        io_read_at(fd, 0, (size_t)status.st_size, &text))
        add_source(files, path, buffer_span(&text));
}

void source_files_note_text(struct source_files *files, struct span path, struct span text)
{
    string_id id = profile_string(files->profile, path);
    if (!source_files_is_new(files, id) || !text.size || text.size > LARGEST_SOURCE)
        return;
    map_set(&files->seen, id, 1);
    add_source(files, id, text);
}
