// Checks a jitdump against its specification, and against what `perf inject --jit` does with it.
#include "formats/jitdump_matcher.h"
#include "formats/jitdump_unwind.h"
#include "inspect/inspection.h"
#include "runtimes/table.h"

#include <elf.h>
#include <inttypes.h>

// A monotonic clock would need 30 years to reach what the wall clock shows in nanoseconds.
#define EARLIEST_WALL_CLOCK UINT64_C(1000000000000000000)

struct loaded {
    struct jitdump_function records;
    uint64_t unwind_size; // how much unwind data perf maps after its code
};

struct checker {
    struct inspection *inspection;
    struct span file;
    struct jitdump_header header;
    struct jitdump_matcher matcher;
    VEC(struct loaded) loaded; // in step with the inspection's functions
    struct map load_by_index;  // by code_index: a position in those, plus 1
    struct map unused;         // the offsets of debug and unwinding records that no LOAD has taken
    uint64_t perf_debug_info, perf_unwinding_info; // the records that perf gives to the next LOAD
    uint64_t last_time;
    bool is_closed;
};

#define REPORT(checker, ...) inspection_report((checker)->inspection, __VA_ARGS__)

static struct span bytes_from(const struct checker *checker, uint64_t offset)
{
    return (struct span){checker->file.data + offset, checker->file.size - offset};
}

static struct jitdump_record record_at(const struct checker *checker, uint64_t offset)
{
    struct jitdump_record record = {0};
    jitdump_parse_record(&checker->header, bytes_from(checker, offset), &record);
    return record;
}

static bool check_header(struct checker *checker)
{
    const struct jitdump_header *header = &checker->header;
    enum jitdump_status status = jitdump_parse_header(checker->file, &checker->header);
    if (status == JITDUMP_INCOMPLETE) {
        REPORT(checker, 0, "torn", "The file ends inside its header.");
        return false;
    }
    if (header->version != 1)
        REPORT(checker, 4, "version", "The version is %u. Write 1: perf rejects anything higher.",
               header->version);
    if (header->machine == EM_NONE)
        REPORT(checker, 12, "machine",
               "elf_mach is 0. Write the ELF machine number, which is 62 for x86-64 and 183 for "
               "aarch64.");
    if (header->flags > 1)
        REPORT(checker, 32, "flags",
               "The flags are 0x%" PRIx64
               ". Only bit 0 is defined, and perf rejects the file for any other.",
               header->flags);
    if (header->size < JITDUMP_HEADER_SIZE || header->size > checker->file.size) {
        REPORT(checker, 8, "header-size", "The header's size is %u, where %d was expected.",
               header->size, JITDUMP_HEADER_SIZE);
        checker->header.size = JITDUMP_HEADER_SIZE;
    }
    return true;
}

static void check_time(struct checker *checker, const struct jitdump_record *record,
                       uint64_t offset)
{
    if (!record->time || (record->time >= EARLIEST_WALL_CLOCK && !checker->header.times_are_cycles))
        REPORT(checker, offset, "clock",
               "The time %" PRIu64
               " is not from CLOCK_MONOTONIC, so perf cannot match the code to its samples.",
               record->time);
    else if (record->time < checker->last_time)
        REPORT(checker, offset, "time-order",
               "The time goes backwards, by %" PRIu64 " ns from the record before.",
               checker->last_time - record->time);
    checker->last_time = record->time;
}

static void check_load(struct checker *checker, const struct jitdump_record *record,
                       uint64_t offset)
{
    const struct jitdump_load *load = &record->load;
    const char *end = bytes_from(checker, offset).data + record->size;
    if (load->code.size != load->size)
        REPORT(checker, offset, "no-code",
               "The LOAD leaves out its %" PRIu64
               " bytes of code, so perf takes other bytes for it.",
               load->size);
    else if (load->size && load->code.data + load->size != end)
        REPORT(checker, offset, "padded-load",
               "The LOAD has %td bytes of padding. perf takes the code from the record's end, and "
               "so misreads it.",
               end - load->code.data - (ptrdiff_t)load->size);
    else if (load->size && span_is_zeros(load->code))
        REPORT(checker, offset, "zero-code",
               "The code is all zeros, so perf cannot show it. Announce code once it is in place.");
    if (!load->name.size)
        REPORT(checker, offset, "no-name", "The LOAD has an empty name.");
    if (map_get(&checker->load_by_index, load->index))
        REPORT(checker, offset, "repeated-index",
               "code_index %" PRIu64
               " was used before. perf names a file after it, so one function replaces the other.",
               load->index);

    struct loaded loaded = {.records = jitdump_matcher_take(&checker->matcher, load, offset)};
    uint64_t debug_info = loaded.records.debug_info, unwinding_info = loaded.records.unwinding_info;
    if (debug_info != checker->perf_debug_info)
        REPORT(checker, offset, "debug-order",
               "perf gives this LOAD %s. Write each function's DEBUG_INFO just before its LOAD, "
               "with the same address.",
               checker->perf_debug_info ? "another function's lines" : "no lines");
    if (unwinding_info && unwinding_info != checker->perf_unwinding_info)
        REPORT(checker, offset, "unwind-order",
               "perf gives this LOAD no unwind data of its own. Write one UNWINDING_INFO just "
               "before each LOAD.");
    if (checker->perf_unwinding_info)
        loaded.unwind_size =
            record_at(checker, checker->perf_unwinding_info).unwinding_info.mapped_size;
    checker->perf_debug_info = checker->perf_unwinding_info = 0;
    map_remove(&checker->unused, debug_info);
    map_remove(&checker->unused, unwinding_info);

    struct inspection *inspection = checker->inspection;
    vec_push(&inspection->functions,
             (struct inspected_function){offset, load->address, load->size, .name = load->name});
    vec_push(&checker->loaded, loaded);
    map_set(&checker->load_by_index, load->index, checker->loaded.count);
}

static void check_move(struct checker *checker, const struct jitdump_move *move, uint64_t offset)
{
    uint64_t position = map_get(&checker->load_by_index, move->index);
    if (!position)
        REPORT(checker, offset, "unknown-move",
               "The MOVE is for code_index %" PRIu64 ", which no earlier LOAD has.", move->index);
    else if (checker->inspection->functions.items[position - 1].size != move->size)
        REPORT(checker, offset, "resizing-move",
               "The MOVE changes the function's size. That needs a new LOAD.");
}

static void check_record(struct checker *checker, const struct jitdump_record *record,
                         uint64_t offset)
{
    if (checker->is_closed)
        REPORT(checker, offset, "after-close", "A record follows the CLOSE.");
    checker->is_closed = record->type == JITDUMP_CLOSE;
    check_time(checker, record, offset);
    jitdump_matcher_note(&checker->matcher, record, offset);
    if (record->type == JITDUMP_LOAD) {
        check_load(checker, record, offset);
    } else if (record->type == JITDUMP_MOVE) {
        check_move(checker, &record->move, offset);
    } else if (record->type == JITDUMP_DEBUG_INFO && record->debug_info.message.kind) {
        checker->perf_debug_info = 0;
    } else if (record->type == JITDUMP_DEBUG_INFO) {
        if (record->debug_info.has_wrong_size)
            REPORT(checker, offset, "wrong-size",
                   "The DEBUG_INFO is %u bytes long, not what its total_size says. perf stops "
                   "here, or misreads what follows.",
                   record->size);
        checker->perf_debug_info = offset;
        map_set(&checker->unused, offset, 1);
    } else if (record->type == JITDUMP_UNWINDING_INFO) {
        checker->perf_unwinding_info = offset;
        map_set(&checker->unused, offset, jitdump_unwind_has_rules(&record->unwinding_info));
    } else if (record->type != JITDUMP_CLOSE) {
        REPORT(checker, offset, "unknown-record", "There is no record type %u.", record->type);
    }
}

static void check_records(struct checker *checker)
{
    for (uint64_t offset = checker->header.size; offset < checker->file.size;) {
        struct span rest = bytes_from(checker, offset);
        struct jitdump_record record;
        enum jitdump_status status = jitdump_parse_record(&checker->header, rest, &record);
        if (status == JITDUMP_OK) {
            check_record(checker, &record, offset);
            offset += record.size;
            continue;
        }
        bool found;
        size_t skipped = jitdump_resynchronise(&checker->header, rest, &found);
        if (found)
            REPORT(checker, offset, "damage",
                   "These %zu bytes are not a valid record. perf stops here, or misreads what "
                   "follows.",
                   skipped);
        else if (status == JITDUMP_INCOMPLETE)
            REPORT(checker, offset, "torn",
                   "The file ends inside a record. Write each record whole, without buffering.");
        else
            REPORT(checker, offset, "damage", "The last %zu bytes are not a valid record.",
                   rest.size);
        checker->matcher.next_unwinding = checker->perf_debug_info = checker->perf_unwinding_info =
            0;
        offset += found ? skipped : rest.size;
    }
    map_each (slot, &checker->unused)
        REPORT(checker, slot->key, "unused-record", "No later LOAD matches this %s.",
               record_at(checker, slot->key).type == JITDUMP_DEBUG_INFO ? "DEBUG_INFO's address"
                                                                        : "UNWINDING_INFO");
}

static void check_line_quirks(struct checker *checker, struct jitdump_line_quirks quirks,
                              uint64_t offset)
{
    if (quirks.is_cut_short)
        REPORT(checker, offset, "missing-lines",
               "The DEBUG_INFO holds fewer entries than nr_entry says.");
    if (quirks.is_shifted)
        REPORT(checker, offset, "shifted-lines",
               "The lines' addresses are shifted by 0x40, for a bug that perf lost in 2020. perf "
               "now shows wrong lines.");
    if (quirks.has_damaged_file)
        REPORT(checker, offset, "damaged-path",
               "A file name starts with junk. If that holds a NUL, perf misreads the entries after "
               "it.");
    if (quirks.has_late_files)
        REPORT(checker, offset, "late-files",
               "The file name changes one entry after the line does, so perf puts lines in the "
               "wrong files.");
    if (quirks.has_repeat_mark)
        REPORT(checker, offset, "repeat-mark",
               "A file name is \"\\xff\", for \"as before\", which is not in the specification. "
               "Write the name in full.");
    if (quirks.has_bad_extension)
        REPORT(checker, offset, "bad-extension",
               "The blocks after the entries, which hold inlined calls, are malformed.");
    if (checker->header.swapped)
        REPORT(checker, offset, "swapped-lines",
               "perf misreads line entries that are in the other byte order.");
}

static void check_entries(struct checker *checker, const source_lines *lines,
                          const struct jitdump_load *load, uint64_t offset)
{
    bool is_outside = false, is_unsorted = false, is_blank = false;
    vec_each (entry, lines) {
        bool closes = entry->address == load->address + load->size;
        is_outside |= entry->address - load->address > load->size;
        is_unsorted |= entry > lines->items && entry->address < entry[-1].address;
        is_blank |= !closes && (!entry->line || !entry->file.size);
    }
    if (is_outside)
        REPORT(checker, offset, "line-outside",
               "A line's address lies outside its function. Addresses are absolute, not offsets.");
    if (is_unsorted)
        REPORT(checker, offset, "line-order",
               "The lines are not in order of address, which perf relies on.");
    if (is_blank)
        REPORT(checker, offset, "blank-line",
               "An entry has line 0 or no file name. Lines count from 1.");
    if (lines->count && vec_last(lines)->address < load->address + load->size && !is_outside &&
        !is_unsorted)
        REPORT(checker, offset, "unclosed-lines",
               "perf gives no line to the code from the last entry on. Add an entry at the "
               "function's end.");
}

static void check_lines(struct checker *checker, struct inspected_function *function,
                        const struct jitdump_load *load, uint64_t offset)
{
    struct inspection *inspection = checker->inspection;
    struct jitdump_record record = record_at(checker, offset);
    CLEANUP(line_table_deinit) struct line_table table = {0};
    check_line_quirks(checker,
                      jitdump_lines_read(&checker->header, &record.debug_info, load,
                                         &checker->matcher.shift_counts, &table),
                      offset);
    check_entries(checker, &table.lines, load, offset);

    struct code_name name;
    runtimes_parse_name(0, load->name, &name);
    AUTO_BUFFER path = {0};
    function->first_line = inspection->lines.count;
    function->tier = interner_add(&inspection->texts, table.tier);
    uint32_t first_call = (uint32_t)inspection->calls.count;
    vec_each (call, &table.calls) {
        call->caller += call->caller ? first_call : 0;
        vec_push(&inspection->calls, *call);
    }
    vec_each (entry, &table.lines) {
        source_line_file(entry, name.file, &path);
        struct inspected_line line = {
            .address = entry->address,
            .file = interner_add(&inspection->texts, buffer_span(&path)),
            .line = source_line_number(entry),
            .call = entry->call ? first_call + entry->call : 0,
        };
        vec_push(&inspection->lines, line);
        function->line_count++;
    }
    buffer_deinit(&name.function);
}

static void check_unwinding(struct checker *checker, struct inspected_function *function,
                            uint64_t offset, bool is_first_use)
{
    struct jitdump_unwinding_info info = record_at(checker, offset).unwinding_info;
    struct eh_frame section;
    function->has_unwind_rules =
        jitdump_unwind_locate(&info, function->address, function->size, &section);
    if (!is_first_use)
        return;
    if (!function->has_unwind_rules)
        REPORT(checker, offset, "unwind-elsewhere",
               "No FDE covers the function. Relative pointers must assume that .eh_frame lies at "
               "code_addr plus code_size, rounded up to 8.");
    if (jitdump_unwind_has_header_first(&info))
        REPORT(checker, offset, "unwind-layout",
               "The header comes before .eh_frame, as in the specification. perf expects it last, "
               "and cannot unwind with this.");
    else if (info.mapped_size != info.data.size)
        REPORT(checker, offset, "unwind-unmapped",
               "mapped_size is %" PRIu64
               ", not the data's %zu bytes, so perf cannot reach the rules.",
               info.mapped_size, info.data.size);
}

struct mapped_function {
    uint64_t address, mapped_end, offset;
};

static int by_address(const void *left, const void *right)
{
    const struct mapped_function *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->offset, b->offset);
}

// perf maps a function's unwind data as if it followed the code, over whatever is really there.
static void check_spacing(struct checker *checker)
{
    VEC(struct mapped_function) all = {0};
    for (size_t i = 0; i < checker->loaded.count; i++) {
        const struct inspected_function *function = &checker->inspection->functions.items[i];
        uint64_t unwind_size = checker->loaded.items[i].unwind_size;
        vec_push(&all, (struct mapped_function){
                           function->address,
                           unwind_size ? function->address + ((function->size + 7) & ~UINT64_C(7)) +
                                             unwind_size
                                       : 0,
                           function->offset});
    }
    vec_sort(&all, by_address);
    for (size_t i = 0; i + 1 < all.count; i++) {
        const struct mapped_function *one = &all.items[i], *next = one + 1;
        if (next->address > one->address && next->address < one->mapped_end)
            REPORT(checker, one->offset, "tightly-packed",
                   "perf maps this function's unwind data over the function at 0x%" PRIx64
                   ", and cannot unwind both. Leave %" PRIu64 " more bytes between them.",
                   next->address, one->mapped_end - next->address);
    }
    vec_deinit(&all);
}

// Lines are read last, when the whole file has shown whether they are shifted.
static void check_functions(struct checker *checker)
{
    CLEANUP(map_deinit) struct map seen = {0};
    for (size_t i = 0; i < checker->loaded.count; i++) {
        struct jitdump_function records = checker->loaded.items[i].records;
        struct inspected_function *function = &checker->inspection->functions.items[i];
        struct jitdump_load load = record_at(checker, records.load).load;
        if (records.debug_info)
            check_lines(checker, function, &load, records.debug_info);
        if (records.unwinding_info)
            check_unwinding(checker, function, records.unwinding_info,
                            !map_get(&seen, records.unwinding_info));
        map_set(&seen, records.unwinding_info, 1);
    }
    check_spacing(checker);
}

void inspect_jitdump(struct inspection *inspection, struct span bytes)
{
    struct checker checker = {.inspection = inspection, .file = bytes};
    inspection->format = "jitdump";
    if (check_header(&checker)) {
        check_records(&checker);
        check_functions(&checker);
    }
    jitdump_matcher_deinit(&checker.matcher);
    vec_deinit(&checker.loaded);
    map_deinit(&checker.load_by_index);
    map_deinit(&checker.unused);
}
