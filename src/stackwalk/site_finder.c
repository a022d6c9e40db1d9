#include "stackwalk/site_finder.h"

#include "unwind/code_rules.h"

// The announcement and the file still have the code when the process has moved on or is gone.
bool site_finder_read_code(struct code_reader *reader, uint64_t address, size_t size,
                           struct buffer *bytes)
{
    struct site_finder *finder = CONTAINER_OF(reader, struct site_finder, reader);
    const struct site *site = finder->examined;
    const struct jit_function *function = site->function ? site->function : site->vm_table_function;
    uint64_t offset =
        address - (site->function || !function ? site->function_start : function->address);
    bytes->count = 0;
    if (function && offset < function->bytes.count) {
        buffer_append(bytes, function->bytes.items + offset,
                      MIN(size, function->bytes.count - offset));
        return true;
    }
    const struct mapping *mapping = mappings_find(&finder->process->mappings, address);
    if (mapping && mapping->binary &&
        binary_read_code(mapping->binary, mapping_file_address(mapping, address), size, bytes))
        return true;
    return mapping && target_read_memory(&finder->process->target, address, size, bytes);
}

const struct frame_rule *site_finder_trace(struct site_finder *finder, const struct site *site,
                                           struct jit_function *function, uint64_t start)
{
    if (!function)
        return NULL;
    uint64_t size = finder->profile->codes.items[function->code].size;
    const struct vm *vm = process_vm(finder->process, site->base.vm_tag);
    AUTO_BUFFER code = {0};
    finder->examined = site;
    if (!function->is_traced && size <= LARGEST_TRACED_FUNCTION &&
        site_finder_read_code(&finder->reader, start, size, &code))
        trace_function(arch_of_host(), &function->traced, buffer_span(&code), function->address,
                       vm && vm->runtime->reader->enters_code_at_start);
    function->is_traced = true;
    return unwind_table_find(&function->traced, site_address(site) - start + function->address);
}

struct code_snapshot site_finder_take_snapshot(struct site_finder *finder, const struct site *site)
{
    const struct mapping *mapping = mappings_find(&finder->process->mappings, site_address(site));
    struct code_snapshot snapshot = {0};
    snapshot.before =
        (uint8_t)MIN(mapping ? site->pc - mapping->start : 0, sizeof snapshot.bytes / 2);
    AUTO_BUFFER bytes = {0};
    finder->examined = site;
    if (site_finder_read_code(&finder->reader, site->pc - snapshot.before, sizeof snapshot.bytes,
                              &bytes))
        memcpy(snapshot.bytes, bytes.items, snapshot.size = (uint8_t)bytes.count);
    return snapshot;
}
