#include "runtimes/node/scripts.h"

#include "base/text.h"
#include "runtimes/node/map_loader.h"
#include "runtimes/node/urls.h"

enum {
    SCRIPT_TEXT = 8,
    SCRIPT_NAME = 16,
    SCRIPT_LINE_OFFSET = 24,
    SCRIPT_COLUMN_OFFSET = 32,
    SCRIPT_ID = 64,
    STRING_LENGTH = 12,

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

static void add_map(struct scripts *scripts, struct script *script, uint64_t url_pointer)
{
    struct v8_object string;
    AUTO_BUFFER url = {0};
    struct span path = buffer_span(&script->path);
    if (heap_read_object(scripts->heap, url_pointer, &string) != TYPE_STRING ||
        !object_u32(&string, STRING_LENGTH) || span_starts_with(path, "node:"))
        return;
    const char *problem =
        heap_read_utf8(scripts->heap, url_pointer, LARGEST_SOURCE_MAP, &url)
            ? map_loader_load(script, buffer_span(&url), scripts->heap, scripts->files)
            : MAP_IS_TOO_LARGE;
    // Many packages are published without the maps that they name, and no user can mend that.
    if (!problem || (strcmp(problem, MAP_IS_MISSING) == 0 && span_contains(path, "/node_modules/")))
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
        *script = (struct script){.path = path};
        memory_note_shortage();
        return;
    }
    script_find_lines(script);
    if (scripts->files->follows_source_maps)
        add_map(scripts, script,
                object_word(object, scripts->heap->version->script_url + sizeof(uint64_t)));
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
    if (heap_read_string(scripts->heap, object_word(object, SCRIPT_TEXT), LONGEST_SCRIPT,
                         &script->text))
        study_text(scripts, script, object);
    scripts->size += size_of(script);
    return script;
}

const struct script *scripts_find(struct scripts *scripts, uint64_t pointer)
{
    struct v8_heap *heap = scripts->heap;
    struct v8_object object, text;
    AUTO_BUFFER name = {0};
    if (heap_read_object(heap, pointer, &object) != TYPE_SCRIPT ||
        heap_read_object(heap, object_word(&object, SCRIPT_TEXT), &text) != TYPE_STRING)
        return NULL;
    // Code that is evaluated may name itself in a comment.
    if (!heap_read_utf8(heap, object_word(&object, SCRIPT_NAME), LONGEST_PATH, &name) ||
        !name.count)
        heap_read_utf8(heap, object_word(&object, heap->version->script_url), LONGEST_PATH, &name);
    // This holds when the script moves. Each worker thread has ids of its own.
    const uint64_t identity[] = {object_word(&object, SCRIPT_ID), object_u32(&text, STRING_LENGTH),
                                 name.count ? hash_bytes(buffer_span(&name)) : pointer};
    uint64_t key = hash_bytes((struct span){(const char *)identity, sizeof identity});
    struct script *script = map_get_pointer(&scripts->known, key);
    if (!script)
        map_set_pointer(&scripts->known, key,
                        script = read_script(scripts, &object, buffer_span(&name)));
    return script;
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
