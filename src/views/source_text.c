#include "views/source_text.h"

#include "base/cursor.h"
#include "base/io.h"
#include "profile/schema.h"
#include "runtimes/table.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { TAB_WIDTH = 4 };

void source_library_forget(struct source_library *library)
{
    vec_each (file, &library->files) {
        buffer_deinit(&(*file)->path);
        buffer_deinit(&(*file)->contents);
        vec_deinit(&(*file)->lines);
        free(*file);
    }
    vec_deinit(&library->files);
    source_archives_deinit(&library->archives);
}

void source_library_deinit(struct source_library *library)
{
    source_library_forget(library);
    vec_deinit(&library->mappings);
}

// A profile may come from anywhere, so only a regular file of a sensible size is read.
static bool read_file(struct source_text *file)
{
    AUTO_CLOSE int fd = io_reopen_regular(open(buffer_text(&file->path), O_PATH | O_CLOEXEC));
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_size <= LARGEST_SOURCE &&
           io_read_at(fd, 0, (size_t)status.st_size, &file->contents);
}

static bool find_file(struct source_library *library, struct span path, struct source_text *file)
{
    bool is_absolute = span_starts_with(path, "/");
    vec_each (mapping, &library->mappings) {
        struct span from = mapping->from;
        struct cursor cursor = cursor_over(path);
        if (!span_same(cursor_bytes(&cursor, from.size), from))
            continue;
        struct span rest = cursor_rest(&cursor);
        if (!span_take_prefix(&rest, "/") && rest.size && from.size &&
            from.data[from.size - 1] != '/')
            continue; // /app is no prefix of /application
        file->path.count = 0;
        buffer_format(&file->path, "%.*s%s%.*s", SPAN_ARGS(mapping->to),
                      rest.size && mapping->to.size ? "/" : "", SPAN_ARGS(rest));
        if (read_file(file))
            return true;
    }
    for (size_t i = 0; runtimes_source_root(i) && !(is_absolute && i); i++) {
        file->path.count = 0;
        buffer_format(&file->path, "%s%.*s", runtimes_source_root(i), SPAN_ARGS(path));
        if (read_file(file))
            return true;
    }
    if (!is_absolute && source_archives_read(&library->archives, library->profile, path,
                                             &file->path, &file->contents))
        return true;
    file->path.count = 0;
    buffer_append(&file->path, path.data, path.size);
    return false;
}

static void load(struct source_library *library, struct source_text *file)
{
    const struct profile *profile = library->profile;
    const struct profile_source *recorded = NULL;
    profile_each (source, &profile->sources)
        recorded = source->path == file->recorded_path ? source : recorded;

    struct span text = profile_text(profile, recorded ? recorded->text : 0);
    if (!text.size) {
        bool is_found = find_file(library, profile_text(profile, file->recorded_path), file);
        text = buffer_span(&file->contents);
        if (!is_found)
            file->state = SOURCE_MISSING;
        else if (recorded &&
                 (recorded->size != text.size || recorded->checksum != file_checksum(text)))
            file->state = SOURCE_CHANGED;
    }
    span_take_prefix(&text, "\xef\xbb\xbf");
    for (struct cursor lines = cursor_over(text); cursor_left(&lines);)
        vec_push(&file->lines, cursor_until(&lines, '\n'));
}

const struct source_text *source_library_get(struct source_library *library, string_id path)
{
    vec_each (file, &library->files) {
        if ((*file)->recorded_path == path)
            return *file;
    }
    struct source_text *file = memory_zeroed(1, sizeof *file);
    vec_push(&library->files, file);
    file->recorded_path = path;
    load(library, file);
    return file;
}

bool source_text_line(const struct source_text *file, uint32_t number, struct buffer *text)
{
    text->count = 0;
    if (!number || number > file->lines.count)
        return false;
    struct span line = file->lines.items[number - 1];
    line.size -= span_ends_with(line, span_of("\r"));
    for (size_t i = 0; i < line.size; i++) {
        if (line.data[i] == '\t')
            buffer_format(text, "%*s", (int)(TAB_WIDTH - text->count % TAB_WIDTH), "");
        else
            buffer_u8(text, (uint8_t)line.data[i]);
    }
    return true;
}
