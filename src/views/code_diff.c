#include "views/code_diff.h"

#include "base/alignment.h"

typedef VEC(const struct annotated_piece *) piece_list;

bool code_diff_choose(struct code_diff *diff, int side, const struct selection *selection,
                      const char *pattern, struct error *error)
{
    struct code_side *own = &diff->sides[side];
    if (!annotation_init(&own->annotation, selection, pattern, error))
        return false;
    vec_each (version, &own->annotation.versions) {
        if (!own->version && version->bytes.size)
            own->version = version;
    }
    const struct version *hottest = own->annotation.versions.items;
    return own->version ||
           error_set(error, "there is no machine code for '%s': %.*s.", pattern,
                     SPAN_ARGS(hottest ? hottest->problem : span_of("it has none")));
}

// A name may end with an offset, which moves as its code does.
static struct span without_offset(struct span name)
{
    const char *plus = memmem(name.data, name.size, "+0x", strlen("+0x"));
    return (struct span){name.data, plus ? (size_t)(plus - name.data) : name.size};
}

// Padding depends on where the code lies, and data is mostly addresses.
static void list_shapes(const struct code_side *side, struct interner *known, piece_list *pieces,
                        number_list *shapes)
{
    const struct version *version = side->version;
    AUTO_BUFFER shape = {0};
    vec_each (each, &version->pieces) {
        const struct code_piece *piece = &each->piece;
        if (piece->is_data || piece->instruction.traits & IS_PADDING)
            continue;
        shape.count = 0;
        version->arch->append_shape((struct span){version->bytes.data + piece->offset, piece->size},
                                    &shape);
        struct span target = without_offset(
            annotation_target_name(side->annotation.selection->profile, version, piece));
        buffer_append(&shape, target.data, target.size);
        vec_push(pieces, each);
        vec_push(shapes, interner_add(known, buffer_span(&shape)));
    }
}

static void add_rows(struct code_diff *diff, const piece_list pieces[2], const number_list *matches)
{
    const piece_list *new = &pieces[DIFF_NEW];
    size_t next = 0;
    for (size_t i = 0; i < pieces[DIFF_OLD].count; i++) {
        uint32_t match = matches->items[i];
        for (; match != UNMATCHED && next < match; next++)
            vec_push(&diff->rows, (struct code_row){{NULL, new->items[next]}});
        vec_push(&diff->rows, (struct code_row){{pieces[DIFF_OLD].items[i],
                                                 match == UNMATCHED ? NULL : new->items[next++]}});
    }
    for (; next < new->count; next++)
        vec_push(&diff->rows, (struct code_row){{NULL, new->items[next]}});
}

static struct span name_of(const struct code_side *side, uint32_t function)
{
    const struct profile *profile = side->annotation.selection->profile;
    return profile_text(profile, profile->functions.items[function].name);
}

static void find_only_inlined(struct code_side *side, const struct code_side *other)
{
    function_list functions = {0};
    CLEANUP(interner_deinit) struct interner names = {0};
    lines_list_inlined(other->annotation.selection->profile, other->version->code, &functions);
    vec_each (function, &functions)
        interner_add(&names, name_of(other, *function));
    functions.count = 0;
    lines_list_inlined(side->annotation.selection->profile, side->version->code, &functions);
    vec_each (function, &functions) {
        size_t known = interner_limit(&names);
        if (interner_add(&names, name_of(side, *function)) >= known)
            vec_push(&side->only_inlined, *function);
    }
    vec_deinit(&functions);
}

bool code_diff_align(struct code_diff *diff, struct error *error)
{
    struct code_side *old = &diff->sides[DIFF_OLD], *new = &diff->sides[DIFF_NEW];
    if (old->version->arch != new->version->arch)
        return error_set(error, "the two profiles are from different processors. Compare their "
                                "functions instead, without --code.");
    CLEANUP(interner_deinit) struct interner known = {0};
    piece_list pieces[2] = {0};
    number_list shapes[2] = {0}, matches = {0};
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++)
        list_shapes(&diff->sides[side], &known, &pieces[side], &shapes[side]);
    bool is_aligned = alignment_find(&shapes[DIFF_OLD], &shapes[DIFF_NEW], &matches);
    if (is_aligned)
        add_rows(diff, pieces, &matches);
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        vec_deinit(&pieces[side]);
        vec_deinit(&shapes[side]);
    }
    vec_deinit(&matches);
    find_only_inlined(old, new);
    find_only_inlined(new, old);
    return is_aligned ||
           error_set(error, "the two differ over more than about 32,000 instructions each, which "
                            "is too many to line up. `jitscope annotate` shows each alone.");
}

void code_diff_deinit(struct code_diff *diff)
{
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        annotation_deinit(&diff->sides[side].annotation);
        vec_deinit(&diff->sides[side].only_inlined);
    }
    vec_deinit(&diff->rows);
}
