#include "symbols/debug_file.h"

#include "base/cursor.h"
#include "base/io.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_DIRECTORY "/usr/lib/debug"

struct wanted {
    struct span build_id;
    uint32_t checksum;
};

static uint32_t checksum_of(int fd)
{
    AUTO_BUFFER block = {0};
    uLong checksum = 0;
    for (uint64_t offset = 0; io_read_at(fd, offset, 1 << 20, &block) && block.count;
         offset += block.count)
        checksum = crc32_z(checksum, (const Bytef *)block.items, block.count);
    return (uint32_t)checksum;
}

// A `root_fd` of AT_FDCWD means this machine's own files. Frees `path`.
static struct elf_file *try_path(const struct wanted *wanted, int root_fd, char *path)
{
    AUTO_FREE char *owned = path;
    struct elf_file *file =
        elf_file_create(root_fd == AT_FDCWD ? io_reopen_regular(open(owned, O_PATH | O_CLOEXEC))
                                            : io_open_regular_in_root(root_fd, owned));
    if (file && (wanted->build_id.size ? span_same(file->build_id, wanted->build_id)
                                       : checksum_of(file->fd) == wanted->checksum))
        return file;
    elf_file_destroy(file);
    return NULL;
}

// Only what is there already: a download would hold up the recording for as long as it takes.
static struct elf_file *find_in_debuginfod_cache(const struct wanted *wanted, const char *hex)
{
    static const struct {
        const char *variable, *below;
    } caches[] = {
        {"DEBUGINFOD_CACHE_PATH", ""},
        {"XDG_CACHE_HOME", "/debuginfod_client"},
        {"HOME", "/.cache/debuginfod_client"},
        {"HOME", "/.debuginfod_client_cache"},
    };
    struct elf_file *file = NULL;
    for (size_t i = 0; !file && i < ARRAY_LENGTH(caches); i++) {
        const char *directory = getenv(caches[i].variable);
        if (directory && *directory)
            file = try_path(wanted, AT_FDCWD,
                            memory_format("%s%s/%s/debuginfo", directory, caches[i].below, hex));
    }
    return file;
}

static struct elf_file *find_by_build_id(const struct wanted *wanted,
                                         const struct debug_search *search)
{
    if (wanted->build_id.size < 2)
        return NULL;
    AUTO_BUFFER digits = {0};
    text_append_hex(&digits, wanted->build_id);
    const char *hex = buffer_text(&digits);
    const struct {
        int root_fd;
        const char *directory;
    } places[] = {
        {AT_FDCWD, search->extra_directory},
        {search->root_fd, SYSTEM_DIRECTORY},
        {AT_FDCWD, SYSTEM_DIRECTORY},
    };
    struct elf_file *file = NULL;
    for (size_t i = 0; !file && i < ARRAY_LENGTH(places); i++) {
        if (places[i].directory)
            file = try_path(
                wanted, places[i].root_fd,
                memory_format("%s/.build-id/%.2s/%s.debug", places[i].directory, hex, hex + 2));
    }
    return file ? file : find_in_debuginfod_cache(wanted, hex);
}

static struct elf_file *find_by_link(const struct elf_file *binary, const char *binary_path,
                                     const struct debug_search *search)
{
    GElf_Shdr header;
    struct cursor link = cursor_over(
        elf_file_section_bytes(elf_file_find_section(binary, ".gnu_debuglink", &header)));
    struct span name = span_base_name(cursor_string(&link));
    cursor_seek(&link, (link.offset + 3) & ~(size_t)3);
    struct wanted wanted = {binary->build_id, cursor_u32(&link)};
    if (link.failed)
        return NULL;

    struct span directory = span_of(binary_path);
    bool names_itself = span_same(name, span_base_name(directory));
    directory.size -= span_base_name(directory).size;
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {SYSTEM_DIRECTORY, ""}};
    struct elf_file *file = NULL;
    for (size_t i = names_itself; !file && i < ARRAY_LENGTH(places); i++)
        file = try_path(&wanted, search->root_fd,
                        memory_format("%s%.*s%s%.*s", places[i][0], SPAN_ARGS(directory),
                                      places[i][1], SPAN_ARGS(name)));
    if (!file && search->extra_directory)
        file = try_path(&wanted, AT_FDCWD,
                        memory_format("%s/%.*s", search->extra_directory, SPAN_ARGS(name)));
    return file;
}

struct elf_file *debug_file_find(const struct elf_file *binary, const char *binary_path,
                                 const struct debug_search *search)
{
    struct elf_file *file =
        find_by_build_id(&(struct wanted){.build_id = binary->build_id}, search);
    return file ? file : find_by_link(binary, binary_path, search);
}

// The path counts from where the file really is, and not from a link that led to it.
static struct elf_file *find_beside(const struct elf_file *file, struct span path,
                                    const struct wanted *wanted, int root_fd)
{
    AUTO_FREE char *link = memory_format("/proc/self/fd/%d", file->fd);
    char own[PATH_MAX];
    ssize_t size = readlink(link, own, sizeof own);
    struct span directory = {own, (size_t)MAX(size, 0)};
    directory.size -= span_base_name(directory).size;
    AUTO_FREE char *joined = memory_format("%.*s%.*s", SPAN_ARGS(directory), SPAN_ARGS(path));
    struct elf_file *found = try_path(wanted, root_fd, memory_format("%s", joined));
    return found ? found : try_path(wanted, AT_FDCWD, memory_format("%s", joined));
}

bool debug_file_find_shared(const struct elf_file *file, const struct debug_search *search,
                            struct elf_file **shared)
{
    GElf_Shdr header;
    struct cursor link = cursor_over(
        elf_file_section_bytes(elf_file_find_section(file, ".gnu_debugaltlink", &header)));
    *shared = NULL;
    if (!cursor_left(&link))
        return true;
    struct span path = cursor_string(&link);
    struct wanted wanted = {.build_id = cursor_rest(&link)};
    if (wanted.build_id.size)
        *shared = span_starts_with(path, "/")
                      ? try_path(&wanted, search->root_fd, memory_format("%.*s", SPAN_ARGS(path)))
                      : find_beside(file, path, &wanted, search->root_fd);
    if (!*shared)
        *shared = find_by_build_id(&wanted, search);
    return *shared;
}
