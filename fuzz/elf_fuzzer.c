// An ELF file, as an object that a JIT hands over, as a module that a process maps, and as what is
// left of one in memory: symbols, relocations, PLT stubs, debug links, DWARF and unwind data.
#include "fuzz.h"
#include "symbols/jit_object.h"
#include "symbols/unwind_data.h"
#include "target/loaded_image.h"
#include "unwind/module_tracer.h"
#include "unwind/table.h"

enum { MOST_FUNCTIONS = 16, BIAS = 0x10000 };

static void touch_lines(const struct line_table *table)
{
    vec_each (line, &table->lines) {
        REQUIRE(line->call <= table->calls.count);
        fuzz_touch(line->file);
    }
    vec_each (call, &table->calls) {
        REQUIRE(call->caller <= (size_t)(call - table->calls.items));
        fuzz_touch(call->name);
        fuzz_touch(call->file);
    }
}

static void read_as_object(struct span bytes)
{
    struct buffer image = {0};
    buffer_append(&image, bytes.data, bytes.size);
    struct jit_object object;
    if (!jit_object_init(&object, &image, BIAS))
        return;
    CLEANUP(line_table_deinit) struct line_table table = {0};
    AUTO_BUFFER section = {0};
    for (size_t i = 0; i < MIN(object.functions.count, MOST_FUNCTIONS); i++) {
        const struct object_function *function = &object.functions.items[i];
        fuzz_touch(function->code);
        jit_object_read_lines(&object, function, &table);
        touch_lines(&table);
        jit_object_read_eh_frame(&object, function, &section);
    }
    jit_object_deinit(&object);
}

static void read_symbol(const struct module *module, struct debug_info *info,
                        const struct symbol *symbol)
{
    fuzz_touch(span_of(symbol->name ? symbol->name : ""));
    symbol_index_find(&module->index, symbol->address + 1);
    AUTO_BUFFER code = {0};
    if (elf_file_holds_code(module->file, symbol->address))
        elf_file_read(module->file, symbol->address, MIN(symbol->size, 4096), &code);
    if (!info)
        return;
    source_frames frames = {0};
    debug_info_find(info, symbol->address + symbol->size / 2, &frames);
    vec_each (frame, &frames)
        fuzz_touch(frame->file);
    vec_deinit(&frames);
    CLEANUP(line_table_deinit) struct line_table table = {0};
    if (debug_info_list(info, symbol->address, symbol->size, &table))
        touch_lines(&table);
}

static void read_as_module(int fd, const char *path)
{
    struct elf_file *file = elf_file_create(fd);
    struct module *module =
        file ? module_create(file, span_of(path), &(struct debug_search){.root_fd = -1}) : NULL;
    if (!module)
        return;
    fuzz_touch(file->build_id);
    module_find_variable(module, "loaded");
    const struct symbol_index *index = module_symbols(module);
    struct debug_info *info = module_open_debug_info(module);
    for (size_t i = 0; i < MIN(index->symbols.count, MOST_FUNCTIONS); i++)
        read_symbol(module, info, &index->symbols.items[i]);
    AUTO_BUFFER storage = {0};
    struct eh_frame section;
    unwind_data_read(module, &storage, &section);
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    unwind_table_init(&table, section, 0, UINT64_MAX);
    CLEANUP(module_tracer_deinit) struct module_tracer tracer = {0};
    module_tracer_find(&tracer, module, file->header.e_entry);
    debug_info_destroy(info);
    module_destroy(module);
}

struct loaded_bytes {
    struct remote_memory memory;
    struct span bytes;
};

static enum read_status read_loaded(struct remote_memory *memory, uint64_t address, void *to,
                                    size_t *size)
{
    struct cursor cursor = cursor_over(CONTAINER_OF(memory, struct loaded_bytes, memory)->bytes);
    cursor_seek(&cursor, address - BIAS);
    *size = MIN(*size, cursor_left(&cursor));
    memcpy(to, cursor_bytes(&cursor, *size).data, *size);
    return *size ? READ_DONE : READ_UNMAPPED;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span bytes = {(const char *)data, size};
    read_as_object(bytes);
    read_as_module(fuzz_file(bytes), size % 2 ? "[vdso]" : "/module");
    struct loaded_bytes loaded = {{.read = read_loaded}, bytes};
    read_as_module(loaded_image_open(&loaded.memory, &(struct event_mapping){.start = BIAS}), "/a");
    return 0;
}
