#include "builder.h"

#include <string.h>

static void close_entry(struct bytes *frames, size_t start)
{
    while ((frames->size - start) % 8)
        PUT(frames, 0);
    uint32_t length = (uint32_t)(frames->size - start - 4);
    memcpy(frames->data + start, &length, sizeof length);
}

// For a section that lies at `address`.
static void build_frames(struct bytes *frames, uint64_t address, const struct function *functions,
                         size_t count)
{
    put64(frames, 0);
    // Version 1, "zR", alignments 1 and -8, the return address's column, and pc-relative pointers.
    PUT(frames, 1, 'z', 'R', 0, 1, 0x78, return_column, 1, 0x1b);
    put(frames, entry_rules, sizeof entry_rules);
    close_entry(frames, 0);
    for (size_t i = 0; i < count; i++) {
        size_t start = frames->size;
        put32(frames, 0);
        put32(frames, (uint32_t)frames->size);
        put32(frames, (uint32_t)((uintptr_t)functions[i].address - (address + frames->size)));
        put32(frames, (uint32_t)functions[i].size);
        PUT(frames, 0);
        put(frames, functions[i].cfi, functions[i].cfi_size);
        close_entry(frames, start);
    }
    put32(frames, 0);
}

// The 20-byte .eh_frame_hdr, with a search table of one entry.
static void put_header(struct bytes *data, uint64_t address, uint64_t frames_address, uint64_t code)
{
    enum { CIE_SIZE = 24 };
    PUT(data, 1, 0x1b, 0x03, 0x3b);
    put32(data, (uint32_t)(frames_address - (address + 4)));
    put32(data, 1);
    put32(data, (uint32_t)(code - address));
    put32(data, (uint32_t)(frames_address + CIE_SIZE - address));
}

void build_unwind_data(struct bytes *data, size_t *header_size, const struct function *functions,
                       size_t count)
{
    uint64_t code = (uintptr_t)functions->address;
    uint64_t after_code = code + ((functions->size + 7) & ~(size_t)7);
    struct bytes frames = {0};
    *header_size = 20;
    if (is(settings.unwind, "bare")) {
        PUT(data, 1, 0x1b, 0x03, 0x3b);
        put(data, frames.data, 16);
    } else if (is(settings.unwind, "perf")) {
        build_frames(data, after_code, functions, count);
        put_header(data, after_code + data->size, after_code, code);
    } else if (is(settings.unwind, "jitlink")) {
        uint64_t elsewhere = code + 0x123450;
        PUT(data, 1, 0x0c, 0xff, 0xff);
        put64(data, elsewhere);
        *header_size = 12;
        build_frames(&frames, elsewhere, functions, count);
    } else {
        uint64_t frames_address = after_code + (is(settings.unwind, "spec") ? 20 : 0);
        put_header(data, after_code, frames_address, code);
        build_frames(&frames, frames_address, functions, count);
    }
    put(data, frames.data, frames.size);
}
