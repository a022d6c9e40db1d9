#include "formats/jitdump_unwind.h"

#include "base/cursor.h"
#include "formats/dwarf_codes.h"

struct parts {
    struct span header, frames;
    bool header_first;
};

static struct parts split(const struct jitdump_unwinding_info *info)
{
    // A header starts with version 1. .eh_frame starts with a length, then a CIE's id of 0.
    struct cursor cursor = cursor_over(info->data);
    uint32_t first = cursor_u32(&cursor);
    bool starts_with_cie = cursor_u32(&cursor) == 0 && first < info->data.size;
    struct parts parts = {.header_first = (first & 0xff) == 1 && !starts_with_cie};

    cursor = cursor_over(info->data);
    if (parts.header_first) {
        parts.header = cursor_bytes(&cursor, info->header_size);
        parts.frames = cursor_rest(&cursor);
    } else {
        parts.frames = cursor_bytes(&cursor, info->data.size - info->header_size);
        parts.header = cursor_rest(&cursor);
    }
    return parts;
}

static bool describes(struct eh_frame section, uint64_t address, uint64_t size)
{
    struct eh_frame_reader reader = {.section = section};
    for (struct eh_frame_fde fde; eh_frame_next(&reader, &fde);) {
        if (fde.start >= address && fde.start - address < size)
            return true;
    }
    return false;
}

static bool starts_at(struct eh_frame section, uint64_t address)
{
    return describes(section, address, 1);
}

bool jitdump_unwind_has_rules(const struct jitdump_unwinding_info *info)
{
    return info->data.size > info->header_size;
}

bool jitdump_unwind_has_header_first(const struct jitdump_unwinding_info *info)
{
    return split(info).header_first;
}

bool jitdump_unwind_locate_anchored(const struct jitdump_unwinding_info *info, uint64_t near,
                                    struct eh_frame *section)
{
    struct parts parts = split(info);
    struct cursor header = cursor_over(parts.header);
    cursor_skip(&header, 1);
    bool is_absolute = (cursor_u8(&header) & 0xf0) == DW_EH_PE_absptr;
    *section = (struct eh_frame){parts.frames, eh_frame_address_from_header(parts.header, 0)};
    // Early versions of JITLink cut the address to 32 bits. The section is near its code.
    if (parts.header.size == 8) {
        cursor_skip(&header, 2);
        section->address = near + (uint64_t)(int32_t)(cursor_u32(&header) - (uint32_t)near);
    }
    return is_absolute && section->address;
}

bool jitdump_unwind_locate(const struct jitdump_unwinding_info *info, uint64_t address,
                           uint64_t size, struct eh_frame *section)
{
    if (jitdump_unwind_locate_anchored(info, address, section))
        return describes(*section, address, size);
    struct parts parts = split(info);
    // The data is meant to follow the code. With the header first, writers differ on whether
    // .eh_frame moves up to make room for it: the FDE that fits the function exactly decides.
    uint64_t after_code = address + ((size + 7) & ~UINT64_C(7));
    section->address = after_code + parts.header.size;
    if (parts.header_first && starts_at(*section, address))
        return true;
    section->address = after_code;
    return describes(*section, address, size);
}
