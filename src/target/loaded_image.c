#include "target/loaded_image.h"

#include "base/cursor.h"
#include "base/io.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, MOST_SEGMENTS = 32, MOST_PAGES_BACK = 4, LARGEST_IMAGE = 1 << 30 };
enum { NO_SECTION, SECTION_CODE, SECTION_SYMBOLS, SECTION_STRINGS, SECTION_NAMES, SECTION_COUNT };

struct image {
    struct remote_memory *memory;
    uint64_t bias;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    const Elf64_Phdr *code; // the segment that the mapping is of
    struct buffer bytes;
};

static bool read_exactly(struct remote_memory *memory, uint64_t address, void *to, size_t size)
{
    size_t got = size;
    return memory->read(memory, address, to, &got) == READ_DONE && got == size;
}

static bool read_headers(struct image *image, uint64_t address, const struct event_mapping *mapping)
{
    const Elf64_Ehdr *header = &image->header;
    if (!read_exactly(image->memory, address, &image->header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_type != ET_DYN || header->e_phnum > MOST_SEGMENTS ||
        !read_exactly(image->memory, address + header->e_phoff, image->segments,
                      header->e_phnum * sizeof(Elf64_Phdr)))
        return false;
    image->bias = address;
    for (const Elf64_Phdr *each = image->segments; each < image->segments + header->e_phnum;
         each++) {
        if (each->p_type == PT_LOAD && each->p_flags & PF_X &&
            address + each->p_vaddr - each->p_offset == mapping->start - mapping->file_offset)
            image->code = each;
    }
    return image->code;
}

static const Elf64_Phdr *find_segment(const struct image *image, uint32_t type)
{
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    }
    return NULL;
}

// Writable segments no longer hold what the file did.
static bool copy_segments(struct image *image)
{
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || segment->p_flags & PF_W || !segment->p_filesz)
            continue;
        size_t end = segment->p_offset + segment->p_filesz;
        // Before it gets any room, a size must be borne out by what is mapped.
        char last;
        if (end < segment->p_offset || end > LARGEST_IMAGE ||
            segment->p_offset > segment->p_vaddr ||
            !read_exactly(image->memory, image->bias + segment->p_vaddr + segment->p_filesz - 1,
                          &last, sizeof last) ||
            !vec_try_reserve(&image->bytes, end))
            return false;
        vec_extend(&image->bytes, end);
        if (!read_exactly(image->memory, image->bias + segment->p_vaddr,
                          image->bytes.items + segment->p_offset, segment->p_filesz))
            return false;
    }
    return image->bytes.count >= sizeof image->header;
}

// The symbols and their names lie in the first segment, where an address is an offset too. glibc
// adds the bias to such entries in place, and musl does not.
static uint64_t dynamic_value(const struct image *image, struct span dynamic, uint64_t tag)
{
    for (struct cursor rest = cursor_over(dynamic); cursor_left(&rest);) {
        uint64_t found = cursor_u64(&rest), value = cursor_u64(&rest);
        if (found == tag)
            return value >= image->bias ? value - image->bias : value;
    }
    return 0;
}

// The table has no stated size. It ends where an entry is no longer that of a symbol.
static size_t adopt_symbols(struct image *image, uint64_t offset, uint64_t strings_size)
{
    struct cursor rest = cursor_over(buffer_span(&image->bytes));
    cursor_seek(&rest, offset);
    for (Elf64_Sym symbol; cursor_left(&rest) >= sizeof symbol; cursor_skip(&rest, sizeof symbol)) {
        char *place = image->bytes.items + rest.offset;
        memcpy(&symbol, place, sizeof symbol);
        if (symbol.st_name >= strings_size || symbol.st_other > STV_PROTECTED ||
            symbol.st_size > LARGEST_IMAGE)
            break;
        symbol.st_shndx = symbol.st_shndx ? SECTION_CODE : NO_SECTION;
        memcpy(place, &symbol, sizeof symbol);
    }
    return rest.failed ? 0 : rest.offset - offset;
}

// The section headers were never loaded, so this makes the few that names are found by.
static void add_sections(struct image *image)
{
    static const char names[] = "\0.text\0.dynsym\0.dynstr";
    const Elf64_Phdr *segment = find_segment(image, PT_DYNAMIC);
    AUTO_BUFFER dynamic = {0};
    if (segment)
        remote_memory_read(image->memory, image->bias + segment->p_vaddr,
                           MIN(segment->p_filesz, PAGE), &dynamic);
    uint64_t symbols = dynamic_value(image, buffer_span(&dynamic), DT_SYMTAB);
    uint64_t strings_size = dynamic_value(image, buffer_span(&dynamic), DT_STRSZ);
    const Elf64_Shdr sections[SECTION_COUNT] = {
        [SECTION_CODE] = {1, SHT_PROGBITS, SHF_EXECINSTR, image->code->p_vaddr,
                          image->code->p_offset, .sh_size = image->code->p_filesz},
        [SECTION_SYMBOLS] = {7, SHT_DYNSYM, .sh_offset = symbols,
                             .sh_size = adopt_symbols(image, symbols, strings_size),
                             .sh_link = SECTION_STRINGS, .sh_entsize = sizeof(Elf64_Sym)},
        [SECTION_STRINGS] = {15, SHT_STRTAB,
                             .sh_offset = dynamic_value(image, buffer_span(&dynamic), DT_STRTAB),
                             .sh_size = strings_size},
        [SECTION_NAMES] = {0, SHT_STRTAB, .sh_offset = image->bytes.count, .sh_size = sizeof names},
    };
    buffer_append(&image->bytes, names, sizeof names);
    vec_extend(&image->bytes, (image->bytes.count | 7) + 1);
    image->header.e_shoff = image->bytes.count;
    image->header.e_shentsize = sizeof *sections;
    image->header.e_shnum = SECTION_COUNT;
    image->header.e_shstrndx = SECTION_NAMES;
    buffer_append(&image->bytes, sections, sizeof sections);
    memcpy(image->bytes.items, &image->header, sizeof image->header);
}

int loaded_image_open(struct remote_memory *memory, const struct event_mapping *mapping)
{
    struct image image = {.memory = memory};
    // Some linkers put each segment a page further on in memory than in the file.
    uint64_t start = mapping->start - mapping->file_offset;
    for (uint64_t i = 0; memory && i < MOST_PAGES_BACK && !image.code; i++)
        read_headers(&image, start - i * (uint64_t)getpagesize(), mapping);
    int fd = image.code && copy_segments(&image) ? memfd_create("image", MFD_CLOEXEC) : -1;
    if (fd >= 0)
        add_sections(&image);
    if (!io_write_all(fd, buffer_span(&image.bytes)))
        io_close(&fd);
    buffer_deinit(&image.bytes);
    return fd;
}
