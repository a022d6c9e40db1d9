#include "symbols/unwind_data.h"

#include "formats/eh_frame_writer.h"

static void free_list(eh_frame_fdes *list)
{
    vec_deinit(list);
}

static void copy_missing(struct eh_frame_writer *writer, struct span debug_frame,
                         const eh_frame_fdes *known)
{
    struct eh_frame_reader reader = {.section.bytes = debug_frame, .is_debug_frame = true};
    // Each copy may repeat its CIE, whose size the file chooses.
    size_t room = writer->output->count + 4 * debug_frame.size;
    for (struct eh_frame_fde fde; writer->output->count < room && eh_frame_next(&reader, &fde);) {
        size_t before = vec_count_up_to(known, start, fde.start);
        const struct eh_frame_fde *last = before ? &known->items[before - 1] : NULL;
        if (!last || fde.start - last->start >= last->size)
            eh_frame_writer_copy(writer, &reader, &fde, 0, UINT64_MAX);
    }
}

void unwind_data_read(struct module *module, struct buffer *storage, struct eh_frame *section)
{
    module_symbols(module); // finds the other two
    if (!elf_file_read_eh_frame(module->file, storage, section))
        *section = (struct eh_frame){.address = module->file->header.e_entry};
    if (!module->go.table.function_count && !module->debug_frame.size)
        return;

    struct eh_frame_reader reader = {.section = *section};
    CLEANUP(free_list) eh_frame_fdes known = {0};
    eh_frame_list(&reader, 1, UINT64_MAX, &known);
    storage->count = reader.offset; // without its terminator
    struct eh_frame_writer writer;
    eh_frame_writer_init(&writer, storage, section->address + storage->count);
    if (module->go.table.function_count)
        go_table_write_rules(&module->go.table, &writer);
    else
        copy_missing(&writer, module->debug_frame, &known);
    section->bytes = buffer_span(storage);
}
