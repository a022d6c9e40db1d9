#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { DEEPEST_NESTING = 512 };

struct range {
    uint64_t start, end;
    uint64_t owner; // an index, or a DIE's offset
};

typedef VEC(struct range) range_list;

struct unit {
    Dwarf_Die die;
    bool is_indexed;
    range_list functions;
};

struct inlined_call {
    size_t caller; // an index plus 1, or 0 for the function itself
    const char *name;
    struct span file;
    uint32_t line;
};

struct debug_info {
    Dwarf *dwarf, *shared_dwarf;
    struct elf_file *shared_file;
    VEC(struct unit) units;
    range_list unit_ranges;
    struct interner paths;

    Dwarf_Off function; // the one that the next two describe
    VEC(struct inlined_call) calls;
    range_list call_ranges; // a call's ranges come after its caller's
};

static int by_start(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->owner, b->owner);
}

static void add_ranges(range_list *list, Dwarf_Die *die, uint64_t owner)
{
    Dwarf_Addr base, start, end;
    // The linker puts code that it discarded at address 0 or 1.
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (start > 1 && end > start)
            vec_push(list, (struct range){start, end, owner});
    }
}

static const struct range *find_range(const range_list *list, uint64_t address)
{
    size_t count = vec_count_up_to(list, start, address);
    return count && address < list->items[count - 1].end ? &list->items[count - 1] : NULL;
}

// Not from .debug_aranges, which clang leaves out.
static void index_units(struct debug_info *info)
{
    size_t header_size;
    for (Dwarf_Off offset = 0, next;
         dwarf_nextcu(info->dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0;
         offset = next) {
        struct unit unit = {0};
        if (dwarf_offdie(info->dwarf, offset + header_size, &unit.die) &&
            vec_push(&info->units, unit))
            add_ranges(&info->unit_ranges, &unit.die, info->units.count - 1);
    }
    vec_sort(&info->unit_ranges, by_start);
}

struct debug_info *debug_info_create(struct module *module)
{
    module_symbols(module); // finds the debug file
    struct elf_file *file = module->debug_file ? module->debug_file : module->file;
    GElf_Shdr header;
    struct debug_info *info =
        elf_file_find_section(file, ".debug_info", &header) ? memory_zeroed(1, sizeof *info) : NULL;
    // Left to itself, libdw would open whatever path the file names, outside the target's root.
    if (!info || !debug_file_find_shared(file, &module->debug_search, &info->shared_file) ||
        !(info->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL)) ||
        (info->shared_file &&
         !(info->shared_dwarf = dwarf_begin_elf(info->shared_file->elf, DWARF_C_READ, NULL)))) {
        debug_info_destroy(info);
        return NULL;
    }
    if (info->shared_dwarf)
        dwarf_setalt(info->dwarf, info->shared_dwarf);
    index_units(info);
    return info;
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
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    elf_file_destroy(info->shared_file);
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

static struct span full_path(struct debug_info *info, struct unit *unit, const char *path)
{
    const char *directory = text_attribute(&unit->die, DW_AT_comp_dir);
    if (!path || path[0] == '/' || !directory || span_starts_with(span_of(path), directory))
        return span_of(path ? path : "");
    AUTO_BUFFER joined = {0};
    buffer_format(&joined, "%s/%s", directory, path + (strncmp(path, "./", 2) == 0 ? 2 : 0));
    return interner_get(&info->paths, interner_add(&info->paths, buffer_span(&joined)));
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
                .caller = caller,
                .name = name_of(&child),
                .file = full_path(info, unit, dwarf_filesrc(files, file, NULL, NULL)),
                .line = (uint32_t)number_attribute(&child, DW_AT_call_line, 0),
            };
            if (!vec_push(&info->calls, call))
                return;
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
        index_functions(unit, &unit->die, 0);
        vec_sort(&unit->functions, by_start);
    }
    const struct range *function = find_range(&unit->functions, address);
    Dwarf_Die die;
    if (!function || !dwarf_offdie(info->dwarf, function->owner, &die))
        return 0;
    if (info->function != function->owner) {
        info->function = function->owner;
        info->calls.count = info->call_ranges.count = 0;
        Dwarf_Files *files = NULL;
        dwarf_getsrcfiles(&unit->die, &files, NULL);
        index_calls(info, unit, files, &die, 0, 0);
    }
    for (size_t i = info->call_ranges.count; i-- > 0;) {
        const struct range *range = &info->call_ranges.items[i];
        if (address >= range->start && address < range->end)
            return range->owner;
    }
    return 0;
}

void debug_info_find(struct debug_info *info, uint64_t address, source_frames *frames)
{
    frames->count = 0;
    const struct range *range = find_range(&info->unit_ranges, address);
    if (!range)
        return;
    struct unit *unit = &info->units.items[range->owner];
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    dwarf_lineno(row, &line);
    struct source_frame frame = {
        .file = full_path(info, unit, dwarf_linesrc(row, NULL, NULL)),
        .line = (uint32_t)line,
    };
    // Each call gives its own function's name, and the place in the function around it.
    for (size_t number = find_call(info, unit, address); number;) {
        const struct inlined_call *call = &info->calls.items[number - 1];
        frame.name = call->name;
        vec_insert(frames, 0, frame);
        frame = (struct source_frame){.file = call->file, .line = call->line};
        number = call->caller;
    }
    if (row || frames->count)
        vec_insert(frames, 0, frame);
}
