// An ELF file is read through libelf a section at a time. It is never mapped, because its owner
// could then crash the recorder by truncating it. Addresses are the file's own virtual addresses.
#pragma once

#include "arch/common/arch.h"
#include "base/buffer.h"
#include "formats/eh_frame.h"

#include <gelf.h>

struct elf_file {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
    const struct arch *arch; // NULL for a processor that jitscope does not know, or 32-bit code
    VEC(GElf_Phdr) segments;
    struct span build_id;
    VEC(struct buffer) unpacked_sections; // see compression.h
};

// Takes over `fd`, also when it returns NULL because the file is not ELF.
struct elf_file *elf_file_create(int fd);
void elf_file_destroy(struct elf_file *file);

// Whether its code is for this machine's processor, whose stacks alone can be unwound by rules.
bool elf_file_is_native(const struct elf_file *file);
Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
// These two count a shortage if the section is too large for the memory that is left.
Elf_Data *elf_file_section_data(Elf_Scn *section);
struct span elf_file_section_bytes(Elf_Scn *section);
bool elf_file_address_of_offset(const struct elf_file *file, uint64_t offset, uint64_t *address);
// False where a process has made its own data executable, and the file does not hold the code.
bool elf_file_holds_code(const struct elf_file *file, uint64_t address);
// Replaces `bytes` with up to `size` bytes, stopping at the end of their segment.
bool elf_file_read(const struct elf_file *file, uint64_t address, size_t size,
                   struct buffer *bytes);
// Reads one entry of a 64-bit file's table of symbols, and replaces `name`. A runtime's
// tables take megabytes, of which few entries are ever needed.
bool elf_file_read_symbol(const struct elf_file *file, Elf_Scn *table, uint64_t index,
                          GElf_Sym *entry, struct buffer *name);
// `storage` receives the bytes that `section` then points to.
bool elf_file_read_eh_frame(const struct elf_file *file, struct buffer *storage,
                            struct eh_frame *section);

// "" if it has none.
static inline const char *elf_file_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    const char *name =
        gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
    return name ? name : "";
}
