#include "runtimes/node/map_loader.h"

#include "base/io.h"
#include "runtimes/node/urls.h"

enum { MOST_PROJECT_DEPTH = 4 };

static const char *read_file(struct vm_files *files, struct buffer *path, struct buffer *contents)
{
    if (!span_starts_with(buffer_span(path), "/"))
        return span_starts_with(buffer_span(path), "http") ? "it is on the network"
                                                           : MAP_IS_MISSING;
    AUTO_CLOSE int fd = files->open(files, buffer_text(path));
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return MAP_IS_MISSING;
    if (status.st_size > LARGEST_SOURCE_MAP)
        return MAP_IS_TOO_LARGE;
    return io_read_at(fd, 0, (size_t)status.st_size, contents) ? NULL : "it cannot be read";
}

// A new build replaces both a script and its map, while the old script runs on.
static bool was_rebuilt(struct script *script, const struct v8_heap *heap, struct vm_files *files)
{
    AUTO_BUFFER stored = {0}, running = {0};
    if (read_file(files, &script->path, &stored))
        return false;
    heap_append_utf8(heap, script->text.items, script->text.count, &running);
    // A loader may drop these two, and may wrap the rest.
    struct cursor rest = cursor_over(buffer_span(&stored));
    cursor_accept(&rest, "\xef\xbb\xbf");
    if (cursor_accept(&rest, "#!"))
        cursor_until(&rest, '\n');
    struct span body = cursor_rest(&rest);
    return !running.count || !memmem(running.items, running.count, body.data, body.size);
}

// webpack writes `webpack://NAME/./src/a.ts` for a path from the project's folder, which it does
// not give. That is the nearest folder around the map that has such a file, or else the map's own.
static void resolve_in_project(struct span url, struct span base, struct vm_files *files,
                               struct buffer *path)
{
    struct cursor parts = cursor_over(url);
    cursor_until(&parts, '/');
    url = cursor_rest(&parts);
    for (int depth = 0; depth <= MOST_PROJECT_DEPTH; depth++) {
        AUTO_FREE char *relative =
            memory_format("%.*s%.*s", depth * 3, "../../../../", SPAN_ARGS(url));
        url_resolve(span_of(relative), base, path);
        AUTO_CLOSE int fd = files->open(files, buffer_text(path));
        if (fd >= 0)
            return;
    }
    url_resolve(url, base, path);
}

static void resolve_sources(struct source_map *map, struct span base, struct vm_files *files)
{
    enum { MOST_SEARCHES = 20000 };
    AUTO_BUFFER path = {0};
    vec_each (source, &map->sources) {
        struct span url = buffer_span(&source->url);
        if (!url.size)
            continue;
        if (span_starts_with(base, "/") && source - map->sources.items < MOST_SEARCHES &&
            span_take_prefix(&url, "webpack://"))
            resolve_in_project(url, base, files, &path);
        else
            url_resolve(url, base, &path);
        source->url.count = 0;
        buffer_append(&source->url, path.items, path.count);
    }
}

static const char *load(struct script *script, struct span url, const struct v8_heap *heap,
                        struct vm_files *files)
{
    AUTO_BUFFER json = {0}, path = {0};
    bool is_inline = span_starts_with(url, "data:");
    const char *problem = NULL;
    if (is_inline) {
        problem = url_decode_data(url, &json) ? NULL : "its encoding is damaged";
    } else {
        url_resolve(url, buffer_span(&script->path), &path);
        problem = read_file(files, &path, &json);
    }
    if (problem || (problem = source_map_parse(&script->map, buffer_span(&json))))
        return problem;
    if (!is_inline && was_rebuilt(script, heap, files))
        return "it is stale: the script has changed on disk since it was loaded";
    if (!script_fits_map(script))
        return "it is stale: it does not fit the script's text";
    resolve_sources(&script->map, buffer_span(is_inline ? &script->path : &path), files);
    return NULL;
}

const char *map_loader_load(struct script *script, struct span url, const struct v8_heap *heap,
                            struct vm_files *files)
{
    const char *problem = load(script, url, heap, files);
    if (problem) {
        source_map_deinit(&script->map);
        script->map = (struct source_map){0};
    }
    return problem;
}
