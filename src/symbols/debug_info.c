#include "symbols/debug_info.h"

#include "base/buffer.h"
#include "base/interner.h"
#include "base/path.h"
#include "symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>

enum { DEEPEST_NESTING = 512, LEFT_LIBDW = ENOTRECOVERABLE, ROOM_FOR_LIBDW = 4 << 20 };

struct range {
    uint64_t start, end;
    uint64_t owner; // an index, or a DIE's offset
};

typedef VEC(struct range) range_list;

struct unit {
    Dwarf_Die die;
    bool is_indexed, is_malformed;
    range_list functions;
};

struct debug_info {
    Dwarf *dwarf, *shared_dwarf;
    bool is_memory_limited, has_run_out, has_units, has_bad_unit;
    VEC(struct unit) units;
    range_list unit_ranges;
    struct interner paths;
    struct buffer joined_path;

    bool is_in_function; // the last address that was looked up
    Dwarf_Off function;  // the one that the next three describe
    struct definition definition;
    VEC(struct inlined_call) calls;
    range_list call_ranges; // a call's ranges come after its caller's
};

static int by_start(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->owner, b->owner);
}

static bool add_ranges(range_list *list, Dwarf_Die *die, uint64_t owner)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;
    // The linker puts code that it discarded at address 0 or 1.
    while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
        if (start > 1 && end > start)
            vec_push(list, (struct range){start, end, owner});
    }
    return next == 0;
}

static const struct range *find_range(const range_list *list, uint64_t address)
{
    size_t count = vec_count_up_to(list, start, address);
    return count && address < list->items[count - 1].end ? &list->items[count - 1] : NULL;
}

// libdw crashes if it cannot allocate a unit's table of abbreviations, as reading any DIE may need.
static void require_room(const struct debug_info *info)
{
    if (info->is_memory_limited)
        memory_require_room(ROOM_FOR_LIBDW);
}

// Not from .debug_aranges, which clang leaves out.
static void index_units(struct debug_info *info)
{
    info->has_units = true;
    size_t header_size;
    int status;
    for (Dwarf_Off offset = 0, next;
         (status = dwarf_nextcu(info->dwarf, offset, &next, &header_size, NULL, NULL, NULL)) == 0;
         offset = next) {
        struct unit unit = {0};
        require_room(info);
        if (!dwarf_offdie(info->dwarf, offset + header_size, &unit.die) ||
            dwarf_tag(&unit.die) == DW_TAG_invalid) {
            info->has_bad_unit = true;
            continue;
        }
        vec_push(&info->units, unit);
        info->has_bad_unit |= !add_ranges(&info->unit_ranges, &unit.die, info->units.count - 1);
    }
    info->has_bad_unit |= status < 0 || !info->units.count;
    vec_sort(&info->unit_ranges, by_start);
}

// Unless it is given somewhere to go, libdw exits when its own pool cannot grow.
static __attribute__((noreturn)) void leave_libdw(void)
{
    errno = LEFT_LIBDW;
    memory_fail();
}

// What libdw has read so far may have gaps, so none of it is used again.
static void note_running_out(struct debug_info *info)
{
    info->has_run_out = true;
    // libdw may still hold its own locks, so it cannot even be closed.
    if (errno == LEFT_LIBDW)
        info->dwarf = info->shared_dwarf = NULL;
    memory_note_shortage();
}

// Debian 12's libdw reads past a string section that does not end with a NUL.
static void terminate_strings(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = elf_file_section_name(elf, section, &header);
        bool has_strings = (strstr(name, "debug_str") || strstr(name, "debug_line_str")) &&
                           !strstr(name, "offsets");
        Elf_Data *data = has_strings ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf && data->d_size)
            ((char *)data->d_buf)[data->d_size - 1] = '\0';
    }
}

// Those left out can be half of the bytes.
bool debug_info_uses_section(const char *name)
{
    static const char *const unused[] = {"loc", "mac", "frame", "pub", "aranges"};
    struct span rest = span_of(name);
    bool is_used = span_take_prefix(&rest, ".debug_");
    for (size_t i = 0; i < ARRAY_LENGTH(unused); i++)
        is_used &= !span_starts_with(rest, unused[i]);
    return is_used;
}

// libdw reads and decompresses every section that it knows.
static void hide_unused_sections(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = elf_file_section_name(elf, section, &header);
        if (span_starts_with(span_of(name), ".debug_") && !debug_info_uses_section(name)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

static Dwarf *open_dwarf(Elf *elf)
{
    hide_unused_sections(elf);
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf)
        return NULL;
    dwarf_new_oom_handler(dwarf, leave_libdw);
    terminate_strings(elf);
    return dwarf;
}

// Most of libdw's and libelf's other failures look like missing data. Only errno tells them apart.
static bool open_files(struct debug_info *info, Elf *elf, Elf *shared)
{
    ON_OUT_OF_MEMORY {
        note_running_out(info);
        return false;
    }
    info->is_memory_limited = memory_is_limited();
    errno = 0;
    bool is_open =
        (info->dwarf = open_dwarf(elf)) && (!shared || (info->shared_dwarf = open_dwarf(shared)));
    memory_check_errno();
    if (info->shared_dwarf)
        dwarf_setalt(info->dwarf, info->shared_dwarf);
    return is_open;
}

struct debug_info *debug_info_create(Elf *elf, Elf *shared)
{
    struct debug_info *info = calloc(1, sizeof *info);
    if (!info)
        memory_note_shortage();
    else if (open_files(info, elf, shared))
        return info;
    bool has_run_out = !info || info->has_run_out;
    debug_info_destroy(info);
    errno = has_run_out ? ENOMEM : EINVAL;
    return NULL;
}

bool debug_info_has_run_out(const struct debug_info *info)
{
    return info->has_run_out;
}

bool debug_info_is_damaged(const struct debug_info *info)
{
    return info->has_bad_unit && !info->has_run_out;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    vec_each (unit, &info->units)
        vec_deinit(&unit->functions);
    vec_deinit(&info->units);
    vec_deinit(&info->unit_ranges);
    vec_deinit(&info->calls);
    vec_deinit(&info->call_ranges);
    interner_deinit(&info->paths);
    buffer_deinit(&info->joined_path);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    free(info);
}

#define each_child(child, parent)                                                                  \
    for (int status_ = dwarf_child(parent, &(child)); status_ == 0;                                \
         status_ = dwarf_siblingof(&(child), &(child)))

static void index_functions(struct unit *unit, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;
    each_child (child, parent) {
        int tag = dwarf_tag(&child);
        unit->is_malformed |= tag == DW_TAG_invalid;
        if (tag == DW_TAG_subprogram)
            add_ranges(&unit->functions, &child, dwarf_dieoffset(&child));
        // Lambdas and the methods of local classes are defined inside other functions.
        bool may_hold_functions = tag == DW_TAG_subprogram || tag == DW_TAG_namespace ||
                                  tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
                                  tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
                                  tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
        if (may_hold_functions && depth < DEEPEST_NESTING)
            index_functions(unit, &child, depth + 1);
    }
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : fallback;
}

static const char *name_of(Dwarf_Die *die)
{
    const char *name = text_attribute(die, DW_AT_linkage_name);
    name = name ? name : text_attribute(die, DW_AT_MIPS_linkage_name);
    name = name ? name : text_attribute(die, DW_AT_name);
    return name ? name : "(anonymous)";
}

static struct span full_path(struct debug_info *info, Dwarf_Die *unit, const char *path)
{
    const char *directory = text_attribute(unit, DW_AT_comp_dir);
    if (!path || path[0] == '/' || !directory || span_starts_with(span_of(path), directory))
        return span_of(path ? path : "");
    info->joined_path.count = 0;
    buffer_format(&info->joined_path, "%s/%s", directory,
                  path + (strncmp(path, "./", 2) == 0 ? 2 : 0));
    return interner_get(&info->paths, interner_add(&info->paths, buffer_span(&info->joined_path)));
}

// Each unit may reach one header by another way.
static struct span plain_path(struct debug_info *info, struct span path)
{
    path_remove_dots(path, &info->joined_path);
    return interner_get(&info->paths, interner_add(&info->paths, buffer_span(&info->joined_path)));
}

// Debian 12's dwarf_decl_file() takes DWARF 5's file 0 for none.
static struct definition definition_of(struct debug_info *info, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line = 0;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &file) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return (struct definition){0};
    struct span path = full_path(info, &unit, dwarf_filesrc(files, file, NULL, NULL));
    dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_line, &attribute), &line);
    return (struct definition){plain_path(info, path), (uint32_t)line};
}

static void index_calls(struct debug_info *info, struct unit *unit, Dwarf_Files *files,
                        Dwarf_Die *parent, size_t caller, int depth)
{
    Dwarf_Die child;
    each_child (child, parent) {
        int tag = dwarf_tag(&child);
        bool is_call = tag == DW_TAG_inlined_subroutine;
        if (is_call) {
            Dwarf_Word file = number_attribute(&child, DW_AT_call_file, SIZE_MAX);
            struct inlined_call call = {
                .caller = (uint32_t)caller,
                .name = span_of(name_of(&child)),
                .file = full_path(info, &unit->die, dwarf_filesrc(files, file, NULL, NULL)),
                .line = (uint32_t)number_attribute(&child, DW_AT_call_line, 0),
                .definition = definition_of(info, &child),
            };
            vec_push(&info->calls, call);
            add_ranges(&info->call_ranges, &child, info->calls.count);
        }
        if ((is_call || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
             tag == DW_TAG_catch_block) &&
            depth < DEEPEST_NESTING)
            index_calls(info, unit, files, &child, is_call ? info->calls.count : caller, depth + 1);
    }
}

// The innermost inlined call at an address, as an index plus 1, or 0.
static size_t find_call(struct debug_info *info, struct unit *unit, uint64_t address)
{
    if (!unit->is_indexed) {
        unit->is_indexed = true;
        require_room(info);
        index_functions(unit, &unit->die, 0);
        vec_sort(&unit->functions, by_start);
    }
    const struct range *function = find_range(&unit->functions, address);
    Dwarf_Die die;
    info->is_in_function = function && dwarf_offdie(info->dwarf, function->owner, &die);
    if (!info->is_in_function)
        return 0;
    if (info->function != function->owner) {
        info->function = function->owner;
        info->calls.count = info->call_ranges.count = 0;
        Dwarf_Files *files = NULL;
        dwarf_getsrcfiles(&unit->die, &files, NULL);
        require_room(info);
        info->definition = definition_of(info, &die);
        index_calls(info, unit, files, &die, 0, 0);
    }
    for (size_t i = info->call_ranges.count; i-- > 0;) {
        const struct range *range = &info->call_ranges.items[i];
        if (address >= range->start && address < range->end)
            return range->owner;
    }
    return 0;
}

static struct unit *find_unit(struct debug_info *info, uint64_t address)
{
    if (!info->has_units)
        index_units(info);
    const struct range *range = find_range(&info->unit_ranges, address);
    return range ? &info->units.items[range->owner] : NULL;
}

// Its `call` is a number in the calls of the last function.
static struct source_line find_line(struct debug_info *info, struct unit *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    dwarf_lineno(row, &line);
    return (struct source_line){
        .address = address,
        .line = (uint32_t)MAX(line, 0),
        .file = full_path(info, &unit->die, dwarf_linesrc(row, NULL, NULL)),
        .call = (uint32_t)find_call(info, unit, address),
    };
}

static void find_frames(struct debug_info *info, uint64_t address, source_frames *frames)
{
    struct unit *unit = find_unit(info, address);
    if (!unit)
        return;
    struct source_line innermost = find_line(info, unit, address);
    struct source_frame frame = {.file = innermost.file, .line = innermost.line};
    // Each call gives its own function's name, and the place in the function around it.
    for (size_t number = innermost.call; number;) {
        const struct inlined_call *call = &info->calls.items[number - 1];
        frame.name = call->name.data;
        frame.definition = call->definition;
        vec_insert(frames, 0, frame);
        frame = (struct source_frame){.file = call->file, .line = call->line};
        number = call->caller;
    }
    if (info->is_in_function)
        frame.definition = info->definition;
    if (innermost.file.size || frames->count)
        vec_insert(frames, 0, frame);
}

void debug_info_find(struct debug_info *info, uint64_t address, source_frames *frames)
{
    frames->count = 0;
    if (info->has_run_out)
        return;
    ON_OUT_OF_MEMORY {
        note_running_out(info);
        frames->count = 0;
        return;
    }
    errno = 0;
    find_frames(info, address, frames);
    memory_check_errno();
}

static uint64_t address_of_row(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = UINT64_MAX;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

static void add_break(source_lines *lines, uint64_t address, uint64_t start, uint64_t size)
{
    if (address - start < size)
        vec_push(lines, (struct source_line){.address = address});
}

static int by_address(const void *left, const void *right)
{
    const struct source_line *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

// Adds a blank entry wherever the line or the inlined call may change.
static bool add_breaks(struct debug_info *info, struct unit *unit, uint64_t start, uint64_t size,
                       source_lines *lines)
{
    Dwarf_Lines *rows;
    size_t count;
    if (dwarf_getsrclines(&unit->die, &rows, &count) != 0)
        return false;
    size_t first = 0;
    for (size_t end = count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (address_of_row(rows, middle) < start)
            first = middle + 1;
        else
            end = middle;
    }
    add_break(lines, start, start, size);
    for (size_t i = first; i < count && address_of_row(rows, i) - start < size; i++)
        add_break(lines, address_of_row(rows, i), start, size);
    vec_each (range, &info->call_ranges) {
        add_break(lines, range->start, start, size);
        add_break(lines, range->end, start, size);
    }
    vec_sort(lines, by_address);
    return true;
}

static bool list_lines(struct debug_info *info, uint64_t start, uint64_t size,
                       struct line_table *table)
{
    struct unit *unit = find_unit(info, start);
    if (!unit)
        return !info->has_bad_unit;
    find_call(info, unit, start);
    Dwarf_Off function = info->function;
    if (info->is_in_function)
        table->definition = info->definition;
    if (unit->is_malformed || !add_breaks(info, unit, start, size, &table->lines))
        return false;
    size_t kept = 0;
    bool has_calls = false;
    vec_each (blank, &table->lines) {
        struct source_line entry = find_line(info, unit, blank->address);
        if (info->function != function)
            return false; // the symbol and the DWARF disagree about where the function ends
        const struct source_line *last = kept ? &table->lines.items[kept - 1] : NULL;
        if (!last || last->line != entry.line || last->call != entry.call ||
            !span_same(last->file, entry.file))
            table->lines.items[kept++] = entry;
        has_calls |= entry.call != 0;
    }
    table->lines.count = kept;
    vec_each (call, &info->calls) {
        if (has_calls)
            vec_push(&table->calls, *call);
    }
    return true;
}

bool debug_info_list(struct debug_info *info, uint64_t start, uint64_t size,
                     struct line_table *table)
{
    if (info->has_run_out)
        return false;
    ON_OUT_OF_MEMORY {
        note_running_out(info);
        return false;
    }
    errno = 0;
    bool is_listed = list_lines(info, start, size, table);
    memory_check_errno();
    return is_listed;
}
