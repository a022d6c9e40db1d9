#include "symbols/jit_object.h"

#include "arch/host.h"
#include "formats/eh_frame_writer.h"
#include "symbols/debug_info.h"
#include "symbols/relocation.h"

#include <errno.h>

#define each_section(section, header, elf)                                                         \
    for (Elf_Scn *section = NULL;                                                                  \
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &(header));)

static struct span name_of(const struct jit_object *object, const GElf_Shdr *header)
{
    size_t names;
    const char *name = elf_getshdrstrndx(object->elf, &names) == 0
                           ? elf_strptr(object->elf, names, header->sh_name)
                           : NULL;
    return span_of(name ? name : "");
}

static struct span contents_of(const struct jit_object *object, const GElf_Shdr *header)
{
    struct cursor cursor = cursor_over(buffer_span(&object->image));
    cursor_seek(&cursor, header->sh_offset);
    return cursor_bytes(&cursor, header->sh_type == SHT_NOBITS ? 0 : header->sh_size);
}

static void add_function(struct jit_object *object, const GElf_Sym *symbol, size_t section_index,
                         const char *name)
{
    GElf_Shdr section;
    // By flags, since code may be in sections such as .ltext.
    if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_size || !name || !*name ||
        !gelf_getshdr(elf_getscn(object->elf, section_index), &section) ||
        !(section.sh_flags & SHF_EXECINSTR) || !(section.sh_addr + object->bias))
        return;
    uint64_t offset = symbol->st_value - (object->is_relocatable ? 0 : section.sh_addr);
    if (offset > section.sh_size || symbol->st_size > section.sh_size - offset)
        return;
    struct cursor code = cursor_over(contents_of(object, &section));
    cursor_seek(&code, offset);
    struct object_function function = {
        .address = object->bias + section.sh_addr + offset,
        .size = symbol->st_size,
        .name = name,
        .code = cursor_bytes(&code, symbol->st_size),
        .rank = GELF_ST_BIND(symbol->st_info) != STB_GLOBAL,
    };
    if (function.address + function.size > function.address)
        vec_push(&object->functions, function);
}

static bool add_functions(struct jit_object *object, unsigned table_type)
{
    GElf_Shdr header;
    each_section (section, header, object->elf) {
        if (header.sh_type != table_type)
            continue;
        struct symbol_list symbols = symbol_list_open(object->elf, elf_ndxscn(section));
        GElf_Sym symbol;
        size_t section_index;
        for (size_t i = 0; symbol_list_get(&symbols, i, &symbol, &section_index); i++)
            add_function(object, &symbol, section_index,
                         elf_strptr(object->elf, header.sh_link, symbol.st_name));
        return symbols.entries;
    }
    return false;
}

static int by_address_and_rank(const void *left, const void *right)
{
    const struct object_function *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : strcmp(a->name, b->name);
}

static void drop_aliases(struct jit_object *object)
{
    vec_sort(&object->functions, by_address_and_rank);
    size_t kept = 0;
    vec_each (function, &object->functions) {
        if (!kept || object->functions.items[kept - 1].address != function->address)
            object->functions.items[kept++] = *function;
    }
    object->functions.count = kept;
}

// An object with only data in it is in order. One whose code is all at address 0 is not.
static bool is_placed(const struct jit_object *object)
{
    bool has_code = false;
    GElf_Shdr header;
    each_section (section, header, object->elf) {
        bool is_code = header.sh_flags & SHF_EXECINSTR && header.sh_size;
        if (is_code && header.sh_addr + object->bias)
            return true;
        has_code |= is_code;
    }
    return !has_code;
}

static void note_running_out(struct jit_object *object)
{
    object->has_run_out = true;
    memory_note_shortage();
}

// libelf's failures look like missing data. Only errno tells them apart.
static bool read_functions(struct jit_object *object)
{
    ON_OUT_OF_MEMORY {
        note_running_out(object);
        return false;
    }
    errno = 0;
    elf_version(EV_CURRENT);
    object->elf = elf_memory(object->image.items, object->image.count);
    GElf_Ehdr header;
    bool is_usable = elf_kind(object->elf) == ELF_K_ELF && gelf_getehdr(object->elf, &header) &&
                     header.e_machine == ELF_MACHINE && header.e_ident[EI_CLASS] == ELFCLASS64 &&
                     header.e_ident[EI_DATA] == ELFDATA2LSB;
    object->is_relocatable = is_usable && header.e_type == ET_REL;
    is_usable = is_usable && is_placed(object) &&
                (add_functions(object, SHT_SYMTAB) || add_functions(object, SHT_DYNSYM));
    memory_check_errno();
    drop_aliases(object);
    return is_usable;
}

bool jit_object_init(struct jit_object *object, struct buffer *image, uint64_t bias)
{
    *object = (struct jit_object){.image = *image, .bias = bias};
    *image = (struct buffer){0};
    if (read_functions(object))
        return true;
    bool has_run_out = object->has_run_out;
    jit_object_deinit(object);
    object->has_run_out = has_run_out;
    return false;
}

void jit_object_deinit(struct jit_object *object)
{
    debug_info_destroy(object->debug_info);
    elf_end(object->elf);
    buffer_deinit(&object->image);
    vec_deinit(&object->functions);
    vec_deinit(&object->fdes);
    *object = (struct jit_object){0};
}

static bool is_debug_section(struct span name)
{
    return span_starts_with(name, ".debug_") || span_starts_with(name, ".zdebug_");
}

static void read_debug_info(struct jit_object *object)
{
    object->has_read_debug_info = true;
    errno = 0;
    bool has_dwarf = false, is_sound = true;
    GElf_Shdr header, target;
    each_section (section, header, object->elf) {
        struct span name = name_of(object, &header);
        has_dwarf |= span_is(name, ".debug_info") || span_is(name, ".zdebug_info");
        // libdw would open the file that this names.
        is_sound &= !span_is(name, ".gnu_debugaltlink") && !span_is(name, ".debug_sup");
        if (object->is_relocatable && header.sh_type == SHT_RELA &&
            gelf_getshdr(elf_getscn(object->elf, header.sh_info), &target) &&
            is_debug_section(name_of(object, &target)))
            is_sound &= relocation_apply(object->elf, section, target.sh_addr);
    }
    if (errno == ENOMEM) {
        note_running_out(object);
    } else if (has_dwarf && is_sound) {
        object->debug_info = debug_info_create(object->elf, NULL);
        object->has_run_out = !object->debug_info && errno == ENOMEM;
    }
    object->has_bad_debug_info = has_dwarf && !object->debug_info;
}

bool jit_object_read_lines(struct jit_object *object, const struct object_function *function,
                           struct line_table *table)
{
    if (!object->has_read_debug_info && !object->has_run_out)
        read_debug_info(object);
    line_table_clear(table);
    if (object->has_run_out)
        return false;
    if (!object->debug_info)
        return !object->has_bad_debug_info;
    if (!debug_info_list(object->debug_info, function->address - object->bias, function->size,
                         table)) {
        object->has_run_out = debug_info_has_run_out(object->debug_info);
        line_table_clear(table);
        return false;
    }
    vec_each (entry, &table->lines)
        entry->address += object->bias;
    return true;
}

static void read_unwind_info(struct jit_object *object)
{
    object->has_read_unwind_info = true;
    errno = 0;
    Elf_Scn *found = NULL;
    GElf_Shdr header;
    each_section (section, header, object->elf) {
        if (!found && span_is(name_of(object, &header), ".eh_frame")) {
            found = section;
            // If it was not loaded, any place will do that 32-bit pointers can reach the code from.
            object->eh_frame.address = header.sh_addr || !object->is_relocatable
                                           ? header.sh_addr
                                           : object->functions.items[0].address - object->bias;
        }
    }
    each_section (section, header, object->elf) {
        if (found && object->is_relocatable && header.sh_type == SHT_RELA &&
            header.sh_info == elf_ndxscn(found))
            object->has_bad_unwind_info |=
                !relocation_apply(object->elf, section, object->eh_frame.address);
    }
    Elf_Data *data = found && !object->has_bad_unwind_info ? elf_getdata(found, NULL) : NULL;
    memory_check_errno();
    if (!data || !data->d_buf)
        return;
    object->eh_frame.bytes = (struct span){data->d_buf, data->d_size};
    struct eh_frame_reader reader = {.section = object->eh_frame};
    eh_frame_list(&reader, 0, UINT64_MAX, &object->fdes);
    // It may end with a length of zero, and nothing else stops the reader early.
    struct cursor rest = cursor_over(reader.section.bytes);
    cursor_seek(&rest, reader.offset);
    object->has_bad_unwind_info = cursor_u32(&rest);
}

bool jit_object_read_eh_frame(struct jit_object *object, const struct object_function *function,
                              struct buffer *section)
{
    section->count = 0;
    if (object->has_run_out)
        return false;
    ON_OUT_OF_MEMORY {
        note_running_out(object);
        section->count = 0;
        return false;
    }
    if (!object->has_read_unwind_info)
        read_unwind_info(object);
    struct eh_frame_reader reader = {.section = object->eh_frame};
    struct eh_frame_writer writer;
    eh_frame_writer_init(&writer, section, function->address);
    uint64_t start = function->address - object->bias;
    for (size_t i = start ? vec_count_up_to(&object->fdes, start, start - 1) : 0;
         i < object->fdes.count && object->fdes.items[i].start - start < function->size; i++)
        eh_frame_writer_copy(&writer, &reader, &object->fdes.items[i], object->bias,
                             function->address + function->size);
    return writer.fde_count || !object->has_bad_unwind_info;
}
