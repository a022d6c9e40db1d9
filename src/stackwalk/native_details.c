#include "stackwalk/native_details.h"

#include "arch/predecessors.h"
#include "stackwalk/listing.h"
#include "symbols/debug_info.h"

// A runtime's start-up touches hundreds of functions once each, whose code would be most of the
// profile. So only the hot ones are always listed, and the rest while there is room, hottest first.
enum {
    ALWAYS_LISTED_SHARE = 200, // one sample in this many
    CALLER_DISCOUNT = 50,      // this many samples below a function count as one in it
    // The samples that earn a function its lines. See choose_fewest_for_lines().
    FEWEST_IN_RUNTIME = 1000,
    C_LIBRARY_SHARE = 20, // one in this many,
    FEWEST_IN_C_LIBRARY = 10,
    ENOUGH_IN_C_LIBRARY = 200,
    BASE_ROOM = 48 << 10,
    ROOM_PER_SAMPLE = 4,
};

struct code_heat {
    uint32_t code;
    uint64_t self, passes;
    bool is_listed;
};

struct sampled_offset {
    uint32_t code, offset;
    bool is_call;
};

typedef VEC(struct sampled_offset) sampled_offsets;

struct detailer {
    struct target_namer namer;
    struct profile *profile;
    struct source_files *sources;
    const struct detail_options *options;
    struct code_heat *heats; // by row
    uint64_t sample_count;
    struct binary *binary;
    struct module *module;     // its own, unless the file has been closed or overwritten
    struct go_program *go;     // NULL unless its lines are wanted from there
    uint64_t fewest_for_lines; // samples in one of its functions
    source_frames chain;
    struct map names; // of inlined functions, by their address in the DWARF
    code_pieces pieces;
};

static bool name_target(struct target_namer *namer, uint64_t address, struct buffer *name,
                        uint64_t *offset)
{
    return binary_name_address(CONTAINER_OF(namer, struct detailer, namer)->binary, address, name,
                               offset);
}

static string_id inlined_name(struct detailer *detailer, uint64_t address, const char *symbol)
{
    string_id id = (string_id)map_get(&detailer->names, (uintptr_t)symbol);
    if (!id) {
        AUTO_BUFFER name = {0};
        module_demangle(detailer->module, address, span_of(symbol), &name);
        id = profile_string(detailer->profile, buffer_span(&name));
        map_set(&detailer->names, (uintptr_t)symbol, id);
    }
    return id;
}

// For the outermost frame that is the code's own function, with its place.
static uint32_t function_of(struct detailer *detailer, uint32_t code,
                            const struct source_frame *frame)
{
    struct profile *profile = detailer->profile;
    struct profile_function function =
        profile->functions.items[profile->codes.items[code].function];
    if (frame->name)
        function.name = inlined_name(detailer, profile->codes.items[code].address, frame->name);
    function.file = profile_string(profile, frame->definition.file);
    function.line = frame->definition.line;
    return profile_function(profile, function);
}

static bool deserves_lines(const struct detailer *detailer, uint32_t code)
{
    return detailer->heats[code].self >= detailer->fewest_for_lines;
}

static bool has_lines(const struct detailer *detailer, uint32_t code)
{
    return (detailer->binary->debug_info || detailer->go) && deserves_lines(detailer, code);
}

static void find_chain(struct detailer *detailer, uint64_t address)
{
    detailer->chain.count = 0;
    if (detailer->binary->debug_info)
        debug_info_find(detailer->binary->debug_info, address, &detailer->chain);
    if (!detailer->chain.count && detailer->go)
        go_program_find_frames(detailer->go, detailer->module->file, address, &detailer->chain);
}

static void add_line(struct detailer *detailer, uint32_t code, uint32_t offset)
{
    struct profile *profile = detailer->profile;
    if (!has_lines(detailer, code))
        return;
    find_chain(detailer, profile->codes.items[code].address + offset);
    uint32_t location = 0;
    vec_each (frame, &detailer->chain) {
        struct profile_location row = {
            .function = function_of(detailer, code, frame),
            .line = frame->line,
            .caller = location,
        };
        row.file = profile_string(profile, frame->file);
        location = profile_location(profile, row);
        source_files_note(detailer->sources, detailer->binary->root_fd,
                          &detailer->binary->credentials, row.file);
    }
    const struct profile_line *last = vec_last(&profile->lines);
    // Without a listing each row is kept, since merging two profiles puts others between them.
    bool is_repeat = last->code == code ? last->location == location : location == 0;
    if (!is_repeat || !detailer->pieces.count)
        vec_push(&profile->lines, (struct profile_line){code, offset, location});
}

static bool add_listing(struct detailer *detailer, uint32_t code)
{
    struct profile *profile = detailer->profile;
    const struct module *module = detailer->module;
    uint64_t address = profile->codes.items[code].address, size = profile->codes.items[code].size;
    AUTO_BUFFER bytes = {0};
    const char *problem = NULL;
    if (detailer->binary->is_overwritten)
        problem = "its file was overwritten during the recording";
    else if (!module)
        problem = "its file could not be opened while recording";
    else if (!module->file->arch)
        problem = UNKNOWN_PROCESSOR;
    else if (!size || size > LARGEST_LISTING)
        problem = "neither a symbol nor unwind data says where it starts and ends";
    else if (!elf_file_read(module->file, address, size, &bytes) || !bytes.count)
        problem = "its file no longer held it at the end of the recording";
    if (problem) {
        listing_add_problem(profile, code, problem);
        return false;
    }
    listing_add(profile, module->file->arch, code, buffer_span(&bytes), &detailer->namer);
    detailer->pieces.count = 0;
    if (has_lines(detailer, code))
        disassembly_split(module->file->arch, buffer_span(&bytes), address, &(code_offsets){0},
                          &detailer->pieces);
    return true;
}

// With a listing, these are found when the profile is read. They matter only for their lines.
static void add_predecessors(struct detailer *detailer, const struct sampled_offset *sampled,
                             const struct sampled_offset *end)
{
    struct profile *profile = detailer->profile;
    uint32_t row = sampled->code;
    struct profile_code code = profile->codes.items[row];
    if (!has_lines(detailer, row) || !detailer->module || !detailer->module->file->arch ||
        code.size > LARGEST_EXAMINED_CODE)
        return;
    find_chain(detailer, code.address);
    if (!detailer->chain.count)
        return;
    struct sampled_code examined = {.address = code.address};
    for (; sampled < end; sampled++) {
        if (!sampled->is_call)
            vec_push(&examined.offsets, sampled->offset);
    }
    AUTO_BUFFER bytes = {0};
    if (examined.offsets.count &&
        binary_read_code(detailer->binary, code.address, code.size, &bytes))
        examined.bytes = buffer_span(&bytes);
    predecessor_list found = {0};
    predecessors_find(detailer->module->file->arch, &examined, &found);
    vec_each (each, &found) {
        vec_push(&profile->predecessors,
                 (struct profile_predecessor){row, each->offset, each->from, each->is_system_call});
        add_line(detailer, row, each->from);
    }
    vec_deinit(&found);
    vec_deinit(&examined.offsets);
}

// The offsets are those of one code, in order.
static void add_code(struct detailer *detailer, const struct sampled_offset *sampled,
                     const struct sampled_offset *end)
{
    uint32_t code = sampled->code;
    if (detailer->heats[code].is_listed)
        map_set(&detailer->binary->listed_codes, code, 1);
    if (!detailer->heats[code].is_listed || !add_listing(detailer, code)) {
        detailer->pieces.count = 0;
        add_predecessors(detailer, sampled, end);
    }
    vec_each (piece, &detailer->pieces) {
        for (; sampled < end && sampled->offset < piece->offset; sampled++)
            add_line(detailer, code, sampled->offset);
        add_line(detailer, code, piece->offset);
    }
    for (; sampled < end; sampled++)
        add_line(detailer, code, sampled->offset);
}

static int by_code_and_offset(const void *left, const void *right)
{
    const struct sampled_offset *a = left, *b = right;
    return COMPARE(map_pair_key(a->code, a->offset), map_pair_key(b->code, b->offset));
}

static void list_sampled(const struct detailer *detailer, sampled_offsets *sampled)
{
    CLEANUP(map_deinit) struct map own_codes = {0};
    map_each (slot, &detailer->binary->codes)
        map_set(&own_codes, slot->value, 1);
    struct binary *binary = detailer->binary;
    profile_each (frame, &detailer->profile->frames) {
        bool is_return_address = frame->flags & FRAME_IS_RETURN_ADDRESS;
        const struct code_heat *heat = &detailer->heats[frame->code];
        bool is_new =
            heat->is_listed || frame >= detailer->profile->frames.items + binary->detailed_frames;
        if (map_get(&own_codes, frame->code) && heat->passes && is_new &&
            !map_get(&binary->listed_codes, frame->code))
            vec_push(sampled, (struct sampled_offset){frame->code,
                                                      (uint32_t)(frame->offset - is_return_address),
                                                      is_return_address});
    }
    binary->detailed_frames = detailer->profile->frames.count;
    vec_sort(sampled, by_code_and_offset);
}

static void report_unread_lines(struct profile *profile, const struct binary *binary)
{
    const char *problem = binary->debug_info && debug_info_is_damaged(binary->debug_info)
                              ? DAMAGED_DEBUG_INFO
                              : binary->module->debug_info_problem;
    if (problem)
        profile_warn(profile, "debug info",
                     "Source lines are missing for %s. It has debug information, but %s.",
                     binary->module->path, problem);
}

static bool is_runtimes_own(const struct binary *binary)
{
    struct span name = span_base_name(span_of(binary->module->path));
    each_runtime (runtime, binary->runtimes) {
        if (name_patterns_match(runtime->vocabulary.modules, name))
            return true;
    }
    return false;
}

// Every stack passes through glibc and the runtime, whose DWARF costs more to read than a short
// recording does. Their lines matter only where they are slow, and an interpreter always is.
static uint64_t choose_fewest_for_lines(const struct detailer *detailer)
{
    const struct binary *binary = detailer->binary;
    if (detailer->options->keeps_all_code || detailer->options->is_live)
        return 0;
    if (is_runtimes_own(binary))
        return FEWEST_IN_RUNTIME;
    if (!binary->stream_list && !module_find_export(binary->module, "_rtld_global"))
        return 0;
    return MAX(MIN(detailer->sample_count / C_LIBRARY_SHARE, ENOUGH_IN_C_LIBRARY),
               FEWEST_IN_C_LIBRARY);
}

static void add_binary(struct detailer *detailer)
{
    sampled_offsets sampled = {0};
    list_sampled(detailer, &sampled);
    struct binary *binary = detailer->binary;
    detailer->module = binary_check_file(binary);
    bool wants_lines = false;
    if (sampled.count && detailer->module && !detailer->options->skips_debug_info) {
        detailer->fewest_for_lines = choose_fewest_for_lines(detailer);
        vec_each (each, &sampled)
            wants_lines |= deserves_lines(detailer, each->code);
    }
    if (wants_lines && !binary->debug_info)
        binary->debug_info = module_open_debug_info(binary->module);
    detailer->go =
        wants_lines && binary->module->go.table.function_count ? &binary->module->go : NULL;
    for (size_t first = 0, end = 0; first < sampled.count; first = end) {
        while (end < sampled.count && sampled.items[end].code == sampled.items[first].code)
            end++;
        add_code(detailer, sampled.items + first, sampled.items + end);
    }
    if (wants_lines && !detailer->go)
        report_unread_lines(detailer->profile, binary);
    // It can be as large as the binary, so it is kept only if it will be needed again soon.
    if (!detailer->options->is_live) {
        debug_info_destroy(binary->debug_info);
        binary->debug_info = NULL;
    }
    map_deinit(&detailer->names);
    vec_deinit(&sampled);
}

// Returns the number of samples.
static uint64_t measure_heat(const struct profile *profile, const sample_counts *samples_by_stack,
                             struct code_heat *heats)
{
    AUTO_FREE uint64_t *totals = memory_zeroed(profile->stacks.count, sizeof *totals);
    for (size_t id = profile->stacks.count; --id > 0;) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        uint32_t code = profile->frames.items[stack->frame].code;
        uint64_t self = id < samples_by_stack->count ? samples_by_stack->items[id] : 0;
        totals[id] += self;
        totals[stack->caller] += totals[id];
        heats[code].code = code;
        heats[code].self += self;
        heats[code].passes += totals[id];
    }
    return totals[0];
}

static int hottest_first(const void *left, const void *right)
{
    const struct code_heat *a = left, *b = right;
    uint64_t score_a = a->self * CALLER_DISCOUNT + a->passes,
             score_b = b->self * CALLER_DISCOUNT + b->passes;
    return score_a != score_b ? COMPARE(score_b, score_a) : COMPARE(a->code, b->code);
}

static void choose_listed(const struct detailer *detailer, const struct binaries *binaries,
                          uint64_t sample_count)
{
    VEC(struct code_heat) ranked = {0};
    vec_each (binary, &binaries->all) {
        map_each (slot, &(*binary)->codes) {
            if (detailer->heats[slot->value].passes)
                vec_push(&ranked, detailer->heats[slot->value]);
        }
    }
    vec_sort(&ranked, hottest_first);
    uint64_t room = BASE_ROOM + ROOM_PER_SAMPLE * sample_count;
    vec_each (heat, &ranked) {
        uint64_t size = detailer->profile->codes.items[heat->code].size;
        bool is_hot = heat->self > 1 && heat->self * ALWAYS_LISTED_SHARE >= sample_count;
        if (size > room && !is_hot && !detailer->options->keeps_all_code)
            continue;
        detailer->heats[heat->code].is_listed = true;
        room -= MIN(room, size);
    }
    vec_deinit(&ranked);
}

void native_details_add(struct profile *profile, struct binaries *binaries,
                        struct source_files *sources, const sample_counts *samples_by_stack,
                        const struct detail_options *options)
{
    AUTO_FREE struct code_heat *heats = memory_zeroed(profile->codes.count, sizeof *heats);
    struct detailer detailer = {{name_target}, profile, sources, options, heats, .binary = NULL};
    detailer.sample_count = measure_heat(profile, samples_by_stack, heats);
    choose_listed(&detailer, binaries, detailer.sample_count);
    vec_each (binary, &binaries->all) {
        detailer.binary = *binary;
        if (detailer.binary->codes.count)
            add_binary(&detailer);
    }
    vec_deinit(&detailer.chain);
    vec_deinit(&detailer.pieces);
}
