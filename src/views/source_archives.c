#include "views/source_archives.h"

#include "base/cursor.h"
#include "base/io.h"
#include "profile/schema.h"
#include "runtimes/table.h"

#include <fcntl.h>
#include <limits.h>
#include <minizip/unzip.h>

static bool is_member_for(const char *member, struct span path)
{
    struct cursor below = cursor_over(span_of(member));
    cursor_until(&below, '/');
    return span_is(path, member) || span_same(cursor_rest(&below), path);
}

static bool read_member(unzFile archive, struct span path, struct buffer *place,
                        struct buffer *contents)
{
    char name[PATH_MAX] = "";
    unz_file_info64 member;
    for (int status = unzGoToFirstFile(archive); status == UNZ_OK;
         status = unzGoToNextFile(archive)) {
        if (unzGetCurrentFileInfo64(archive, &member, name, sizeof name - 1, NULL, 0, NULL, 0) !=
                UNZ_OK ||
            !is_member_for(name, path) || member.uncompressed_size > LARGEST_SOURCE ||
            unzOpenCurrentFile(archive) != UNZ_OK)
            continue;
        vec_reserve(contents, member.uncompressed_size);
        int size = unzReadCurrentFile(archive, contents->items, (unsigned)member.uncompressed_size);
        contents->count = (size_t)MAX(size, 0);
        buffer_format(place, "/%s", name);
        return size > 0;
    }
    return false;
}

// A profile may come from anywhere, so only a regular file is opened.
static bool read_archive(struct span path, struct buffer *place, struct buffer *contents)
{
    AUTO_CLOSE int fd = io_reopen_regular(open(buffer_text(place), O_PATH | O_CLOEXEC));
    AUTO_FREE char *opened = memory_format("/proc/self/fd/%d", fd);
    unzFile archive = fd >= 0 ? unzOpen64(opened) : NULL;
    bool is_read = archive && read_member(archive, path, place, contents);
    if (archive)
        unzClose(archive);
    return is_read;
}

static bool read_beside(const struct runtime *runtime, struct span module, struct span path,
                        struct buffer *place, struct buffer *contents)
{
    struct span name = span_base_name(module);
    if (!runtime->source_archives || !span_is(name, runtime->vocabulary.modules[0]))
        return false;
    for (const char *const *archive = runtime->source_archives; *archive; archive++) {
        place->count = 0;
        buffer_format(place, "%.*s%s", (int)(module.size - name.size), module.data, *archive);
        if (read_archive(path, place, contents))
            return true;
    }
    return false;
}

bool source_archives_read(const struct profile *profile, struct span path, struct buffer *place,
                          struct buffer *contents)
{
    profile_each (module, &profile->modules) {
        each_runtime (runtime, all_runtimes) {
            if (read_beside(runtime, profile_text(profile, module->path), path, place, contents))
                return true;
        }
    }
    return false;
}
