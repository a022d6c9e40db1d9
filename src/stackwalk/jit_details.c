#include "stackwalk/jit_details.h"

#include "base/clock.h"
#include "stackwalk/listing.h"

enum {
    KEPT_PAGE_SIZE = 4096,
    MOST_KEPT_PAGES = 4096,
    ROOM_FOR_COLD_CODE = 256 << 10, // of each process
    WARM = 3,                       // samples in a function,
    CALLER_DISCOUNT = 32,           // where this many below it count as one
};

bool jit_details_read_kept(const struct process_sites *sites, uint64_t address, size_t size,
                           struct buffer *bytes)
{
    bytes->count = 0;
    while (bytes->count < size) {
        uint64_t next = address + bytes->count, offset = next % KEPT_PAGE_SIZE;
        const char *page = map_get_pointer(&sites->kept_pages, next - offset);
        if (!page)
            return false;
        buffer_append(bytes, page + offset, MIN(size - bytes->count, KEPT_PAGE_SIZE - offset));
    }
    return true;
}

void jit_details_keep_pages(struct process_sites *sites, uint64_t pc,
                            const struct code_snapshot *snapshot)
{
    const struct process *process = sites->process;
    AUTO_BUFFER bytes = {0};
    if (sites->kept_pages.count >= MOST_KEPT_PAGES ||
        (jit_details_read_kept(sites, pc - snapshot->before, snapshot->size, &bytes) &&
         !code_snapshot_differs(snapshot, buffer_span(&bytes), snapshot->before)))
        return;
    uint64_t middle = pc - pc % KEPT_PAGE_SIZE;
    for (int step = -1; step <= 1; step++) {
        uint64_t address = middle + (uint64_t)step * KEPT_PAGE_SIZE;
        if (!mappings_find(&process->mappings, address) ||
            !target_read_memory(&process->target, address, KEPT_PAGE_SIZE, &bytes))
            continue;
        char *old = map_get_pointer(&sites->kept_pages, address);
        map_set_pointer(&sites->kept_pages, address, memory_copy(bytes.items, bytes.count));
        free(old);
    }
}

// Returns NULL, or why the bytes cannot be had.
static const char *fetch_bytes(const struct process_sites *sites,
                               const struct sampled_function *sampled, uint64_t size,
                               struct buffer *bytes)
{
    uint64_t offset = sampled->site->pc - sampled->start;
    if (size > LARGEST_LISTING)
        return "it was announced as larger than 16 MB";
    const struct process *process = sites->process;
    enum read_status status =
        process->has_ended || !process->target.memory ? READ_GONE : READ_UNMAPPED;
    if (sampled->is_current && status != READ_GONE)
        status = remote_memory_read(process->target.memory, sampled->start, size, bytes);
    if (status == READ_DONE && bytes->count == size &&
        !code_snapshot_differs(sampled->snapshot, buffer_span(bytes), offset))
        return NULL;
    if (jit_details_read_kept(sites, sampled->start, size, bytes) && sampled->snapshot->size &&
        !code_snapshot_differs(sampled->snapshot, buffer_span(bytes), offset))
        return NULL;
    if (status == READ_DENIED)
        return "it was announced without its bytes, and reading the process's memory was not "
               "permitted. Record as root, or let jitscope start the process";
    if (status == READ_GONE)
        return "it was announced without its bytes, and the process was gone before they could be "
               "read. A jitdump would carry them";
    return "it was announced without its bytes, and had been replaced or unmapped before they "
           "could be read. A jitdump would carry them";
}

struct jit_namer {
    struct target_namer base;
    struct process *process;
    uint64_t time;
};

static bool is_call_resolver(const struct process *process, struct span name)
{
    each_runtime (runtime, process->runtimes) {
        for (const char *const *part = runtime->call_resolvers; part && *part; part++) {
            if (span_contains(name, *part))
                return true;
        }
    }
    return false;
}

static bool name_from_vm(const struct process *process, uint64_t address, struct buffer *name,
                         uint64_t *start)
{
    vec_each (vm, &process->vms) {
        const struct runtime_reader *reader = vm->runtime->reader;
        AUTO_BUFFER whole = {0};
        if (!reader->name_code || !reader->name_code(vm->state, address, &whole, start))
            continue;
        struct code_name parsed;
        runtimes_parse_name(runtime_set_of(vm->runtime), buffer_span(&whole), &parsed);
        buffer_append(name, parsed.function.items, parsed.function.count);
        buffer_deinit(&parsed.function);
        return true;
    }
    return false;
}

static bool name_target(struct target_namer *base, uint64_t address, struct buffer *name,
                        uint64_t *offset)
{
    struct jit_namer *namer = CONTAINER_OF(base, struct jit_namer, base);
    const struct mapping *mapping = mappings_find(&namer->process->mappings, address);
    if (!mapping)
        return false;
    if (mapping->binary &&
        binary_name_address(mapping->binary, mapping_file_address(mapping, address), name, offset))
        return true;
    struct announcement found = timeline_at(namer->process->feed.code, address, namer->time);
    if (found.source ? !jit_source_name(&found, name)
                     : !name_from_vm(namer->process, address, name, &found.start))
        return false;
    *offset = address - found.start;
    // The bytes were saved before the call was patched, so it no longer leads there.
    if (is_call_resolver(namer->process, buffer_span(name))) {
        name->count = *offset = 0;
        buffer_format(name, TARGET_UNBOUND);
    }
    return true;
}

void jit_details_add_lines(struct profile *profile, struct process *process,
                           struct jit_function *function)
{
    if (function->has_stored_lines)
        return;
    function->has_stored_lines = true;
    uint32_t noted_caller = 0;
    string_id noted_file = 0;
    vec_each (line, &function->lines) {
        if (line != vec_last(&function->lines) && line[1].offset == line->offset)
            continue;
        vec_push(&profile->lines,
                 (struct profile_line){function->code, line->offset, line->location});
        struct profile_location location = profile->locations.items[line->location];
        if (location.file == noted_file && location.caller == noted_caller)
            continue;
        noted_file = location.file;
        noted_caller = location.caller;
        for (uint32_t id = line->location; id; id = profile->locations.items[id].caller)
            process_note_source(process, profile->locations.items[id].file);
    }
}

static void store_listing(struct profile *profile, struct process *process,
                          struct jit_function *function, struct span bytes, uint64_t time)
{
    struct jit_namer namer = {{name_target}, process, time};
    function->is_cold = false;
    listing_add(profile, target_arch(&process->target), function->code, bytes, &namer.base);
}

static void add_listing(struct profile *profile, struct process_sites *sites,
                        const struct sampled_function *sampled)
{
    struct jit_function *function = sampled->function;
    AUTO_BUFFER fetched = {0};
    const char *problem = NULL;
    if (!target_arch(&sites->process->target))
        problem = UNKNOWN_PROCESSOR;
    else if (!function->bytes.count)
        problem = fetch_bytes(sites, sampled, profile->codes.items[function->code].size, &fetched);
    if (problem && !function->lacks_bytes)
        listing_add_problem(profile, function->code, problem);
    function->lacks_bytes = problem;
    if (!problem)
        store_listing(profile, sites->process, function,
                      buffer_span(function->bytes.count ? &function->bytes : &fetched),
                      sampled->time);
}

void jit_details_add(struct profile *profile, struct process_sites *sites,
                     const struct sampled_function *sampled)
{
    struct jit_function *function = sampled->function;
    // An interpreted function's code is a copy of one trampoline, which says nothing about a call.
    bool is_trampoline_call = sampled->site->is_return_address && !function->lines.count &&
                              profile->codes.items[function->code].kind == CODE_INTERPRETED;
    if (function->lacks_bytes)
        add_listing(profile, sites, sampled); // another sampled may have a snapshot
    if (!function->is_listed && !is_trampoline_call) {
        function->is_listed = true;
        sites->listed_bytes += function->bytes.count;
        function->is_cold = function->bytes.count && !sites->keeps_all_code &&
                            target_arch(&sites->process->target) &&
                            sites->listed_bytes > ROOM_FOR_COLD_CODE;
        if (!function->is_cold)
            add_listing(profile, sites, sampled);
        jit_details_add_lines(profile, sites->process, function);
    }
    if (function->is_cold && sampled->counts_samples)
        map_set_pointer(&sites->cold_functions, function->code, function);
    else if (function->is_cold)
        add_listing(profile, sites, sampled);
}

void jit_details_count_sample(struct profile *profile, struct process_sites *sites,
                              const struct profile_sample *sample)
{
    bool counts_callers = sites->process->sample_count % CALLER_DISCOUNT == 0;
    for (uint32_t stack = sample->stack; stack && sites->cold_functions.count;
         stack = counts_callers ? profile->stacks.items[stack].caller : 0) {
        uint32_t code = profile->frames.items[profile->stacks.items[stack].frame].code;
        struct jit_function *function = map_get_pointer(&sites->cold_functions, code);
        if (!function || ++function->heat < WARM)
            continue;
        map_remove(&sites->cold_functions, code);
        // A process that shares it may have listed it.
        if (function->is_cold)
            store_listing(profile, sites->process, function, buffer_span(&function->bytes),
                          sample->time);
    }
}

void jit_details_list_kept(struct profile *profile, struct process_sites *sites, uint32_t code)
{
    AUTO_BUFFER bytes = {0};
    const struct profile_code *row = &profile->codes.items[code];
    jit_details_read_kept(sites, row->address, row->size, &bytes);
    struct jit_namer namer = {{name_target}, sites->process, clock_now()};
    listing_add(profile, target_arch(&sites->process->target), code, buffer_span(&bytes),
                &namer.base);
}
