#include "symbols/go_program.h"

enum { LARGEST_TABLE = 1 << 30, LARGEST_FUNCTION_DATA = 128 << 20, MOST_CANDIDATES = 4096 };

static bool find_module(const struct elf_file *file, const char *section, struct go_module *module)
{
    GElf_Shdr place;
    AUTO_BUFFER data = {0}, header = {0};
    if (!elf_file_find_section(file, section, &place) ||
        !elf_file_read(file, place.sh_addr, place.sh_size, &data))
        return false;
    struct cursor rest = cursor_over(buffer_span(&data));
    uint64_t table;
    for (int i = 0; i < MOST_CANDIDATES && go_module_seek(&rest, &table); i++) {
        if (elf_file_read(file, table, GO_HEADER_SIZE, &header) &&
            go_module_parse(rest, buffer_span(&header), module))
            return true;
        cursor_u64(&rest);
    }
    return false;
}

// The table's own section is not looked for, since other linkers than Go's merge it away.
void go_program_init(struct go_program *program, const struct elf_file *file)
{
    struct go_module module;
    if (elf_file_is_native(file) &&
        (find_module(file, ".go.module", &module) || find_module(file, ".noptrdata", &module)) &&
        elf_file_read(file, module.table, MIN(module.table_size, LARGEST_TABLE), &program->bytes) &&
        go_table_init(&program->table, buffer_span(&program->bytes), module.text))
        program->unread_function_data = module.function_data;
}

void go_program_deinit(struct go_program *program)
{
    buffer_deinit(&program->bytes);
    buffer_deinit(&program->function_data);
    vec_deinit(&program->frames);
    *program = (struct go_program){0};
}

void go_program_add_symbols(const struct go_program *program, struct symbol_index *index)
{
    for (uint32_t i = 0; i < program->table.function_count; i++) {
        struct go_function function;
        if (go_table_function(&program->table, i, &function))
            vec_push(&index->symbols, (struct symbol){.address = function.start,
                                                      .name = function.name.data,
                                                      .size = (uint32_t)function.size});
    }
}

void go_program_find_frames(struct go_program *program, const struct elf_file *file,
                            uint64_t address, source_frames *frames)
{
    if (program->unread_function_data &&
        elf_file_read(file, program->unread_function_data, LARGEST_FUNCTION_DATA,
                      &program->function_data))
        program->table.function_data = buffer_span(&program->function_data);
    program->unread_function_data = 0;
    go_table_find_frames(&program->table, address, &program->frames);
    frames->count = 0;
    vec_each (frame, &program->frames)
        vec_push(frames, (struct source_frame){frames->count ? frame->name.data : NULL,
                                               frame->file,
                                               frame->line,
                                               {frame->file, frame->first_line}});
}
