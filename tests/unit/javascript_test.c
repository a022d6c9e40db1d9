#include "formats/wasm_names.h"
#include "runtimes/node/positions.h"
#include "runtimes/node/script.h"
#include "runtimes/node/urls.h"
#include "unit.h"

#define AUTO_MAP CLEANUP(source_map_deinit) struct source_map

static void assert_maps(const struct source_map *map, uint32_t line, uint32_t column,
                        const char *expected)
{
    const struct map_segment *found = source_map_find(map, line, column);
    AUTO_BUFFER text = {0};
    if (found)
        buffer_format(&text, "%.*s:%u:%u %.*s",
                      SPAN_ARGS(buffer_span(&map->sources.items[found->source - 1].url)),
                      found->line, found->column,
                      SPAN_ARGS(interner_get(&map->names, found->name)));
    assert_span_equal(buffer_span(&text), expected);
}

TEST(source_map_numbers_count_from_the_last_segment)
{
    AUTO_MAP map = {0};
    // The keys may come in any order. "gB" is 16, and "D" is -1.
    assert_null(source_map_parse(
        &map, span_of("{\"mappings\":\"AAAA,ICEGA,E;;gBDDAC\",\"version\":3,\"sourceRoot\":\"src\","
                      "\"names\":[\"first\",\"second\"],\"sources\":[\"a.ts\",\"b.ts\"]}")));
    assert_maps(&map, 0, 3, "src/a.ts:0:0 ");
    assert_maps(&map, 0, 4, "src/b.ts:2:3 first");
    assert_maps(&map, 0, 6, "");
    assert_maps(&map, 1, 0, "");
    assert_maps(&map, 2, 90, "src/a.ts:1:3 second");
}

TEST(source_map_sections_move_only_their_first_line_sideways)
{
#define SECTION(line, column, file)                                                                \
    "{\"offset\":{\"line\":" #line ",\"column\":" #column "},\"map\":{\"version\":3,"              \
    "\"sources\":[\"" file "\"],\"names\":[],\"mappings\":\"AAAA;AACA\"}}"
    AUTO_MAP map = {0};
    assert_null(source_map_parse(&map, span_of("{\"version\":3,\"sections\":[" SECTION(
                                           0, 0, "a.ts") "," SECTION(1, 10, "b.ts") "]}")));
    assert_maps(&map, 1, 9, "a.ts:1:0 ");
    assert_maps(&map, 1, 10, "b.ts:0:0 ");
    assert_maps(&map, 2, 0, "b.ts:1:0 ");
}

TEST(source_map_problems_are_named)
{
    static const char *const cases[][2] = {
        {"{\"version\":3,\"mappings\":\"AA", "not valid JSON"},
        {"<html>", "not valid JSON"},
        {"{\"version\":2,\"mappings\":\"\"}", "version 3"},
        {"{\"version\":3,\"sources\":[\"a\"],\"mappings\":\"AA!A\"}", "damaged"},
        {"{\"version\":3,\"sources\":[\"a\"],\"mappings\":\"AA\"}", "damaged"},
        {"{\"version\":3,\"sources\":[\"a\"],\"mappings\":\"ACAA\"}", "damaged"},
        {"{\"version\":3,\"sources\":[\"a\"],\"mappings\":\"AADA\"}", "damaged"},
        {"{\"version\":3,\"sections\":[{\"url\":\"a.map\"}]}", "other files"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_MAP map = {0};
        const char *problem = source_map_parse(&map, span_of(cases[i][0]));
        if (!problem || !strstr(problem, cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], problem);
    }
}

TEST(urls_become_paths)
{
    static const char *const cases[][2] = {
        {"../src/a%20b.ts?v=2", "/app/src/a b.ts"},
        {"file:///other/100%.ts", "/other/100%.ts"},
        {"https://example.org/a.map", "https://example.org/a.map"},
    };
    AUTO_BUFFER path = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        url_resolve(span_of(cases[i][0]), span_of("/app/dist/main.js"), &path);
        assert_span_equal(buffer_span(&path), cases[i][1]);
    }
    assert_true(url_decode_data(span_of("data:application/json;base64,e30"), &path));
    assert_span_equal(buffer_span(&path), "{}");
    assert_false(url_decode_data(span_of("data:;base64,e!30"), &path));
}

static void widen(const char *text, utf16_text *units)
{
    for (; *text; text++)
        vec_push(units, (uint16_t)*text);
}

// Each member is given as its class and the letter ahead of its parameters.
static void assert_members(const char *source, const char *expected)
{
    AUTO_TEXT text = {0};
    widen(source, &text);
    class_members members = {0};
    classes_find_members(&text, &members);
    AUTO_BUFFER found = {0};
    vec_each (member, &members)
        buffer_format(&found, "%.*s.%c ", (int)member->class_name.size,
                      source + member->class_name.start, source[member->position - 1]);
    vec_deinit(&members);
    assert_span_equal(buffer_span(&found), expected);
}

TEST(methods_are_found_in_their_class)
{
    assert_members("class A extends f({ x() {} }) { a() { g(); } static async *b() {} }",
                   "A.a A.b ");
    assert_members("class A { a() { class B { b() {} } return { c() {} }; } d() {} }",
                   "A.a B.b A.d ");
    assert_members("const A = class { a() {} };", "A.a ");
    assert_members("x.class = { class: 1, a() {} };", "");
}

TEST(brackets_in_literals_do_not_end_a_class)
{
    assert_members("class A { a() { '}'; \"\\\"}\"; /[/}]/; } /* } */ b() {} // }\n c() {} }",
                   "A.a A.b A.c ");
    assert_members("class A { a() { `}${ { x: `}` } }`; return x / 2; } b() { y / 3; } }",
                   "A.a A.b ");
}

TEST(a_slash_is_read_by_what_comes_before_it)
{
    static const char *const statements[] = {
        "if (x) /}/.test(y)", "f(x) / (2 / y)",
        "x.if(y) / (2 / y)",  "x[0] / (2 / y)",
        "x++ / (2 / y)",      "x + /}/",
        "'x' / (2 / y)",      "x /* a */ /* b */ / (2 / y)",
        "return /* a */ /}/", "x.return / (2 / y)",
        "`${/}/}` / (2 / y)", "x // a\n / (2 / y)",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(statements); i++) {
        AUTO_FREE char *source =
            memory_format("class /* c */ A { a() { %s; } b() {} }", statements[i]);
        assert_members(source, "A.a A.b ");
    }
}

TEST(no_class_is_given_where_brackets_do_not_add_up)
{
    assert_members("class A { a() {} } }", "");
    assert_members("class A { a() {}", "");
}

TEST(every_line_break_of_javascript_counts)
{
    CLEANUP(script_deinit) struct script script = {.line_offset = 10, .column_offset = 5};
    widen("a\r\nb\rc\nd", &script.text);
    vec_push(&script.text, 0x2028);
    widen("ef", &script.text);
    script_find_lines(&script);
    static const uint32_t places[][3] = {{0, 11, 6}, {3, 12, 1}, {5, 13, 1}, {10, 15, 2}};
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        struct source_place place = script_place_of(&script, places[i][0]);
        assert_int_equal(place.line, places[i][1]);
        assert_int_equal(place.column, places[i][2]);
    }
}

TEST(positions_beyond_their_code_are_refused)
{
    // Offsets move on by 1 and 4, and positions to 4 and then back to 2.
    struct span bytes = BYTES(2, 20, 8, 7);
    CLEANUP(position_table_deinit) position_table table = {0};
    positions_decode(&(struct v8_version){0}, bytes, 5, &table);
    assert_int_equal(table.count, 2);
    assert_int_equal(table.items[0].position, 4);
    assert_int_equal(table.items[1].offset, 4);
    assert_int_equal(table.items[1].position, 2);
    positions_decode(&(struct v8_version){0}, bytes, 3, &table);
    assert_int_equal(table.count, 0);
}

TEST(wasm_prefers_a_name_to_an_export)
{
    CLEANUP(wasm_names_deinit) struct wasm_names names = {0};
    wasm_names_parse(&names,
                     BYTES(0, 'a', 's', 'm', 1, 0, 0, 0, 7, 13, 3, 1, 'e', 0, 0, 1, 'f', 0, 1, 1,
                           'm', 2, 2, 0, 11, 4, 'n', 'a', 'm', 'e', 1, 4, 1, 1, 1, 'n'));
    assert_span_equal(wasm_names_find(&names, 0), "e");
    assert_span_equal(wasm_names_find(&names, 1), "n");
    assert_span_equal(wasm_names_find(&names, 2), "");
}
