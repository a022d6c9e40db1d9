#include "process/mappings.h"

static bool continues(const struct mapping *old, const struct mapping *added)
{
    return old->binary == added->binary &&
           (!old->binary || old->start - old->file_offset == added->start - added->file_offset);
}

static struct mapping part_from(struct mapping mapping, uint64_t start)
{
    mapping.file_offset += start - mapping.start;
    mapping.start = start;
    return mapping;
}

void mappings_add(struct mappings *mappings, struct mapping added)
{
    // JITs that flip pages between writable and executable repeat themselves endlessly.
    const struct mapping *known = mappings_find(mappings, added.start);
    if (added.end <= added.start || (known && known->end >= added.end && continues(known, &added)))
        return;
    vec_reserve(&mappings->sorted, mappings->sorted.count + 2);

    // The mappings from `first` up to `after` overlap the new one.
    struct mapping *all = mappings->sorted.items;
    size_t first = vec_count_up_to(&mappings->sorted, end, added.start);
    size_t after = vec_count_up_to(&mappings->sorted, start, added.end - 1);
    struct mapping pieces[3];
    size_t count = 0;
    if (first < after && all[first].start < added.start) {
        pieces[count] = all[first];
        pieces[count++].end = added.start;
    }
    pieces[count++] = added;
    if (first < after && all[after - 1].end > added.end)
        pieces[count++] = part_from(all[after - 1], added.end);

    memmove(&all[first + count], &all[after], (mappings->sorted.count - after) * sizeof *all);
    memcpy(&all[first], pieces, count * sizeof *all);
    mappings->sorted.count += count - (after - first);
    mappings->version++;
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    size_t count = vec_count_up_to(&mappings->sorted, start, address);
    const struct mapping *mapping = count ? &mappings->sorted.items[count - 1] : NULL;
    return mapping && address < mapping->end ? mapping : NULL;
}

void mappings_copy(struct mappings *copy, const struct mappings *original)
{
    vec_each (mapping, &original->sorted)
        vec_push(&copy->sorted, *mapping);
    copy->version++;
}

void mappings_deinit(struct mappings *mappings)
{
    vec_deinit(&mappings->sorted);
}

uint64_t mapping_bias(const struct mapping *mapping)
{
    // With lld, the code's first page in the file begins with the end of another segment.
    uint64_t offset = mapping->file_offset, end = offset + (mapping->end - mapping->start);
    if (mapping->binary->module) {
        vec_each (segment, &mapping->binary->module->file->segments) {
            if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
                segment->p_offset - mapping->file_offset < end - mapping->file_offset)
                offset = segment->p_offset;
        }
    }
    return mapping->start + (offset - mapping->file_offset) -
           binary_address_of_offset(mapping->binary, offset);
}

uint64_t mapping_file_address(const struct mapping *mapping, uint64_t address)
{
    return binary_address_of_offset(mapping->binary,
                                    address - mapping->start + mapping->file_offset);
}
