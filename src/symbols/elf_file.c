#include "symbols/elf_file.h"

#include "arch/table.h"
#include "base/io.h"

#include <errno.h>

enum { LARGEST_EH_FRAME = 512 << 20, USUAL_NAME = 512, LONGEST_NAME = 64 << 10 };

// libelf does not tell a lack of memory from a bad file, but malloc() leaves errno set.
static void note_any_shortage(void)
{
    if (errno == ENOMEM)
        memory_note_shortage();
}

static struct span find_build_id(Elf *elf, uint64_t offset, uint64_t size, uint64_t alignment)
{
    Elf_Data *notes =
        elf_getdata_rawchunk(elf, (int64_t)offset, size, alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    size_t name, content;
    for (size_t next = 0; notes && (next = gelf_getnote(notes, next, &note, &name, &content));) {
        const char *bytes = notes->d_buf;
        if (note.n_type == NT_GNU_BUILD_ID &&
            span_same((struct span){bytes + name, note.n_namesz}, (struct span){"GNU", 4}))
            return (struct span){bytes + content, note.n_descsz};
    }
    return (struct span){0};
}

static void read_segments(struct elf_file *file)
{
    GElf_Shdr notes;
    if (elf_file_find_section(file, ".note.gnu.build-id", &notes))
        file->build_id = find_build_id(file->elf, notes.sh_offset, notes.sh_size, 4);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        vec_push(&file->segments, segment);
        if (segment.p_type == PT_NOTE && !file->build_id.size)
            file->build_id =
                find_build_id(file->elf, segment.p_offset, segment.p_filesz, segment.p_align);
    }
}

struct elf_file *elf_file_create(int fd)
{
    if (fd < 0)
        return NULL;
    struct elf_file *file = memory_zeroed(1, sizeof *file);
    file->fd = fd;
    elf_version(EV_CURRENT);
    errno = 0;
    file->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header)) {
        note_any_shortage();
        elf_file_destroy(file);
        return NULL;
    }
    if (file->header.e_ident[EI_CLASS] == ELFCLASS64)
        file->arch = arch_of_machine(file->header.e_machine);
    read_segments(file);
    note_any_shortage();
    return file;
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    io_close(&file->fd);
    vec_deinit(&file->segments);
    vec_each (section, &file->unpacked_sections)
        buffer_deinit(section);
    vec_deinit(&file->unpacked_sections);
    free(file);
}

bool elf_file_is_native(const struct elf_file *file)
{
    return file->arch == arch_of_host();
}

Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (strcmp(elf_file_section_name(file->elf, section, header), name) == 0 &&
            header->sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

Elf_Data *elf_file_section_data(Elf_Scn *section)
{
    errno = 0;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    note_any_shortage();
    return data;
}

struct span elf_file_section_bytes(Elf_Scn *section)
{
    Elf_Data *data = elf_file_section_data(section);
    return data && data->d_buf ? (struct span){data->d_buf, data->d_size} : (struct span){0};
}

bool elf_file_address_of_offset(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    vec_each (segment, &file->segments) {
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = segment->p_vaddr + (offset - segment->p_offset);
            return true;
        }
    }
    return false;
}

bool elf_file_holds_code(const struct elf_file *file, uint64_t address)
{
    vec_each (segment, &file->segments) {
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_flags & PF_X;
    }
    return false;
}

bool elf_file_read(const struct elf_file *file, uint64_t address, size_t size, struct buffer *bytes)
{
    vec_each (segment, &file->segments) {
        uint64_t skipped = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && skipped < segment->p_filesz)
            return io_read_at(file->fd, segment->p_offset + skipped,
                              MIN(size, segment->p_filesz - skipped), bytes);
    }
    return false;
}

bool elf_file_read_symbol(const struct elf_file *file, Elf_Scn *table, uint64_t index,
                          GElf_Sym *entry, struct buffer *name)
{
    GElf_Shdr entries, names;
    if (!gelf_getshdr(table, &entries) || index >= entries.sh_size / sizeof *entry ||
        !gelf_getshdr(elf_getscn(file->elf, entries.sh_link), &names) ||
        !io_read_at(file->fd, entries.sh_offset + index * sizeof *entry, sizeof *entry, name) ||
        name->count != sizeof *entry)
        return false;
    memcpy(entry, name->items, sizeof *entry);
    uint64_t left = names.sh_size - MIN(entry->st_name, names.sh_size);
    for (size_t size = USUAL_NAME; size <= LONGEST_NAME; size *= LONGEST_NAME / USUAL_NAME) {
        if (!io_read_at(file->fd, names.sh_offset + entry->st_name, MIN(size, left), name))
            return false;
        struct cursor text = cursor_over(buffer_span(name));
        name->count = cursor_string(&text).size;
        if (!text.failed)
            return true;
    }
    return false;
}

bool elf_file_read_eh_frame(const struct elf_file *file, struct buffer *storage,
                            struct eh_frame *section)
{
    GElf_Shdr header;
    if (!elf_file_find_section(file, ".eh_frame", &header)) {
        // Without section headers only its start is known. It ends itself.
        header = (GElf_Shdr){.sh_size = LARGEST_EH_FRAME};
        vec_each (segment, &file->segments) {
            if (segment->p_type == PT_GNU_EH_FRAME &&
                elf_file_read(file, segment->p_vaddr, 16, storage))
                header.sh_addr =
                    eh_frame_address_from_header(buffer_span(storage), segment->p_vaddr);
        }
    }
    if (!header.sh_addr ||
        !elf_file_read(file, header.sh_addr, MIN(header.sh_size, LARGEST_EH_FRAME), storage))
        return false;
    *section = (struct eh_frame){buffer_span(storage), header.sh_addr};
    return true;
}
