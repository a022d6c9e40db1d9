#include "unwind/module_tracer.h"

#include "base/sort.h"
#include "unwind/code_rules.h"

// Decoding more would hold up the recording. musl has half a megabyte.
enum { LARGEST_SEARCHED_CODE = 2 << 20 };

void module_tracer_deinit(struct module_tracer *tracer)
{
    vec_deinit(&tracer->called);
    unwind_table_deinit(&tracer->last);
}

static void find_calls(struct module_tracer *tracer, const struct elf_file *file)
{
    GElf_Shdr text;
    AUTO_BUFFER bytes = {0};
    if (!elf_file_find_section(file, ".text", &text) || text.sh_size > LARGEST_SEARCHED_CODE ||
        !elf_file_read(file, text.sh_addr, text.sh_size, &bytes))
        return;
    for (struct cursor code = cursor_over(buffer_span(&bytes)); cursor_left(&code);) {
        struct instruction instruction = {.size = 1};
        struct cursor rest = code;
        file->arch->decode(cursor_rest(&rest), text.sh_addr + code.offset, &instruction);
        if (instruction.kind == INSTRUCTION_CALL && instruction.target - text.sh_addr < bytes.count)
            vec_push(&tracer->called, (struct called_address){instruction.target});
        cursor_skip(&code, instruction.size);
    }
    vec_push(&tracer->called, (struct called_address){text.sh_addr + bytes.count});
    vec_sort_by(&tracer->called, address);
}

static bool find_function(struct module_tracer *tracer, struct module *module, uint64_t address,
                          uint64_t *start, uint64_t *size)
{
    const struct symbol *symbol = symbol_index_find(module_symbols(module), address);
    if (symbol) {
        *start = symbol->address;
        *size = symbol->size;
        return true;
    }
    if (!tracer->has_searched)
        find_calls(tracer, module->file);
    tracer->has_searched = true;
    size_t next = vec_count_up_to(&tracer->called, address, address);
    if (!next || next == tracer->called.count)
        return false;
    *start = tracer->called.items[next - 1].address;
    *size = tracer->called.items[next].address - *start;
    return true;
}

const struct frame_rule *module_tracer_find(struct module_tracer *tracer, struct module *module,
                                            uint64_t address)
{
    uint64_t start, size;
    if (!elf_file_is_native(module->file) || !elf_file_holds_code(module->file, address) ||
        !find_function(tracer, module, address, &start, &size) || size > LARGEST_TRACED_FUNCTION)
        return NULL;
    AUTO_BUFFER code = {0};
    if (tracer->last.base != start && elf_file_read(module->file, start, size, &code)) {
        unwind_table_deinit(&tracer->last);
        trace_function(module->file->arch, &tracer->last, buffer_span(&code), start, false);
    }
    return unwind_table_find(&tracer->last, address);
}
