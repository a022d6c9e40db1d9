#include "runtimes/node/script.h"

enum {
    NAME_REACH = 80,        // how far ahead of its parameters a function's name is looked for
    SEGMENTS_A_MISFIT = 50, // tools do make a few mistakes
    MOST_NAME_PARTS = 8,
};

void script_deinit(struct script *script)
{
    buffer_deinit(&script->path);
    vec_deinit(&script->lines);
    vec_deinit(&script->methods);
    interner_deinit(&script->class_names);
    source_map_deinit(&script->map);
    vec_deinit(&script->text);
}

void script_find_lines(struct script *script)
{
    const uint16_t *units = script->text.items;
    size_t count = script->text.count;
    vec_push(&script->lines, (struct line_start){0});
    for (size_t i = 0; i < count; i++) {
        uint16_t unit = units[i];
        if (unit > '\r' && unit < 0x2028)
            continue;
        if (unit == '\n' || (unit | 1) == 0x2029 ||
            (unit == '\r' && (i + 1 == count || units[i + 1] != '\n')))
            vec_push(&script->lines, (struct line_start){(uint32_t)i + 1});
    }
}

// Both halves count from 0, as in a map's segment.
static uint64_t generated_place(const struct script *script, uint32_t position)
{
    uint32_t line = (uint32_t)vec_count_up_to(&script->lines, position, position) - 1;
    return map_pair_key(line, position - script->lines.items[line].position);
}

static const struct map_segment *find_segment(const struct script *script, uint64_t place)
{
    return source_map_find(&script->map, (uint32_t)(place >> 32), (uint32_t)place);
}

static bool starts_token(const struct script *script, uint64_t place)
{
    uint64_t line = place >> 32;
    if (line >= script->lines.count)
        return !(uint32_t)place;
    uint64_t position = script->lines.items[line].position + (uint64_t)(uint32_t)place;
    uint64_t end = line + 1 < script->lines.count ? script->lines.items[line + 1].position
                                                  : script->text.count;
    if (position >= end || !position)
        return position <= end;
    return !is_word_character(script->text.items[position - 1]) ||
           !is_word_character(script->text.items[position]);
}

bool script_fits_map(const struct script *script)
{
    const struct source_map *map = &script->map;
    // A loader may have put the start of a wrapper on the first line.
    bool skips_first_line = map->segments.count && vec_last(&map->segments)->place >> 32 > 2;
    size_t count = 0, misfits = 0;
    vec_each (segment, &map->segments) {
        if (segment->source && (segment->place >> 32 || !skips_first_line)) {
            count++;
            misfits += !starts_token(script, segment->place);
        }
    }
    return misfits * SEGMENTS_A_MISFIT <= count;
}

struct source_place script_place_of(const struct script *script, uint32_t position)
{
    struct source_place result = {.file = buffer_span(&script->path)};
    if (!script->lines.count || position > INT32_MAX)
        return result;
    uint64_t place = generated_place(script, position);
    const struct map_segment *segment = find_segment(script, place);
    if (segment) {
        const struct map_source *source = &script->map.sources.items[segment->source - 1];
        return (struct source_place){buffer_span(&source->url), segment->line + 1,
                                     segment->column + 1, source};
    }
    int64_t line = (int64_t)(place >> 32), column = (uint32_t)place;
    result.line = (uint32_t)MAX(line + script->line_offset + 1, 1);
    result.column = (uint32_t)MAX(column + (line ? 0 : script->column_offset) + 1, 1);
    return result;
}

// What a minifier replaced with the word at this position. Empty if the map does not say.
static struct span original_word(const struct script *script, uint32_t position)
{
    uint64_t place = generated_place(script, position);
    const struct map_segment *segment = find_segment(script, place);
    return interner_get(&script->map.names, segment && segment->place == place ? segment->name : 0);
}

static void append_either(const struct v8_heap *heap, struct span original, const uint16_t *units,
                          size_t count, struct buffer *output)
{
    if (original.size)
        buffer_append(output, original.data, original.size);
    else
        heap_append_utf8(heap, units, count, output);
}

void script_find_methods(struct script *script, const struct v8_heap *heap)
{
    class_members members = {0};
    classes_find_members(&script->text, &members);
    AUTO_BUFFER name = {0};
    vec_each (member, &members) {
        struct text_range range = member->class_name;
        if (member == members.items || member[-1].class_name.start != range.start) {
            name.count = 0;
            append_either(heap, original_word(script, range.start),
                          script->text.items + range.start, range.size, &name);
        }
        vec_push(&script->methods,
                 (struct script_method){member->position,
                                        interner_add(&script->class_names, buffer_span(&name))});
    }
    vec_deinit(&members);
    if (!script->map.segments.count)
        vec_deinit(&script->text);
}

// Moves `position` back to where the word was last written, if that is near.
static bool find_word_before(const utf16_text *text, const uint16_t *word, size_t size,
                             uint32_t *position)
{
    for (size_t end = MIN(*position, text->count);
         end >= size && end + NAME_REACH > *position && size; end--) {
        const uint16_t *start = text->items + end - size;
        if (memcmp(start, word, size * sizeof *word) == 0 &&
            (start == text->items || !is_word_character(start[-1])) &&
            (end == text->count || !is_word_character(start[size]))) {
            *position = (uint32_t)(end - size);
            return true;
        }
    }
    return false;
}

// V8 names a function after what it was assigned to, as in `a.b.c`. Each part is looked up.
static void append_original_name(const struct script *script, const struct v8_heap *heap,
                                 uint32_t position, const utf16_text *name, struct buffer *output)
{
    struct {
        size_t start, size;
        struct span original;
    } parts[MOST_NAME_PARTS];
    size_t count = 0;
    for (size_t end = name->count; end && count < MOST_NAME_PARTS; count++) {
        size_t start = end;
        while (start && is_word_character(name->items[start - 1]))
            start--;
        parts[count].start = start;
        parts[count].size = end - start;
        parts[count].original =
            find_word_before(&script->text, name->items + start, end - start, &position)
                ? original_word(script, position)
                : span_of("");
        end = start - (start > 0);
    }
    size_t done = 0;
    while (count--) {
        heap_append_utf8(heap, name->items + done, parts[count].start - done, output);
        append_either(heap, parts[count].original, name->items + parts[count].start,
                      parts[count].size, output);
        done = parts[count].start + parts[count].size;
    }
}

void script_append_name(const struct script *script, const struct v8_heap *heap, uint32_t position,
                        const utf16_text *name, struct buffer *output)
{
    static const uint16_t constructor[] = {'c', 'o', 'n', 's', 't', 'r', 'u', 'c', 't', 'o', 'r'};
    size_t count = name->count ? vec_count_up_to(&script->methods, position, position) : 0;
    const struct script_method *method = count ? &script->methods.items[count - 1] : NULL;
    struct span class_name = interner_get(
        &script->class_names, method && method->position == position ? method->class_name : 0);
    AUTO_BUFFER own = {0};
    append_original_name(script, heap, position, name, &own);
    // A constructor has the name of its class.
    uint32_t start = position;
    bool is_constructor =
        span_same(class_name, buffer_span(&own)) ||
        (class_name.size &&
         find_word_before(&script->text, constructor, ARRAY_LENGTH(constructor), &start) &&
         start + ARRAY_LENGTH(constructor) + 1 >= position);
    buffer_format(output, "%.*s%s%s", SPAN_ARGS(class_name),
                  class_name.size && !is_constructor ? "." : "",
                  is_constructor ? "" : buffer_text(&own));
}
