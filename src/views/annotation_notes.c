#include "views/annotation_notes.h"

#include "views/annotation_counts.h"

static int outer_first(const void *left, const void *right)
{
    const struct profile_remark *a = left, *b = right;
    if (a->offset != b->offset)
        return COMPARE(a->offset, b->offset);
    return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(a->text, b->text);
}

static void mark_instruction(struct version *version, const struct profile_deoptimization *row)
{
    size_t count = version && version->bytes.size
                       ? vec_count_up_to(&version->pieces, piece.offset, row->offset)
                       : 0;
    if (!count)
        return;
    version->pieces.items[count - 1].deoptimization_count++;
    version->pieces.items[count - 1].reason = row->note ? row->note : row->reason;
}

void annotation_add_notes(struct annotation *annotation)
{
    const struct profile *profile = annotation->selection->profile;
    CLEANUP(map_deinit) struct map versions = {0};
    vec_each (version, &annotation->versions)
        map_set_pointer(&versions, version->code, version);
    profile_each (remark, &profile->remarks) {
        struct version *version = map_get_pointer(&versions, remark->code);
        if (version)
            vec_push(&version->remarks, *remark);
    }
    vec_each (version, &annotation->versions)
        vec_sort(&version->remarks, outer_first);

    deoptimization_list rows = {0};
    profile_each (row, &profile->deoptimizations) {
        if (!selection_has_deoptimization(annotation->selection, row) ||
            !annotation_covers(annotation, row->code, row->location))
            continue;
        vec_push(&rows, *row);
        mark_instruction(map_get_pointer(&versions, row->code), row);
    }
    deoptimizations_group(profile, rows.items, rows.count, &annotation->deoptimizations);
    vec_deinit(&rows);
}
