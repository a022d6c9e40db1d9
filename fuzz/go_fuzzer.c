// A Go program's table of functions, and the module that says where it is.
#include "formats/go_table.h"
#include "fuzz.h"
#include "unwind/table.h"

enum { TEXT = 0x401000, MOST_FUNCTIONS = 16 };

static void read_functions(const struct go_table *table)
{
    go_frames frames = {0};
    for (uint32_t i = 0; i < MIN(table->function_count, MOST_FUNCTIONS); i++) {
        struct go_function function;
        if (!go_table_function(table, i, &function))
            continue;
        REQUIRE(strlen(function.name.data) == function.name.size);
        go_table_find_frames(table, function.start + function.size / 2, &frames);
        vec_each (frame, &frames) {
            REQUIRE(strlen(frame->name.data) == frame->name.size);
            fuzz_touch(frame->file);
        }
    }
    vec_deinit(&frames);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span bytes = {(const char *)data, size};
    struct cursor rest = cursor_over(bytes);
    for (uint64_t address; go_module_seek(&rest, &address); cursor_u64(&rest))
        go_module_parse(rest, bytes, &(struct go_module){0});
    struct go_table table;
    if (!go_table_init(&table, bytes, TEXT))
        return 0;
    table.function_data = bytes;
    read_functions(&table);
    AUTO_BUFFER section = {0};
    struct eh_frame_writer writer;
    eh_frame_writer_init(&writer, &section, TEXT);
    go_table_write_rules(&table, &writer);
    CLEANUP(unwind_table_deinit) struct unwind_table rules;
    unwind_table_init(&rules, (struct eh_frame){buffer_span(&section), TEXT}, 0, UINT64_MAX);
    return 0;
}
