#include "runtimes/node/scripts.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/node/map_loader.h"
#include "runtimes/node/urls.h"

enum {
    SCRIPT_TEXT = 8,
    SCRIPT_NAME = 16,
    SCRIPT_LINE_OFFSET = 24,
    SCRIPT_COLUMN_OFFSET = 32,
    SCRIPT_ID = 64,

    MOST_ATTEMPTS = 3,
    LONGEST_PATH = 4096,
    LONGEST_SCRIPT = 256 << 20,
    LARGEST_SET = 256 << 20,
};

static void destroy(struct script *script)
{
    script_deinit(script);
    free(script);
}

static void forget_all(struct scripts *scripts)
{
    map_each (slot, &scripts->known)
        destroy(slot->pointer);
    map_deinit(&scripts->known);
    map_deinit(&scripts->by_place);
    scripts->size = 0;
}

void scripts_clear(struct scripts *scripts)
{
    forget_all(scripts);
    buffer_deinit(&scripts->first_unmapped);
    scripts->unmapped_count = 0;
}

void scripts_limit_size(struct scripts *scripts)
{
    if (scripts->size > LARGEST_SET)
        forget_all(scripts);
}

static size_t size_of(const struct script *script)
{
    size_t size = sizeof *script + script->lines.capacity * sizeof *script->lines.items +
                  script->text.capacity * sizeof *script->text.items +
                  script->map.segments.capacity * sizeof *script->map.segments.items;
    vec_each (source, &script->map.sources)
        size += source->text.capacity;
    return size;
}

// A new script's strings are young, and any collection moves those. So a read counts only if the
// field is the same afterwards. `text` stays empty if there is no string, or one that can never be
// read. False if the collector was in the way.
static bool read_field(struct v8_heap *heap, uint64_t script, size_t offset, size_t limit,
                       struct v8_object *string, utf16_text *text)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        text->count = 0;
        bool is_settled =
            heap_read_object(heap, heap_read_word(heap, script - 1 + offset), string) != TYPE_STRING
                ? is_heap_pointer(object_word(string, 0))
                : heap_read_string(heap, string->pointer, limit, text) ||
                      object_string_length(string) > limit || object_is_external_string(string);
        if (is_settled && heap_read_word(heap, script - 1 + offset) == string->pointer)
            return true;
    }
    text->count = 0;
    return false;
}

static bool read_utf8_field(struct v8_heap *heap, uint64_t script, size_t offset, size_t limit,
                            struct v8_object *string, struct buffer *utf8)
{
    AUTO_TEXT text = {0};
    bool is_read = read_field(heap, script, offset, limit, string, &text);
    heap_append_utf8(heap, text.items, text.count, utf8);
    return is_read;
}

static void add_map(struct scripts *scripts, struct script *script, uint64_t pointer)
{
    struct v8_heap *heap = scripts->heap;
    AUTO_BUFFER url = {0};
    struct v8_object string;
    if (span_starts_with(buffer_span(&script->path), "node:") ||
        !read_utf8_field(heap, pointer, heap->version->script_url + sizeof pointer,
                         LARGEST_SOURCE_MAP, &string, &url) ||
        string.type != TYPE_STRING || !object_string_length(&string))
        return;
    const char *problem = url.count
                              ? map_loader_load(script, buffer_span(&url), heap, scripts->files)
                              : MAP_IS_TOO_LARGE;
    struct span path = buffer_span(&script->path);
    // Many packages are published without the maps that they name, and no user can mend that.
    bool is_users = span_starts_with(path, "/") && !span_contains(path, "/node_modules/");
    if (!problem || (strcmp(problem, MAP_IS_MISSING) == 0 && !is_users))
        return;
    if (!scripts->unmapped_count++) {
        buffer_append(&scripts->first_unmapped, path.data, path.size);
        scripts->first_map_problem = problem;
    }
}

// The target chooses how many lines and classes there are. Without them, functions keep their
// names.
static void study_text(struct scripts *scripts, struct script *script,
                       const struct v8_object *object)
{
    ON_OUT_OF_MEMORY {
        struct buffer path = script->path;
        script->path = (struct buffer){0};
        script_deinit(script);
        *script = (struct script){.path = path, .id = script->id, .found_at = script->found_at};
        memory_note_shortage();
        return;
    }
    script_find_lines(script);
    if (scripts->files->follows_source_maps)
        add_map(scripts, script, object->pointer);
    script_find_methods(script, scripts->heap);
}

static struct script *read_script(struct scripts *scripts, const struct v8_object *object,
                                  struct span name)
{
    struct script *script = memory_zeroed(1, sizeof *script);
    if (span_starts_with(name, "file://"))
        url_resolve(name, name, &script->path);
    else
        buffer_append(&script->path, name.data, name.size);
    script->line_offset = object_integer(object, SCRIPT_LINE_OFFSET);
    script->column_offset = object_integer(object, SCRIPT_COLUMN_OFFSET);
    script->id = (uint32_t)object_integer(object, SCRIPT_ID);
    script->found_at = clock_now();
    struct v8_object string;
    if (!read_field(scripts->heap, object->pointer, SCRIPT_TEXT, LONGEST_SCRIPT, &string,
                    &script->text)) {
        destroy(script);
        return NULL;
    }
    if (script->text.count)
        study_text(scripts, script, object);
    scripts->size += size_of(script);
    return script;
}

static uint64_t hash_words(uint64_t first, uint64_t second, uint64_t third)
{
    const uint64_t words[] = {first, second, third};
    return hash_bytes((struct span){(const char *)words, sizeof words});
}

// This finds a script again after it has moved. Each worker thread has ids of its own.
static struct script *find_by_name(struct scripts *scripts, const struct v8_object *object)
{
    struct v8_heap *heap = scripts->heap;
    struct v8_object text, string;
    AUTO_BUFFER name = {0};
    if (heap_read_object(heap, object_word(object, SCRIPT_TEXT), &text) != TYPE_STRING)
        return NULL;
    // Code that is evaluated may name itself in a comment.
    if (!read_utf8_field(heap, object->pointer, SCRIPT_NAME, LONGEST_PATH, &string, &name) ||
        (!name.count && !read_utf8_field(heap, object->pointer, heap->version->script_url,
                                         LONGEST_PATH, &string, &name)))
        return NULL;
    uint64_t key = hash_words(object_word(object, SCRIPT_ID), object_string_length(&text),
                              name.count ? hash_bytes(buffer_span(&name)) : object->pointer);
    struct script *script = map_get_pointer(&scripts->known, key);
    if (!script && (script = read_script(scripts, object, buffer_span(&name))))
        map_set_pointer(&scripts->known, key, script);
    return script;
}

const struct script *scripts_find(struct scripts *scripts, uint64_t pointer)
{
    struct v8_object object;
    if (heap_read_object(scripts->heap, pointer, &object) != TYPE_SCRIPT)
        return NULL;
    uint64_t key =
        hash_words(pointer, object_word(&object, SCRIPT_ID), object_word(&object, SCRIPT_TEXT));
    struct script *script = map_get_pointer(&scripts->by_place, key);
    if (!script)
        map_set_pointer(&scripts->by_place, key, script = find_by_name(scripts, &object));
    return script;
}

uint32_t scripts_read_id(struct scripts *scripts, uint64_t pointer)
{
    return (uint32_t)small_integer(heap_read_word(scripts->heap, pointer - 1 + SCRIPT_ID));
}

struct source_place scripts_place_of(struct scripts *scripts, const struct script *script,
                                     uint32_t position)
{
    struct source_place place = script_place_of(script, position);
    if (place.source && place.source->text.count)
        scripts->files->note_source(scripts->files, place.file, buffer_span(&place.source->text));
    return place;
}

void scripts_report_problems(const struct scripts *scripts, struct profile *profile)
{
    if (!scripts->unmapped_count)
        return;
    size_t others = scripts->unmapped_count - 1;
    AUTO_BUFFER more = {0};
    if (others)
        buffer_format(&more, " So has the code of %s other script%s.", text_count(others).text,
                      text_plural(others));
    struct span path = buffer_span(&scripts->first_unmapped);
    profile_warn(profile, "source map",
                 "The code of %.*s has its generated names and lines, because its source map "
                 "cannot be used: %s.%s Build it again and restart the program, or record with "
                 "--no-source-maps.",
                 SPAN_ARGS(path.size ? path : span_of("an evaluated script")),
                 scripts->first_map_problem, buffer_text(&more));
}
