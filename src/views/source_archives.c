#include "views/source_archives.h"

#include "base/cursor.h"
#include "base/interner.h"
#include "base/io.h"
#include "profile/schema.h"
#include "runtimes/table.h"

#include <fcntl.h>
#include <limits.h>
#include <minizip/unzip.h>

// A page asks for hundreds of files, and the JDK's archive has 15,000.
struct source_archive {
    struct buffer path;
    unzFile zip;
    struct interner names;       // each member's, with and without its first folder
    VEC(unz64_file_pos) members; // by the id of a name, less 1
};

void source_archives_deinit(struct source_archives *archives)
{
    vec_each (archive, &archives->all) {
        unzClose((*archive)->zip);
        buffer_deinit(&(*archive)->path);
        interner_deinit(&(*archive)->names);
        vec_deinit(&(*archive)->members);
        free(*archive);
    }
    vec_deinit(&archives->all);
    archives->are_listed = false;
}

static bool describe_member(unzFile zip, unz_file_info64 *member, char name[static PATH_MAX])
{
    name[PATH_MAX - 1] = '\0';
    return unzGetCurrentFileInfo64(zip, member, name, PATH_MAX - 1, NULL, 0, NULL, 0) == UNZ_OK &&
           member->uncompressed_size <= LARGEST_SOURCE;
}

static void add_name(struct source_archive *archive, struct span name, unz64_file_pos position)
{
    if (interner_add(&archive->names, name) > archive->members.count)
        vec_push(&archive->members, position);
}

static void list_members(struct source_archive *archive)
{
    unzFile zip = archive->zip;
    for (int status = unzGoToFirstFile(zip); status == UNZ_OK; status = unzGoToNextFile(zip)) {
        char name[PATH_MAX];
        unz_file_info64 member;
        unz64_file_pos position;
        if (!describe_member(zip, &member, name) || unzGetFilePos64(zip, &position) != UNZ_OK)
            continue;
        struct cursor below = cursor_over(span_of(name));
        cursor_until(&below, '/');
        add_name(archive, span_of(name), position);
        add_name(archive, cursor_rest(&below), position);
    }
}

// A profile may come from anywhere, so only a regular file is opened.
static void add_archive(struct source_archives *archives, struct span folder, const char *name)
{
    struct source_archive archive = {0};
    buffer_format(&archive.path, "%.*s%s", SPAN_ARGS(folder), name);
    AUTO_CLOSE int fd = io_reopen_regular(open(buffer_text(&archive.path), O_PATH | O_CLOEXEC));
    AUTO_FREE char *opened = memory_format("/proc/self/fd/%d", fd);
    if (fd < 0 || !(archive.zip = unzOpen64(opened))) {
        buffer_deinit(&archive.path);
        return;
    }
    list_members(&archive);
    vec_push(&archives->all, memory_copy(&archive, sizeof archive));
}

static void list_archives(struct source_archives *archives, const struct profile *profile)
{
    archives->are_listed = true;
    profile_each (module, &profile->modules) {
        struct span path = profile_text(profile, module->path), name = span_base_name(path);
        each_runtime (runtime, all_runtimes) {
            if (!runtime->source_archives || !span_is(name, runtime->vocabulary.modules[0]))
                continue;
            for (const char *const *archive = runtime->source_archives; *archive; archive++)
                add_archive(archives, (struct span){path.data, path.size - name.size}, *archive);
        }
    }
}

static bool read_member(struct source_archive *archive, struct span path, struct buffer *place,
                        struct buffer *contents)
{
    uint32_t id = interner_find(&archive->names, path);
    char name[PATH_MAX];
    unz_file_info64 member;
    if (!id || unzGoToFilePos64(archive->zip, &archive->members.items[id - 1]) != UNZ_OK ||
        !describe_member(archive->zip, &member, name) || unzOpenCurrentFile(archive->zip) != UNZ_OK)
        return false;
    vec_reserve(contents, member.uncompressed_size);
    int size =
        unzReadCurrentFile(archive->zip, contents->items, (unsigned)member.uncompressed_size);
    unzCloseCurrentFile(archive->zip);
    contents->count = (size_t)MAX(size, 0);
    place->count = 0;
    buffer_format(place, "%s/%s", buffer_text(&archive->path), name);
    return size > 0;
}

bool source_archives_read(struct source_archives *archives, const struct profile *profile,
                          struct span path, struct buffer *place, struct buffer *contents)
{
    if (!archives->are_listed)
        list_archives(archives, profile);
    vec_each (archive, &archives->all) {
        if (read_member(*archive, path, place, contents))
            return true;
    }
    return false;
}
