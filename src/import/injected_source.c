#include "import/injected_source.h"

#include "base/io.h"
#include "formats/jitdump.h"

struct injected_file {
    uint32_t path;
    uint64_t address;
};

// An item is an index into `files`.
struct injected_source {
    struct jit_source base;
    int root_fd;
    struct interner paths;
    VEC(struct injected_file) files;
    struct buffer name, eh_frame;
};

uint32_t injected_file_pid(struct span path)
{
    struct cursor name = cursor_over(span_base_name(path));
    uint64_t pid = cursor_accept(&name, "jitted-") ? cursor_decimal(&name) : 0;
    bool has_index = cursor_accept(&name, "-") && (cursor_decimal(&name) || !name.failed);
    return has_index && span_is(cursor_rest(&name), ".so") ? (uint32_t)pid : 0;
}

static struct elf_file *open_file(const struct injected_source *source, uint32_t path,
                                  GElf_Shdr *text)
{
    struct elf_file *file = elf_file_create(
        io_open_regular_in_root(source->root_fd, interner_get(&source->paths, path).data));
    if (file && elf_file_find_section(file, ".text", text))
        return file;
    elf_file_destroy(file);
    return NULL;
}

// perf stretches the mapping over the unwind data, and so over the next function.
bool injected_source_add(struct jit_source *base, struct timeline *timeline,
                         const struct event_mapping *mapping, uint64_t time)
{
    struct injected_source *source = CONTAINER_OF(base, struct injected_source, base);
    struct injected_file added = {interner_add(&source->paths, mapping->path), mapping->start};
    GElf_Shdr text;
    struct elf_file *file = open_file(source, added.path, &text);
    if (!file)
        return false;
    elf_file_destroy(file);
    vec_push(&source->files, added);
    timeline_add(timeline,
                 (struct announcement){mapping->start, time, base, source->files.count - 1,
                                       .size = (uint32_t)MIN(text.sh_size, mapping->size)});
    return true;
}

// The only symbol is the function's.
static void read_name(const struct elf_file *file, struct buffer *name)
{
    GElf_Shdr header;
    struct cursor names =
        cursor_over(elf_file_section_bytes(elf_file_find_section(file, ".strtab", &header)));
    cursor_skip(&names, 1);
    struct span found = cursor_until(&names, '\0');
    name->count = 0;
    buffer_append(name, found.data, found.size);
}

static bool describe_file(struct jit_source *base, uint64_t item, bool name_only,
                          struct jit_description *description)
{
    struct injected_source *source = CONTAINER_OF(base, struct injected_source, base);
    struct injected_file which = source->files.items[item];
    GElf_Shdr text, frames;
    struct elf_file *file = open_file(source, which.path, &text);
    if (!file)
        return false;
    read_name(file, &source->name);
    *description =
        (struct jit_description){which.address, text.sh_size, .name = buffer_span(&source->name)};
    if (!name_only && text.sh_size <= JITDUMP_LARGEST_RECORD &&
        io_read_at(file->fd, text.sh_offset, text.sh_size, &base->scratch))
        description->bytes = buffer_span(&base->scratch);
    if (!name_only && elf_file_find_section(file, ".eh_frame", &frames) &&
        frames.sh_size <= JITDUMP_LARGEST_RECORD &&
        io_read_at(file->fd, frames.sh_offset, frames.sh_size, &source->eh_frame))
        description->eh_frame = (struct eh_frame){buffer_span(&source->eh_frame),
                                                  frames.sh_addr - text.sh_addr + which.address};
    elf_file_destroy(file);
    return true;
}

static void poll_nothing(struct jit_source *source, struct jit_poll *poll)
{
    (void)source, (void)poll;
}

static void deinit_source(struct jit_source *base)
{
    struct injected_source *source = CONTAINER_OF(base, struct injected_source, base);
    interner_deinit(&source->paths);
    vec_deinit(&source->files);
    buffer_deinit(&source->name);
    buffer_deinit(&source->eh_frame);
}

static const struct jit_source_kind injected_source_kind = {
    .poll = poll_nothing,
    .describe = describe_file,
    .deinit = deinit_source,
};

struct jit_source *injected_source_create(int root_fd)
{
    struct injected_source *source = jit_source_create(&injected_source_kind, sizeof *source, -1,
                                                       span_of("perf's jitted-*.so"), NULL, 0);
    source->root_fd = root_fd;
    return &source->base;
}
