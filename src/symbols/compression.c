#include "symbols/compression.h"

#include "base/io.h"

#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
    COMPRESSED_WITH_ZSTD = 2, // newer than the headers that jitscope builds with
    LARGEST_RATIO = 1024,
    LARGEST_MINI_DEBUG_FILE = 256 << 20,
};

// libdeflate is some times quicker than the zlib that libelf would use.
static bool unpack(uint32_t method, struct span packed, void *plain, size_t size)
{
    if (method == COMPRESSED_WITH_ZSTD)
        return ZSTD_decompress(plain, size, packed.data, packed.size) == size;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool is_done = decompressor && method == ELFCOMPRESS_ZLIB &&
                   libdeflate_zlib_decompress(decompressor, packed.data, packed.size, plain, size,
                                              NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return is_done;
}

bool compression_unpack_section(struct elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    GElf_Chdr packing;
    if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
        return true;
    if (!elf_file_section_data(section) || !gelf_getchdr(section, &packing))
        return false;
    struct cursor packed = cursor_over(elf_file_section_bytes(section));
    cursor_skip(&packed, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
    struct span frames = cursor_rest(&packed);
    vec_push(&file->unpacked_sections, (struct buffer){0});
    struct buffer *plain = vec_last(&file->unpacked_sections);
    if (packing.ch_size / LARGEST_RATIO > frames.size || !vec_try_reserve(plain, packing.ch_size) ||
        !unpack(packing.ch_type, frames, plain->items, packing.ch_size))
        return false;
    // libelf frees what it read by pointers of its own, so these may be replaced.
    Elf_Data *views[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
    for (size_t i = 0; i < ARRAY_LENGTH(views) && views[i]; i++) {
        views[i]->d_buf = plain->items;
        views[i]->d_size = packing.ch_size;
        views[i]->d_type = ELF_T_BYTE;
    }
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header.sh_size = packing.ch_size;
    return gelf_update_shdr(section, &header);
}

struct elf_file *compression_open_mini_debug_file(const struct elf_file *file)
{
    GElf_Shdr header;
    struct span packed =
        elf_file_section_bytes(elf_file_find_section(file, ".gnu_debugdata", &header));
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed.size || lzma_stream_decoder(&stream, LARGEST_MINI_DEBUG_FILE, 0) != LZMA_OK)
        return NULL;
    stream.next_in = (const uint8_t *)packed.data;
    stream.avail_in = packed.size;
    AUTO_CLOSE int fd = memfd_create("debugdata", MFD_CLOEXEC);
    for (lzma_ret status = LZMA_OK; status != LZMA_STREAM_END;) {
        char block[16 << 10];
        stream.next_out = (uint8_t *)block;
        stream.avail_out = sizeof block;
        status = lzma_code(&stream, LZMA_FINISH);
        if (status > LZMA_STREAM_END || stream.total_out > LARGEST_MINI_DEBUG_FILE ||
            !io_write_all(fd, (struct span){block, sizeof block - stream.avail_out}))
            return NULL;
    }
    return elf_file_create(io_take(&fd));
}
