#include "views/annotation.h"

#include "arch/table.h"
#include "profile/lines.h"
#include "views/tally.h"

#include <inttypes.h>

static void find_matches(struct annotation *annotation, const tally *rows, const char *pattern,
                         bool exactly)
{
    const struct profile *profile = annotation->selection->profile;
    vec_each (row, rows) {
        struct span name = profile_text(profile, profile->functions.items[row->label.id].name);
        if (exactly ? span_is(name, pattern) : span_contains(name, pattern))
            vec_push(&annotation->matches, (struct match){row->label.id, row->self, row->total});
    }
}

static bool choose_function(struct annotation *annotation, const char *pattern, struct error *error)
{
    // The hottest function is the one with the hottest machine code, whatever was inlined into it.
    struct selection selection = *annotation->selection;
    selection.folds_inlines |= !pattern;
    tally rows = {0};
    tally_build_with_code(&rows, &selection);
    if (pattern)
        find_matches(annotation, &rows, pattern, true);
    else if (rows.count)
        vec_push(&annotation->matches,
                 (struct match){rows.items->label.id, rows.items->self, rows.items->total});
    if (pattern && !annotation->matches.count)
        find_matches(annotation, &rows, pattern, false);
    vec_deinit(&rows);
    if (annotation->matches.count)
        return true;
    if (!selection.total.samples || !pattern)
        return error_set(
            error, "there are no samples to annotate. Record for longer, or loosen the filters.");
    return error_set(error,
                     "no sampled function matches '%s'. `jitscope report --functions` lists them.",
                     pattern);
}

static bool is_in_function(const struct profile *profile, const struct profile_frame *frame,
                           uint32_t function)
{
    for (uint32_t id = frame->location; id; id = profile->locations.items[id].caller) {
        if (profile->locations.items[id].function == function)
            return true;
    }
    return profile->codes.items[frame->code].function == function;
}

// What was sampled at one frame. Recursion counts once.
struct frame_amounts {
    struct amount self, callees;
    size_t last_trace;
};

static struct version *version_of(const struct annotation *annotation, const struct map *positions,
                                  uint32_t code)
{
    uint64_t position = map_get(positions, code);
    return position ? &annotation->versions.items[position - 1] : NULL;
}

static void add_versions(struct annotation *annotation, struct map *positions)
{
    const struct profile *profile = annotation->selection->profile;
    profile_each (frame, &profile->frames) {
        if (!map_get(positions, frame->code) &&
            is_in_function(profile, frame, annotation->matches.items[0].function)) {
            vec_push(&annotation->versions, (struct version){.code = frame->code});
            map_set(positions, frame->code, annotation->versions.count);
        }
    }
}

static void count_samples(struct annotation *annotation, const struct map *positions,
                          struct frame_amounts *amounts)
{
    const struct selection *selection = annotation->selection;
    const struct profile *profile = selection->profile;
    AUTO_FREE size_t *last_traces = memory_zeroed(annotation->versions.count, sizeof *last_traces);
    for (size_t number = 1; number <= selection->traces.count; number++) {
        const struct trace *trace = &selection->traces.items[number - 1];
        for (uint32_t stack = trace->stack; stack; stack = profile->stacks.items[stack].caller) {
            uint32_t frame = profile->stacks.items[stack].frame;
            struct version *version =
                version_of(annotation, positions, profile->frames.items[frame].code);
            if (!version)
                continue;
            if (stack == trace->stack)
                amount_add(&version->self, trace->amount);
            if (amounts[frame].last_trace != number)
                amount_add(stack == trace->stack ? &amounts[frame].self : &amounts[frame].callees,
                           trace->amount);
            amounts[frame].last_trace = number;
            size_t *last_trace = &last_traces[version - annotation->versions.items];
            if (*last_trace != number)
                amount_add(&version->total, trace->amount);
            *last_trace = number;
        }
    }
}

const char *annotation_missing_reason(const struct profile *profile,
                                      const struct profile_code *code)
{
    if (code->kind == CODE_KERNEL)
        return "jitscope does not record the kernel's code";
    if (code->kind == CODE_UNKNOWN && !code->size)
        return "nothing says where this code starts and ends";
    if (code->kind == CODE_INTERPRETED)
        return "it was interpreted";
    if (!profile_fact(profile, FACT_FINISHED)->number)
        return "native code is stored at the end of a recording, which this one did not reach";
    return "it had too few samples to be stored. Record with --all-code";
}

void annotation_take_listing(const struct profile *profile, const struct profile_listing *listing,
                             struct version *version)
{
    version->bytes = profile_text(profile, listing->bytes);
    version->problem = profile_text(profile, listing->problem);
    version->arch = arch_named(profile_text(profile, profile_fact(profile, FACT_ARCH)->text));
    if (version->bytes.size && !version->arch) {
        version->bytes.size = 0;
        version->problem = span_of(UNKNOWN_PROCESSOR);
    }
}

static void find_listing(const struct profile *profile, struct version *version)
{
    profile_each (listing, &profile->listings) {
        if (listing->code == version->code)
            annotation_take_listing(profile, listing, version);
    }
    profile_each (target, &profile->targets) {
        if (target->code == version->code)
            map_set(&version->target_names, target->address, target->name);
    }
    if (!version->bytes.size && !version->problem.size)
        version->problem =
            span_of(annotation_missing_reason(profile, &profile->codes.items[version->code]));
}

static int by_offset(const void *left, const void *right)
{
    const struct annotated_piece *a = left, *b = right;
    return COMPARE(a->piece.offset, b->piece.offset);
}

// Without bytes, there is a piece of size 0 for each address that was sampled.
static void split_code(const struct profile *profile, struct version *version,
                       const struct frame_amounts *amounts)
{
    code_offsets starts = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    for (size_t id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        bool is_return_address = frame->flags & FRAME_IS_RETURN_ADDRESS;
        uint64_t offset = frame->offset - is_return_address;
        if (frame->code != version->code || !amounts[id].last_trace || offset > UINT32_MAX ||
            map_get(&seen, offset))
            continue;
        map_set(&seen, offset, 1);
        if (!version->bytes.size)
            vec_push(&version->pieces, (struct annotated_piece){.piece.offset = (uint32_t)offset});
        else if (!is_return_address)
            vec_push(&starts, (uint32_t)offset);
    }
    vec_sort(&version->pieces, by_offset);
    code_pieces pieces = {0};
    disassembly_split(version->arch, version->bytes, profile->codes.items[version->code].address,
                      &starts, &pieces);
    vec_each (piece, &pieces)
        vec_push(&version->pieces, (struct annotated_piece){.piece = *piece});
    vec_deinit(&pieces);
    vec_deinit(&starts);
}

static void lay_out(const struct profile *profile, struct version *version,
                    const struct frame_amounts *amounts)
{
    find_listing(profile, version);
    split_code(profile, version, amounts);
    vec_each (piece, &version->pieces)
        piece->location = lines_location_at(profile, version->code, piece->piece.offset);
    for (size_t id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        uint64_t offset = frame->offset - (frame->flags & FRAME_IS_RETURN_ADDRESS);
        size_t count = frame->code == version->code && offset <= UINT32_MAX
                           ? vec_count_up_to(&version->pieces, piece.offset, offset)
                           : 0;
        if (count) {
            amount_add(&version->pieces.items[count - 1].self, amounts[id].self);
            amount_add(&version->pieces.items[count - 1].callees, amounts[id].callees);
        }
    }
}

static int hottest_first(const void *left, const void *right)
{
    const struct version *a = left, *b = right;
    if (a->self.weight != b->self.weight)
        return COMPARE(b->self.weight, a->self.weight);
    return a->total.weight != b->total.weight ? COMPARE(b->total.weight, a->total.weight)
                                              : COMPARE(a->code, b->code);
}

static void examine_first_match(struct annotation *annotation)
{
    const struct profile *profile = annotation->selection->profile;
    AUTO_FREE struct frame_amounts *amounts = memory_zeroed(profile->frames.count, sizeof *amounts);
    CLEANUP(map_deinit) struct map positions = {0};
    add_versions(annotation, &positions);
    count_samples(annotation, &positions, amounts);

    vec_sort(&annotation->versions, hottest_first);
    while (annotation->versions.count && !vec_last(&annotation->versions)->total.samples)
        annotation->versions.count--;
    vec_each (version, &annotation->versions) {
        amount_add(&annotation->self, version->self);
        lay_out(profile, version, amounts);
    }
}

bool annotation_init(struct annotation *annotation, const struct selection *selection,
                     const char *pattern, struct error *error)
{
    *annotation = (struct annotation){.selection = selection};
    if (!choose_function(annotation, pattern, error))
        return false;
    annotation->selection = selection_with_all_frames(selection);
    examine_first_match(annotation);
    return true;
}

void annotation_init_for(struct annotation *annotation, const struct selection *selection,
                         struct match function)
{
    *annotation = (struct annotation){.selection = selection};
    vec_push(&annotation->matches, function);
    examine_first_match(annotation);
}

void annotation_deinit(struct annotation *annotation)
{
    vec_each (version, &annotation->versions) {
        vec_deinit(&version->pieces);
        map_deinit(&version->target_names);
    }
    vec_deinit(&annotation->versions);
    vec_deinit(&annotation->matches);
}

void annotation_format(const struct annotation *annotation, const struct version *version,
                       const struct code_piece *piece, enum assembly_syntax syntax,
                       bool relative_jumps, struct buffer *text)
{
    const struct profile *profile = annotation->selection->profile;
    const struct instruction *instruction = &piece->instruction;
    uint64_t start = profile->codes.items[version->code].address;
    uint64_t address = instruction->target ? instruction->target : instruction->constant;
    struct span name = profile_text(profile, (string_id)map_get(&version->target_names, address));

    AUTO_BUFFER target = {0};
    if (relative_jumps && instruction->target && address - start < version->bytes.size)
        buffer_format(&target, "+0x%" PRIx64, address - start);
    else if (instruction->target && name.size)
        buffer_append(&target, name.data, name.size);
    disassembly_format(version->arch, version->bytes, start, piece, syntax,
                       target.count ? buffer_text(&target) : NULL, text);
    if (!instruction->target && name.size)
        buffer_format(text, " <%.*s>", SPAN_ARGS(name));
}
