// Text: a perf map, the files of /proc, and each line as a name in every runtime's syntax.
#include "follow.h"
#include "formats/proc_maps.h"
#include "formats/proc_stat.h"
#include "fuzz.h"
#include "runtimes/hotspot/names.h"
#include "runtimes/table.h"
#include "symbols/kernel_symbols.h"

static void parse_name(const struct runtime *runtime, struct span text)
{
    struct code_name name;
    runtimes_parse_name(runtime_set_of(runtime), text, &name);
    REQUIRE(name.kind < CODE_KIND_COUNT);
    fuzz_touch(buffer_span(&name.function));
    fuzz_touch(name.parameters);
    fuzz_touch(name.file);
    fuzz_touch(name.tier);
    buffer_deinit(&name.function);
}

static void parse_line(struct span text)
{
    // In memory of just its size, so that a read beyond either end is seen.
    AUTO_FREE char *copy = memory_zeroed(text.size, 1);
    if (!copy)
        return;
    struct span line = {memcpy(copy, text.data, text.size), text.size};
    each_runtime (runtime, all_runtimes)
        parse_name(runtime, line);
    struct event_mapping mapping;
    if (proc_maps_parse_executable(line, &mapping))
        fuzz_touch(mapping.path);
    AUTO_BUFFER java = {0};
    java_append_method(&java, line, line, line);
    java_append_source_path(&java, line, line);
}

static void parse_kernel_symbols(struct span text)
{
    CLEANUP(kernel_symbols_deinit) struct kernel_symbols symbols = {0};
    buffer_append(&symbols.text, text.data, text.size);
    kernel_symbols_parse(&symbols);
    vec_each (symbol, &symbols.index.symbols) {
        const struct symbol *found = symbol_index_find(&symbols.index, symbol->address);
        if (found)
            fuzz_touch(kernel_symbol_module(found));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    fuzz_follow(text, true);
    fuzz_inspect(text);
    for (struct cursor lines = cursor_over(text); cursor_left(&lines);)
        parse_line(cursor_until(&lines, '\n'));
    parse_kernel_symbols(text);
    proc_stat_start_time(text);
    proc_stat_is_running(text);
    CLEANUP(command_deinit) struct command command;
    command_init_from_proc(&command, text, text);
    fuzz_touch(span_of(command_get_variable(&command, "PATH")));
    return 0;
}
