#include "case_module.h"

#include "arch/host.h"
#include "base/io.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TEXT = 1, CONSTANTS, EH_FRAME, SYMBOLS, EXPORTS, NAMES, SECTION_COUNT };

struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr segments[3];
    Elf64_Shdr sections[SECTION_COUNT];
};

struct image {
    struct headers headers;
    struct buffer contents[SECTION_COUNT];
};

static void image_deinit(struct image *image)
{
    for (size_t i = 0; i < SECTION_COUNT; i++)
        buffer_deinit(&image->contents[i]);
}

static uint32_t add_name(struct image *image, struct span name)
{
    struct buffer *names = &image->contents[NAMES];
    uint32_t offset = (uint32_t)names->count;
    buffer_append(names, name.data, name.size);
    buffer_u8(names, 0);
    return offset;
}

static void add_symbol(struct image *image, const struct piece *piece)
{
    bool is_function = piece->kind == PIECE_SYMBOL;
    Elf64_Sym symbol = {
        .st_name = add_name(image, buffer_span(&piece->bytes)),
        .st_info = ELF64_ST_INFO(STB_GLOBAL, is_function ? STT_FUNC : STT_OBJECT),
        .st_shndx = TEXT,
        .st_value = piece->address,
        .st_size = piece->size,
    };
    buffer_append(&image->contents[is_function ? SYMBOLS : EXPORTS], &symbol, sizeof symbol);
}

static void describe_sections(struct image *image, const struct piece *module)
{
    static const struct {
        const char *name;
        uint32_t type;
    } kinds[SECTION_COUNT] = {
        {"", SHT_NULL},
        {".text", SHT_PROGBITS},
        {".rodata", SHT_PROGBITS},
        {".eh_frame", SHT_PROGBITS},
        {".symtab", SHT_SYMTAB},
        {".dynsym", SHT_DYNSYM},
        {".strtab", SHT_STRTAB},
    };
    Elf64_Shdr *sections = image->headers.sections;
    for (size_t i = TEXT; i < SECTION_COUNT; i++) {
        sections[i].sh_name = add_name(image, span_of(kinds[i].name));
        sections[i].sh_type = kinds[i].type;
        sections[i].sh_link = i == SYMBOLS || i == EXPORTS ? NAMES : 0;
    }
    uint64_t offset = sizeof image->headers;
    for (size_t i = EH_FRAME; i < SECTION_COUNT; i++) {
        sections[i].sh_offset = offset;
        sections[i].sh_size = image->contents[i].count;
        offset += (image->contents[i].count + 7) / 8 * 8;
    }
    sections[TEXT].sh_flags = SHF_ALLOC | SHF_EXECINSTR;
    sections[TEXT].sh_addr = module->address - module->bias;
    sections[TEXT].sh_offset = CASE_MODULE_CODE_OFFSET;
    sections[TEXT].sh_size = module->size;
}

static uint64_t constants_offset(const struct piece *module)
{
    return CASE_MODULE_CODE_OFFSET + module->size;
}

static void describe_file(struct headers *headers, const struct piece *module,
                          uint64_t constants_size)
{
    for (size_t i = 0; i < 2; i++) {
        const Elf64_Shdr *section = &headers->sections[i ? EH_FRAME : TEXT];
        headers->segments[i] = (Elf64_Phdr){
            .p_type = PT_LOAD,
            .p_flags = i ? PF_R : PF_R | PF_X,
            .p_offset = section->sh_offset,
            .p_vaddr = section->sh_addr,
            .p_filesz = section->sh_size,
            .p_memsz = section->sh_size,
        };
    }
    // This one holds the constants that lie on either side of the code.
    headers->segments[2] = (Elf64_Phdr){.p_type = PT_LOAD,
                                        .p_flags = PF_R,
                                        .p_offset = constants_offset(module),
                                        .p_filesz = constants_size,
                                        .p_memsz = constants_size};
    headers->sections[CONSTANTS].sh_offset = constants_offset(module);
    headers->sections[CONSTANTS].sh_size = constants_size;
    headers->file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = ELF_MACHINE,
        .e_version = EV_CURRENT,
        .e_entry = module->entry,
        .e_phoff = offsetof(struct headers, segments),
        .e_shoff = offsetof(struct headers, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = ARRAY_LENGTH(headers->segments),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTION_COUNT,
        .e_shstrndx = NAMES,
    };
}

static bool write_at(int fd, uint64_t offset, struct span bytes)
{
    return lseek(fd, (off_t)offset, SEEK_SET) >= 0 && io_write_all(fd, bytes);
}

int case_module_open(const struct replay_case *saved, const struct piece *module)
{
    CLEANUP(image_deinit) struct image image = {0};
    add_name(&image, span_of(""));
    AUTO_CLOSE int fd = memfd_create("module", MFD_CLOEXEC);
    bool is_written = module->size <= UINT32_MAX &&
                      ftruncate(fd, (off_t)(CASE_MODULE_CODE_OFFSET + module->size)) == 0;
    uint64_t constants_size = 0;
    const struct piece *end = case_end_of_owned(saved, module);
    for (const struct piece *piece = module + 1; piece < end; piece++) {
        uint64_t offset = piece->address - (module->address - module->bias);
        if (piece->kind == PIECE_SYMBOL || piece->kind == PIECE_EXPORT) {
            add_symbol(&image, piece);
        } else if (piece->kind == PIECE_EH_FRAME) {
            image.headers.sections[EH_FRAME].sh_addr = piece->address;
            buffer_append(&image.contents[EH_FRAME], piece->bytes.items, piece->bytes.count);
        }
        bool is_mapped = piece->kind == PIECE_CODE && offset < module->size;
        if (is_mapped)
            is_written &=
                write_at(fd, CASE_MODULE_CODE_OFFSET + offset, buffer_span(&piece->bytes));
        // Where a file is executable from its start, its constants are among its code.
        if (piece->kind == PIECE_CODE && (!is_mapped || module->address == module->bias) &&
            piece->address <= UINT32_MAX) {
            is_written &=
                write_at(fd, constants_offset(module) + piece->address, buffer_span(&piece->bytes));
            constants_size = MAX(constants_size, piece->address + piece->bytes.count);
        }
    }
    describe_sections(&image, module);
    describe_file(&image.headers, module, constants_size);
    is_written &= write_at(fd, 0, (struct span){(char *)&image.headers, sizeof image.headers});
    for (size_t i = EH_FRAME; i < SECTION_COUNT; i++)
        is_written &=
            write_at(fd, image.headers.sections[i].sh_offset, buffer_span(&image.contents[i]));
    return is_written ? io_take(&fd) : -1;
}
