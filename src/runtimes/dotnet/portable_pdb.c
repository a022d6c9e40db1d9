#include "runtimes/dotnet/portable_pdb.h"

#include "base/cursor.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    ID_SIZE = 20,
    TABLE_OF_DOCUMENTS = 0x30,
    HAS_WIDE_GUIDS = 2,
    HAS_WIDE_BLOBS = 4,
    ROW_MASK = 0xffffff,
    LONGEST_PATH = 4096,
    LARGEST_PDB = 256 << 20,

    PE_OFFSET = 0x3c,
    PE32_MAGIC = 0x10b,
    DEBUG_DIRECTORY = 6,
    SECTION_SIZE = 40,
    DEBUG_ENTRY_SIZE = 28,
    DEBUG_TYPE_EMBEDDED = 17,
};

static struct cursor cursor_at(struct span bytes, uint64_t offset)
{
    struct cursor cursor = cursor_over(bytes);
    cursor_seek(&cursor, offset);
    return cursor;
}

// One, two or four bytes, the highest first. Returns how many bits they have room for.
static unsigned take_compressed(struct cursor *cursor, uint32_t *value)
{
    *value = cursor_u8(cursor);
    unsigned more = *value < 0x80 ? 0 : *value < 0xc0 ? 1 : 3, bits = more == 3 ? 29 : 7 + 7 * more;
    while (more--)
        *value = *value << 8 | cursor_u8(cursor);
    *value &= (1U << bits) - 1;
    return bits;
}

static uint32_t take_unsigned(struct cursor *cursor)
{
    uint32_t value;
    take_compressed(cursor, &value);
    return value;
}

// The sign is rotated into the lowest bit.
static uint32_t take_signed(struct cursor *cursor)
{
    uint32_t value;
    unsigned bits = take_compressed(cursor, &value);
    return (value >> 1) - ((value & 1) << (bits - 1));
}

static uint32_t take_index(struct cursor *row, size_t size)
{
    return size == 2 ? cursor_u16(row) : cursor_u32(row);
}

static struct cursor blob_at(const struct portable_pdb *pdb, uint32_t index)
{
    struct cursor heap = cursor_at(pdb->blobs, index);
    return cursor_split(&heap, take_unsigned(&heap));
}

// Documents and methods are the first two tables that a PDB can have.
static bool find_tables(struct portable_pdb *pdb, struct span stream)
{
    struct cursor tables = cursor_at(stream, 6);
    uint8_t widths = cursor_u8(&tables);
    cursor_u8(&tables);
    uint64_t present = cursor_u64(&tables);
    cursor_u64(&tables);
    struct cursor counts = cursor_split(&tables, 4 * (uint64_t)__builtin_popcountll(present));
    uint32_t documents = cursor_u32(&counts), methods = cursor_u32(&counts);
    pdb->blob_index_size = widths & HAS_WIDE_BLOBS ? 4 : 2;
    pdb->document_size = 2 * (pdb->blob_index_size + (widths & HAS_WIDE_GUIDS ? 4 : 2));
    pdb->document_index_size = documents > UINT16_MAX ? 4 : 2;
    pdb->documents = cursor_array(&tables, documents, pdb->document_size);
    pdb->methods = cursor_array(&tables, methods, pdb->document_index_size + pdb->blob_index_size);
    return !tables.failed && present << (62 - TABLE_OF_DOCUMENTS) == UINT64_C(3) << 62;
}

bool portable_pdb_init(struct portable_pdb *pdb, struct span bytes)
{
    *pdb = (struct portable_pdb){0};
    struct cursor root = cursor_over(bytes);
    if (!cursor_accept(&root, "BSJB"))
        return false;
    cursor_u64(&root);
    cursor_skip(&root, cursor_u32(&root) + UINT64_C(2));
    struct span tables = {0};
    for (uint16_t count = cursor_u16(&root); count && !root.failed; count--) {
        struct cursor contents = cursor_at(bytes, cursor_u32(&root));
        struct span stream = cursor_bytes(&contents, cursor_u32(&root)),
                    name = cursor_string(&root);
        cursor_skip(&root, -(name.size + 1) % 4);
        pdb->blobs = span_is(name, "#Blob") ? stream : pdb->blobs;
        pdb->id = span_is(name, "#Pdb") ? stream : pdb->id;
        tables = span_is(name, "#~") ? stream : tables;
    }
    return pdb->id.size >= ID_SIZE && find_tables(pdb, tables);
}

// Each record has differences from the one before. One that covers no text hides its instructions.
void portable_pdb_read_points(const struct portable_pdb *pdb, uint32_t token,
                              sequence_points *points)
{
    struct cursor row =
        cursor_at(pdb->methods, ((token & ROW_MASK) - UINT64_C(1)) *
                                    (pdb->document_index_size + pdb->blob_index_size));
    struct sequence_point point = {.document = take_index(&row, pdb->document_index_size)};
    struct cursor records = blob_at(pdb, take_index(&row, pdb->blob_index_size));
    take_unsigned(&records); // the signature of its variables
    point.document = point.document ? point.document : take_unsigned(&records);
    for (bool is_first = true, has_line = false; cursor_left(&records); is_first = false) {
        uint32_t step = take_unsigned(&records);
        if (!step && !is_first) {
            point.document = take_unsigned(&records);
            continue;
        }
        point.offset += MIN(step, UINT32_MAX - point.offset);
        uint32_t lines = take_unsigned(&records), columns = take_unsigned(&records);
        if (!lines && !columns)
            continue;
        point.line = has_line ? point.line + take_signed(&records) : take_unsigned(&records);
        take_unsigned(&records); // its column
        has_line = true;
        if (!records.failed)
            vec_push(points, point);
    }
}

// A path is a separator, and the blobs of its parts.
void portable_pdb_append_path(const struct portable_pdb *pdb, uint32_t document,
                              struct buffer *path)
{
    struct cursor row = cursor_at(pdb->documents, (document - UINT64_C(1)) * pdb->document_size);
    struct cursor parts = blob_at(pdb, take_index(&row, pdb->blob_index_size));
    uint8_t separator = cursor_u8(&parts);
    for (size_t count = 0;
         cursor_left(&parts) && count < LONGEST_PATH && path->count < LONGEST_PATH; count++) {
        struct cursor part = blob_at(pdb, take_unsigned(&parts));
        struct span text = cursor_bytes(&part, MIN(cursor_left(&part), LONGEST_PATH));
        if (count && separator)
            buffer_u8(path, separator);
        buffer_append(path, text.data, text.size);
    }
}

static struct cursor find_debug_directory(struct span assembly)
{
    struct cursor file = cursor_at(assembly, PE_OFFSET);
    cursor_seek(&file, cursor_u32(&file) + UINT64_C(6));
    uint16_t section_count = cursor_u16(&file);
    cursor_skip(&file, 12);
    uint16_t header_size = cursor_u16(&file);
    cursor_u16(&file);
    struct cursor header = cursor_split(&file, header_size);
    cursor_seek(&header, (cursor_u16(&header) == PE32_MAGIC ? 96 : 112) + DEBUG_DIRECTORY * 8);
    uint32_t address = cursor_u32(&header), size = cursor_u32(&header);
    for (; section_count && !file.failed; section_count--) {
        struct cursor section = cursor_split(&file, SECTION_SIZE);
        cursor_skip(&section, 12);
        uint32_t offset = address - cursor_u32(&section);
        if (offset < cursor_u32(&section)) {
            struct cursor directory = cursor_at(assembly, (uint64_t)cursor_u32(&section) + offset);
            return cursor_split(&directory, size);
        }
    }
    return cursor_over(span_of(""));
}

static bool decompress(struct cursor *embedded, struct buffer *bytes)
{
    uint32_t size = cursor_u32(embedded);
    struct span packed = cursor_rest(embedded);
    // Deflate packs by no more than about this factor.
    if (!size || size > LARGEST_PDB || size / 1032 > packed.size || !vec_try_reserve(bytes, size))
        return false;
    z_stream stream = {(const Bytef *)packed.data, (uInt)packed.size,
                       .next_out = (Bytef *)bytes->items, .avail_out = size};
    bool is_whole =
        inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    bytes->count = stream.total_out;
    return is_whole;
}

bool portable_pdb_extract(struct span assembly, struct buffer *bytes)
{
    for (struct cursor entries = find_debug_directory(assembly); cursor_left(&entries);) {
        struct cursor entry = cursor_split(&entries, DEBUG_ENTRY_SIZE);
        cursor_skip(&entry, 12);
        uint32_t type = cursor_u32(&entry), size = cursor_u32(&entry);
        cursor_u32(&entry);
        struct cursor rest = cursor_at(assembly, cursor_u32(&entry));
        struct cursor data = cursor_split(&rest, size);
        if (type == DEBUG_TYPE_EMBEDDED && cursor_accept(&data, "MPDB"))
            return decompress(&data, bytes);
    }
    return false;
}
