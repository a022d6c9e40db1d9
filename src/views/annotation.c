#include "views/annotation.h"

#include "arch/table.h"
#include "profile/lines.h"
#include "views/annotation_counts.h"
#include "views/annotation_notes.h"
#include "views/function_patterns.h"
#include "views/tally.h"

#include <inttypes.h>

static void find_matches(struct annotation *annotation, const tally *rows, const char *pattern,
                         bool exactly)
{
    const struct profile *profile = annotation->selection->profile;
    vec_each (row, rows) {
        if (function_matches(profile, row->label.id, pattern, exactly))
            vec_push(&annotation->matches, (struct match){row->label.id, row->self, row->total});
    }
}

// The one with the hottest machine code, whatever was inlined into it. 0 if there are no samples.
static uint32_t find_hottest(const struct selection *selection)
{
    struct selection folded = *selection;
    folded.folds_inlines = true;
    tally rows = {0};
    tally_build_with_code(&rows, &folded);
    uint32_t function = rows.count ? rows.items->label.id : 0;
    vec_deinit(&rows);
    return function;
}

static bool choose_function(struct annotation *annotation, const char *pattern, struct error *error)
{
    tally rows = {0};
    tally_build_with_code(&rows, annotation->selection);
    uint32_t hottest = pattern ? 0 : find_hottest(annotation->selection);
    vec_each (row, &rows) {
        if (!pattern && row->label.id == hottest)
            vec_push(&annotation->matches, (struct match){hottest, row->self, row->total});
    }
    if (pattern)
        find_matches(annotation, &rows, pattern, true);
    if (pattern && !annotation->matches.count)
        find_matches(annotation, &rows, pattern, false);
    vec_deinit(&rows);
    if (annotation->matches.count)
        return true;
    if (!annotation->selection->total.samples || !pattern)
        return error_set(
            error, "there are no samples to annotate. Record for longer, or loosen the filters.");
    return error_set(error,
                     "no sampled function matches '%s'. `jitscope report --functions` lists them.",
                     pattern);
}

static bool *mark_sampled_frames(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    bool *frames = memory_zeroed(profile->frames.count, sizeof *frames);
    AUTO_FREE bool *stacks = memory_zeroed(profile->stacks.count, sizeof *stacks);
    vec_each (trace, &selection->traces)
        stacks[trace->stack] = true;
    for (size_t id = profile->stacks.count; --id > 0;) {
        stacks[profile->stacks.items[id].caller] |= stacks[id];
        frames[profile->stacks.items[id].frame] |= stacks[id];
    }
    return frames;
}

static void add_versions(struct annotation *annotation, const bool *is_sampled)
{
    const struct profile *profile = annotation->selection->profile;
    CLEANUP(map_deinit) struct map seen = {0};
    profile_each (frame, &profile->frames) {
        if (is_sampled[frame - profile->frames.items] && !map_get(&seen, frame->code) &&
            annotation_covers(annotation, frame->code, frame->location)) {
            vec_push(&annotation->versions, (struct version){.code = frame->code});
            map_set(&seen, frame->code, 1);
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
    if (code->kind != CODE_JIT && !profile_fact(profile, FACT_FINISHED)->number)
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

static void add_bare_piece(struct version *version, struct map *seen, uint64_t offset)
{
    if (offset > UINT32_MAX || map_get(seen, offset))
        return;
    map_set(seen, offset, 1);
    vec_push(&version->pieces, (struct annotated_piece){.piece.offset = (uint32_t)offset});
}

// Without bytes, there is a piece of size 0 for each address that was sampled.
static void split_code(const struct profile *profile, struct version *version,
                       const bool *is_sampled)
{
    code_offsets starts = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    for (size_t id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        if (frame->code != version->code || !is_sampled[id])
            continue;
        uint64_t blamed = frame_blamed_offset(frame);
        if (!version->bytes.size) {
            add_bare_piece(version, &seen, blamed);
            add_bare_piece(version, &seen, frame->blame_shift ? frame->offset : blamed);
        } else if (!(frame->flags & FRAME_IS_RETURN_ADDRESS) && frame->offset <= UINT32_MAX) {
            vec_push(&starts, (uint32_t)frame->offset);
        }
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

static void lay_out(const struct profile *profile, struct version *version, const bool *is_sampled)
{
    find_listing(profile, version);
    split_code(profile, version, is_sampled);
    vec_each (piece, &version->pieces)
        piece->location = lines_location_at(profile, version->code, piece->piece.offset);
}

static int hottest_first(const void *left, const void *right)
{
    const struct version *a = left, *b = right;
    if (a->within.weight != b->within.weight)
        return COMPARE(b->within.weight, a->within.weight);
    if (a->self.weight != b->self.weight)
        return COMPARE(b->self.weight, a->self.weight);
    return a->total.weight != b->total.weight ? COMPARE(b->total.weight, a->total.weight)
                                              : COMPARE(a->code, b->code);
}

static void examine_first_match(struct annotation *annotation)
{
    const struct profile *profile = annotation->selection->profile;
    AUTO_FREE bool *is_sampled = mark_sampled_frames(annotation->selection);
    add_versions(annotation, is_sampled);
    vec_each (version, &annotation->versions)
        lay_out(profile, version, is_sampled);
    annotation_count_samples(annotation);
    annotation_add_notes(annotation);
    vec_sort(&annotation->versions, hottest_first);
}

bool annotation_init(struct annotation *annotation, const struct selection *selection,
                     const char *pattern, struct error *error)
{
    *annotation = (struct annotation){.selection = selection};
    if (!choose_function(annotation, pattern, error))
        return false;
    // A class stands for no code, so its samples are left with the line that led to it.
    if (!selection->has_classes)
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
        vec_each (piece, &version->pieces)
            vec_deinit(&piece->called);
        vec_deinit(&version->pieces);
        vec_deinit(&version->remarks);
        map_deinit(&version->target_names);
    }
    vec_deinit(&annotation->versions);
    vec_deinit(&annotation->matches);
    vec_deinit(&annotation->deoptimizations);
}

static uint64_t referred_address(const struct instruction *instruction)
{
    return instruction->target ? instruction->target : instruction->constant;
}

struct span annotation_target_name(const struct profile *profile, const struct version *version,
                                   const struct code_piece *piece)
{
    struct span name = profile_text(
        profile, (string_id)map_get(&version->target_names, referred_address(&piece->instruction)));
    size_t count = span_is(name, TARGET_UNBOUND)
                       ? vec_count_up_to(&version->pieces, piece.offset, piece->offset)
                       : 0;
    const struct annotated_piece *call = count ? &version->pieces.items[count - 1] : NULL;
    if (!call || call->called.count != 1)
        return name;
    const struct profile_function *callee = &profile->functions.items[call->called.items->function];
    return callee->flags & FUNCTION_IS_RUNTIME ? name : profile_text(profile, callee->name);
}

void annotation_format(const struct annotation *annotation, const struct version *version,
                       const struct code_piece *piece, enum assembly_syntax syntax,
                       bool relative_jumps, struct buffer *text)
{
    const struct profile *profile = annotation->selection->profile;
    const struct instruction *instruction = &piece->instruction;
    uint64_t start = profile->codes.items[version->code].address;
    uint64_t address = referred_address(instruction);
    struct span name = annotation_target_name(profile, version, piece);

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
