#include "formats/eh_frame.h"

#include "base/sort.h"
#include "formats/cfi.h"
#include "formats/dwarf_codes.h"

// Where the cursor's byte 0 lies at `origin`.
static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t origin)
{
    uint64_t value = (encoding & 0x70) == DW_EH_PE_pcrel ? origin + cursor->offset : 0;
    if ((encoding & 0x70) > DW_EH_PE_pcrel)
        cursor->failed = true;
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return value + cursor_u64(cursor);
    case DW_EH_PE_uleb128:
        return value + cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return value + (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return value + cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return value + (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return value + cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return value + (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

// A cursor that ends with the entry at `offset`, but still counts from the section's start.
static struct cursor open_entry(const struct eh_frame *section, size_t offset)
{
    struct cursor entry = cursor_over(section->bytes);
    cursor_seek(&entry, offset);
    uint64_t length = cursor_u32(&entry);
    if (length == UINT32_MAX)
        length = cursor_u64(&entry);
    if (length == 0 || length > cursor_left(&entry))
        entry.failed = true;
    else
        entry.size = entry.offset + length;
    return entry;
}

static bool parse_augmentation(struct eh_frame_cie *cie, struct span letters, struct cursor data)
{
    for (size_t i = 0; i < letters.size; i++) {
        if (letters.data[i] == 'R')
            cie->pointer_encoding = cursor_u8(&data);
        else if (letters.data[i] == 'S')
            cie->is_signal = true;
        else if (letters.data[i] == 'L')
            cursor_u8(&data);
        else if (letters.data[i] == 'P')
            read_pointer(&data, cursor_u8(&data) & 0x0f, 0);
        else if (letters.data[i] != 'B' && letters.data[i] != 'G') // a signing key; a tagged stack
            return false;
    }
    return !data.failed;
}

static bool parse_cie(const struct eh_frame_reader *reader, struct eh_frame_cie *cie)
{
    struct cursor entry = open_entry(&reader->section, cie->offset);
    uint32_t id = cursor_u32(&entry);
    uint8_t version = cursor_u8(&entry);
    struct span letters = cursor_string(&entry);
    if (id != (reader->is_debug_frame ? UINT32_MAX : 0) ||
        (version != 1 && version != 3 && version != 4))
        return false;
    cursor_skip(&entry, version == 4 ? 2 : 0); // the sizes of an address and of a segment
    cie->code_alignment = cursor_uleb(&entry);
    cie->data_alignment = cursor_sleb(&entry);
    cie->return_column = version == 1 ? cursor_u8(&entry) : cursor_uleb(&entry);
    cie->has_augmentation_data = span_take_prefix(&letters, "z");
    uint64_t data_size = cie->has_augmentation_data ? cursor_uleb(&entry) : 0;
    if (!parse_augmentation(cie, letters, cursor_split(&entry, data_size)))
        return false;

    struct cfi_run run = cfi_begin_cie(cie);
    bool understood = cfi_execute(&run, entry);
    cie->program = cursor_rest(&entry);
    cie->initial = run.rule;
    return understood;
}

// Leaves `entry` at the FDE's program and the reader holding its CIE.
static bool parse_fde(struct eh_frame_reader *reader, struct cursor *entry,
                      struct eh_frame_fde *fde)
{
    size_t id_offset = entry->offset;
    uint32_t distance = cursor_u32(entry);
    bool is_debug_frame = reader->is_debug_frame;
    if (is_debug_frame ? distance == UINT32_MAX : distance == 0 || distance > id_offset)
        return false;
    struct eh_frame_cie *cie = &reader->cie;
    size_t cie_offset = is_debug_frame ? distance : id_offset - distance;
    if (!cie->is_valid || cie->offset != cie_offset) {
        *cie = (struct eh_frame_cie){.offset = cie_offset};
        cie->is_valid = parse_cie(reader, cie);
    }
    fde->start = read_pointer(entry, cie->pointer_encoding, reader->section.address);
    fde->size = read_pointer(entry, cie->pointer_encoding & 0x0f, 0);
    if (cie->has_augmentation_data)
        cursor_skip(entry, cursor_uleb(entry));
    return cie->is_valid && !entry->failed && fde->start + fde->size > fde->start;
}

bool eh_frame_next(struct eh_frame_reader *reader, struct eh_frame_fde *fde)
{
    for (;;) {
        struct cursor entry = open_entry(&reader->section, reader->offset);
        if (entry.failed)
            return false;
        fde->offset = reader->offset;
        reader->offset = entry.size;
        if (parse_fde(reader, &entry, fde))
            return true;
    }
}

void eh_frame_list(struct eh_frame_reader *reader, uint64_t start, uint64_t size,
                   eh_frame_fdes *fdes)
{
    for (struct eh_frame_fde fde; eh_frame_next(reader, &fde);) {
        if (fde.start >= start && fde.start - start < size)
            vec_push(fdes, fde);
    }
    vec_sort_by(fdes, start);
}

struct span eh_frame_program(struct eh_frame_reader *reader, const struct eh_frame_fde *fde)
{
    struct cursor entry = open_entry(&reader->section, fde->offset);
    struct eh_frame_fde parsed;
    parse_fde(reader, &entry, &parsed);
    return cursor_rest(&entry);
}

void eh_frame_run(struct eh_frame_reader *reader, const struct eh_frame_fde *fde,
                  eh_frame_row_visitor *visit, void *context)
{
    struct cursor entry = cursor_over(eh_frame_program(reader, fde));
    struct cfi_run run = {
        .cie = &reader->cie,
        .rule = reader->cie.initial,
        .address = fde->start,
        .end = fde->start + fde->size,
        .visit = visit,
        .context = context,
    };
    if (!cfi_execute(&run, entry))
        run.rule = (struct frame_rule){.cfa_how = CFA_UNKNOWN};
    if (run.address < run.end)
        visit(context, run.address, &run.rule);
}

uint64_t eh_frame_address_from_header(struct span header, uint64_t address)
{
    struct cursor cursor = cursor_over(header);
    uint8_t version = cursor_u8(&cursor);
    uint8_t encoding = cursor_u8(&cursor);
    cursor_skip(&cursor, 2); // the encodings of the search table, which is not used
    uint64_t pointer = read_pointer(&cursor, encoding, address);
    return version == 1 && !cursor.failed ? pointer : 0;
}
