#include "formats/source_map.h"

#include "base/cursor.h"
#include "base/sort.h"

#include <yajl/yajl_parse.h>

enum { DEEPEST_JSON = 64, MOST_SEGMENTS = 1 << 25, MOST_LISTED = 1 << 22, FIELD_COUNT = 5 };

// What a JSON value is, judging by the keys that lead to it.
enum part {
    PART_IGNORED,
    PART_MAP,
    PART_VERSION,
    PART_ROOT,
    PART_SOURCES,
    PART_SOURCE,
    PART_TEXTS,
    PART_TEXT,
    PART_NAMES,
    PART_NAME,
    PART_MAPPINGS,
    PART_SECTIONS,
    PART_SECTION,
    PART_OFFSET,
    PART_OFFSET_LINE,
    PART_OFFSET_COLUMN,
    PART_SECTION_URL,
};

// An array's elements have no key.
static const struct {
    enum part outer;
    enum part part;
    const char *key;
} grammar[] = {
    {PART_MAP, PART_VERSION, "version"},      {PART_MAP, PART_ROOT, "sourceRoot"},
    {PART_MAP, PART_SOURCES, "sources"},      {PART_SOURCES, PART_SOURCE, NULL},
    {PART_MAP, PART_TEXTS, "sourcesContent"}, {PART_TEXTS, PART_TEXT, NULL},
    {PART_MAP, PART_NAMES, "names"},          {PART_NAMES, PART_NAME, NULL},
    {PART_MAP, PART_MAPPINGS, "mappings"},    {PART_MAP, PART_SECTIONS, "sections"},
    {PART_SECTIONS, PART_SECTION, NULL},      {PART_SECTION, PART_OFFSET, "offset"},
    {PART_OFFSET, PART_OFFSET_LINE, "line"},  {PART_OFFSET, PART_OFFSET_COLUMN, "column"},
    {PART_SECTION, PART_MAP, "map"},          {PART_SECTION, PART_SECTION_URL, "url"},
};

// The keys of a map come in any order, so its segments are decoded only at its end.
struct parser {
    struct source_map *map;
    yajl_handle json;
    const char *problem;
    enum part outer[DEEPEST_JSON], next;
    size_t depth;
    bool has_version;

    // Of the map in hand.
    size_t first_source, source_count, text_count;
    VEC(uint32_t) names;
    struct buffer root, mappings;
    // Of the section in hand.
    size_t first_segment;
    uint32_t offset_line, offset_column;
};

static void parser_deinit(struct parser *parser)
{
    if (parser->json)
        yajl_free(parser->json);
    vec_deinit(&parser->names);
    buffer_deinit(&parser->root);
    buffer_deinit(&parser->mappings);
}

static bool fail(struct parser *parser, const char *problem)
{
    parser->problem = problem;
    return false;
}

static int digit_value(uint8_t digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

// A digit has five bits, and a sixth that says more follow. The number's lowest bit is its sign.
static int64_t take_number(struct cursor *text)
{
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 35; shift += 5) {
        int digit = digit_value(cursor_u8(text));
        if (digit < 0)
            break;
        bits |= (uint64_t)(digit & 31) << shift;
        if (digit < 32)
            return bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
    }
    text->failed = true;
    return 0;
}

// Each field is the change from the last segment's: column, source, line, column and name.
static bool take_segment(struct parser *parser, struct cursor text, uint32_t line,
                         int64_t fields[FIELD_COUNT])
{
    size_t count = 0;
    for (; count < FIELD_COUNT && cursor_left(&text); count++) {
        fields[count] += take_number(&text);
        text.failed |= fields[count] < 0 || fields[count] > INT32_MAX;
    }
    if (text.failed || cursor_left(&text) || count == 2 || count == 3 ||
        (count > 1 && (size_t)fields[1] >= parser->source_count) ||
        (count > 4 && (size_t)fields[4] >= parser->names.count))
        return fail(parser, "its mappings are damaged");
    if (parser->map->segments.count == MOST_SEGMENTS)
        return fail(parser, "it has more than 33 million mappings");
    struct map_segment segment = {
        .place = map_pair_key(line, (uint32_t)fields[0]),
        .source = count > 1 ? (uint32_t)(parser->first_source + (size_t)fields[1] + 1) : 0,
        .line = (uint32_t)fields[2],
        .column = (uint32_t)fields[3],
        .name = count > 4 ? parser->names.items[fields[4]] : 0,
    };
    vec_push(&parser->map->segments, segment);
    return true;
}

static bool take_mappings(struct parser *parser)
{
    int64_t fields[FIELD_COUNT] = {0};
    struct cursor lines = cursor_over(buffer_span(&parser->mappings));
    for (uint32_t line = 0; cursor_left(&lines); line++) {
        fields[0] = 0;
        for (struct cursor rest = cursor_over(cursor_until(&lines, ';')); cursor_left(&rest);) {
            struct span text = cursor_until(&rest, ',');
            if (text.size && !take_segment(parser, cursor_over(text), line, fields))
                return false;
        }
    }
    return true;
}

static void put_root_before(struct span root, struct buffer *url)
{
    if (!root.size || !url->count)
        return;
    struct buffer joined = {0};
    buffer_format(&joined, "%.*s%s%s", SPAN_ARGS(root),
                  span_ends_with(root, span_of("/")) ? "" : "/", buffer_text(url));
    buffer_deinit(url);
    *url = joined;
}

static bool end_map(struct parser *parser)
{
    struct source_map *map = parser->map;
    for (size_t i = 0; i < parser->source_count; i++)
        put_root_before(buffer_span(&parser->root),
                        &map->sources.items[parser->first_source + i].url);
    bool is_taken = take_mappings(parser);
    parser->first_source = map->sources.count;
    parser->source_count = parser->text_count = parser->names.count = 0;
    parser->root.count = parser->mappings.count = 0;
    return is_taken;
}

// A section ends the last one, even where it has no segment of its own.
static void end_section(struct parser *parser)
{
    struct source_map *map = parser->map;
    uint64_t start = map_pair_key(parser->offset_line, parser->offset_column);
    for (size_t i = parser->first_segment; i < map->segments.count; i++) {
        uint64_t *place = &map->segments.items[i].place;
        *place += *place >> 32 ? map_pair_key(parser->offset_line, 0) : start;
    }
    vec_insert(&map->segments, parser->first_segment, (struct map_segment){.place = start});
    parser->first_segment = map->segments.count;
    parser->offset_line = parser->offset_column = 0;
}

static void expect(struct parser *parser, const struct span *key)
{
    parser->next = PART_IGNORED;
    for (size_t i = 0; i < ARRAY_LENGTH(grammar) && parser->depth; i++) {
        if (grammar[i].outer == parser->outer[parser->depth - 1] &&
            (grammar[i].key ? key && span_is(*key, grammar[i].key) : !key))
            parser->next = grammar[i].part;
    }
}

static int on_key(void *parser, const unsigned char *text, size_t size)
{
    expect(parser, &(struct span){(const char *)text, size});
    return true;
}

static int on_open(void *context)
{
    struct parser *parser = context;
    if (parser->depth == DEEPEST_JSON)
        return fail(parser, "it is nested too deeply");
    if (parser->next == PART_SECTIONS && parser->depth > 1)
        return fail(parser, "it has an index map within an index map");
    parser->outer[parser->depth++] = parser->next;
    expect(parser, NULL);
    return true;
}

static int on_close(void *context)
{
    struct parser *parser = context;
    enum part part = parser->outer[--parser->depth];
    expect(parser, NULL);
    if (part == PART_SECTION)
        end_section(parser);
    return part != PART_MAP || end_map(parser);
}

static struct map_source *next_source(struct parser *parser, size_t *count)
{
    size_t index = parser->first_source + (*count)++;
    vec_extend(&parser->map->sources, index + 1);
    return &parser->map->sources.items[index];
}

static int on_string(void *context, const unsigned char *data, size_t size)
{
    struct parser *parser = context;
    if (parser->map->sources.count > MOST_LISTED || parser->names.count > MOST_LISTED)
        return fail(parser, "it lists more than 4 million sources or names");
    if (parser->next == PART_SOURCE)
        buffer_append(&next_source(parser, &parser->source_count)->url, data, size);
    else if (parser->next == PART_TEXT)
        buffer_append(&next_source(parser, &parser->text_count)->text, data, size);
    else if (parser->next == PART_NAME)
        vec_push(&parser->names,
                 interner_add(&parser->map->names, (struct span){(const char *)data, size}));
    else if (parser->next == PART_ROOT)
        buffer_append(&parser->root, data, size);
    else if (parser->next == PART_MAPPINGS)
        buffer_append(&parser->mappings, data, size);
    else if (parser->next == PART_VERSION)
        parser->has_version = span_is((struct span){(const char *)data, size}, "3");
    else if (parser->next == PART_SECTION_URL && size)
        return fail(parser, "its sections are in other files");
    return true;
}

static int on_null(void *parser)
{
    return on_string(parser, (const unsigned char *)"", 0);
}

static int on_number(void *context, const char *text, size_t size)
{
    struct parser *parser = context;
    if (parser->next != PART_OFFSET_LINE && parser->next != PART_OFFSET_COLUMN)
        return on_string(parser, (const unsigned char *)text, size);
    struct cursor digits = cursor_over((struct span){text, size});
    uint64_t value = cursor_decimal(&digits);
    *(parser->next == PART_OFFSET_LINE ? &parser->offset_line : &parser->offset_column) =
        (uint32_t)value;
    return (!digits.failed && value <= INT32_MAX) || fail(parser, "a section has a bad offset");
}

const char *source_map_parse(struct source_map *map, struct span json)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_open,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_open,
        .yajl_end_array = on_close,
    };
    CLEANUP(parser_deinit) struct parser parser = {map, .next = PART_MAP};
    ON_OUT_OF_MEMORY {
        memory_note_shortage();
        return "jitscope has too little memory for it";
    }
    if (!(parser.json = yajl_alloc(&callbacks, NULL, &parser)))
        memory_fail();
    yajl_config(parser.json, yajl_dont_validate_strings, 1);
    // An editor may add a byte order mark, and a web server a line against misuse.
    struct cursor text = cursor_over(json);
    cursor_accept(&text, "\xef\xbb\xbf");
    if (cursor_accept(&text, ")]}"))
        cursor_until(&text, '\n');
    json = cursor_rest(&text);
    if (yajl_parse(parser.json, (const unsigned char *)json.data, json.size) != yajl_status_ok ||
        yajl_complete_parse(parser.json) != yajl_status_ok)
        return parser.problem ? parser.problem : "it is not valid JSON";
    if (!parser.has_version)
        return "it is not a source map of version 3";
    vec_sort_by(&map->segments, place);
    return NULL;
}

void source_map_deinit(struct source_map *map)
{
    vec_each (source, &map->sources) {
        buffer_deinit(&source->url);
        buffer_deinit(&source->text);
    }
    vec_deinit(&map->sources);
    vec_deinit(&map->segments);
    interner_deinit(&map->names);
}

const struct map_segment *source_map_find(const struct source_map *map, uint32_t line,
                                          uint32_t column)
{
    size_t count = vec_count_up_to(&map->segments, place, map_pair_key(line, column));
    const struct map_segment *segment = count ? &map->segments.items[count - 1] : NULL;
    return segment && segment->place >> 32 == line && segment->source &&
                   map->sources.items[segment->source - 1].url.count
               ? segment
               : NULL;
}
