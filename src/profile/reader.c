#include "profile/reader.h"

#include "base/cursor.h"
#include "base/io.h"
#include "base/text.h"
#include "formats/jitdump.h"
#include "profile/identity.h"
#include "profile/lines.h"
#include "profile/merge.h"
#include "profile/overloads.h"
#include "profile/renames.h"
#include "profile/schema.h"
#include "profile/skid.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

enum chunk_status { CHUNK_SOUND, CHUNK_CUT_SHORT, CHUNK_DAMAGED, CHUNK_INVALID };

static bool read_header(struct cursor *file, const char *name, struct error *error)
{
    struct span all = {file->data, file->size};
    if (!all.size)
        return error_set(error, "%s is empty. Record it again.", name);
    if (span_starts_with(all, "PERFILE2"))
        return error_set(error, "%s was written by perf. Convert it with `jitscope import`.", name);
    if (jitdump_has_magic(all))
        return error_set(error,
                         "%s is a jitdump, which holds no samples. Make a profile with "
                         "`jitscope record`.",
                         name);
    if (!cursor_accept(file, FILE_MAGIC))
        return error_set(error, "%s is not a jitscope profile. Make one with `jitscope record`.",
                         name);
    uint32_t version = cursor_u32(file);
    uint32_t expected = file_checksum((struct span){file->data, file->offset});
    bool is_sound = cursor_u32(file) == expected;
    if (version > FILE_VERSION)
        return error_set(error,
                         "%s has format version %u, which is newer than this jitscope "
                         "reads (%d)%s. Open it with a newer jitscope.",
                         name, version, FILE_VERSION, is_sound ? "" : ", or else it is damaged");
    if (file->failed || !is_sound || version == 0)
        return error_set(error,
                         "%s is damaged: its header is cut short or fails its checksum. "
                         "Copy or record it again.",
                         name);
    return true;
}

static bool read_strings(struct profile *profile, struct cursor *body, uint64_t first,
                         uint64_t count)
{
    if (first != interner_limit(&profile->strings))
        return false;
    for (uint64_t id = first; id < first + count; id++) {
        if (profile_string(profile, cursor_bytes(body, cursor_uleb(body))) != id)
            return false;
    }
    return true;
}

// Tables are stored after those that they refer to, so references can be checked at once.
static bool read_column(struct profile *profile, unsigned id, const struct column *column,
                        struct cursor values, uint64_t first, uint64_t count)
{
    size_t row_size = table_schema(id)->row_size;
    char *rows = table_rows(profile, id).items;
    uint64_t limit = column->refers_to ? table_row_count(profile, column->refers_to) : 0;
    uint64_t value = 0;
    for (uint64_t row = first; row < first + count; row++) {
        value =
            column->as_differences ? value + (uint64_t)cursor_sleb(&values) : cursor_uleb(&values);
        if (column->refers_to && value >= (column->refers_to == id ? row : limit))
            return false;
        if (!column_set(column, rows + row * row_size, value))
            return false;
    }
    return !values.failed;
}

static bool read_table(struct profile *profile, uint64_t id, struct cursor body)
{
    if (id == TABLE_NONE || id >= TABLE_LIMIT)
        return true;
    uint64_t first = cursor_uleb(&body), count = cursor_uleb(&body);
    size_t existing = table_row_count(profile, (unsigned)id);
    if (!first || first > existing || count > cursor_left(&body) || first + count > UINT32_MAX)
        return false;
    if (id == TABLE_STRINGS)
        return read_strings(profile, &body, first, count);

    table_resize(profile, (unsigned)id, MAX(existing, first + count));
    const struct table_schema *schema = table_schema((unsigned)id);
    for (size_t index = 0; index < schema->column_count && cursor_left(&body); index++) {
        struct cursor values = cursor_split(&body, cursor_uleb(&body));
        if (!read_column(profile, (unsigned)id, &schema->columns[index], values, first, count))
            return false;
    }
    return true;
}

static enum chunk_status read_chunk(struct profile *profile, struct cursor *file,
                                    struct buffer *content)
{
    struct cursor header = cursor_split(file, CHUNK_HEADER_SIZE);
    uint32_t packed_size = cursor_u32(&header), size = cursor_u32(&header);
    uint32_t checksum = cursor_u32(&header);
    uint32_t header_checksum = file_checksum((struct span){header.data, header.offset});
    if (header.failed)
        return CHUNK_CUT_SHORT;
    if (cursor_u32(&header) != header_checksum)
        return CHUNK_DAMAGED;
    struct span packed = cursor_bytes(file, packed_size);
    if (file->failed)
        return CHUNK_CUT_SHORT;
    if (file_checksum(packed) != checksum)
        return CHUNK_DAMAGED;

    if (size > LARGEST_CHUNK)
        return CHUNK_INVALID;
    vec_reserve(content, size);
    size_t result = ZSTD_decompress(content->items, size, packed.data, packed.size);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        memory_fail();
    if (result != size)
        return CHUNK_INVALID;
    struct cursor tables = cursor_over((struct span){content->items, size});
    while (cursor_left(&tables)) {
        uint64_t id = cursor_uleb(&tables);
        if (!read_table(profile, id, cursor_split(&tables, cursor_uleb(&tables))))
            return CHUNK_INVALID;
    }
    return tables.failed ? CHUNK_INVALID : CHUNK_SOUND;
}

// Sets `*end` past the last chunk that is sound.
static enum chunk_status read_chunks(struct profile *profile, struct cursor *file, size_t *end)
{
    AUTO_BUFFER content = {0};
    ON_OUT_OF_MEMORY {
        buffer_deinit(&content); // a recorder that pushes carries on
        memory_fail();
    }
    for (*end = file->offset; cursor_left(file); *end = file->offset) {
        enum chunk_status status = read_chunk(profile, file, &content);
        if (status != CHUNK_SOUND)
            return status;
    }
    return CHUNK_SOUND;
}

static bool read_as_stored(struct profile *profile, struct span bytes, const char *name,
                           struct error *error)
{
    struct cursor file = cursor_over(bytes);
    profile_init(profile);
    if (!read_header(&file, name, error))
        return false;

    size_t offset;
    enum chunk_status status = read_chunks(profile, &file, &offset);
    if (status == CHUNK_INVALID)
        return error_set(error,
                         "%s is damaged: the chunk at byte %zu does not follow the format. "
                         "Record it again.",
                         name, offset);
    if (offset == FILE_HEADER_SIZE || (status == CHUNK_DAMAGED && profile->samples.count == 1))
        return error_set(error,
                         "%s is %s at byte %zu, before its first sample. Copy or record it "
                         "again.",
                         name, status == CHUNK_DAMAGED ? "damaged" : "cut short", offset);

    for (size_t row = 1; row < profile->facts.count; row++)
        map_set(&profile->fact_rows, profile->facts.items[row].key, row);
    if (status == CHUNK_DAMAGED)
        profile_warn(
            profile, WARNING_CUT_FILE,
            "The file is damaged at byte %zu, where a checksum fails. Only the part before "
            "that is shown, and %s were left out. Copy or record it again.",
            offset, text_bytes(bytes.size - offset).text);
    else if (status == CHUNK_CUT_SHORT || !profile_fact(profile, FACT_FINISHED)->number)
        profile_warn(profile, WARNING_CUT_FILE,
                     "The file is incomplete: it is still being recorded, or the recorder was "
                     "killed, or the disk filled, or a copy was cut short. Its last samples, and "
                     "names that were still to come, are missing.");
    renames_apply(profile);
    return true;
}

// The functions of frames that samples have. A profile holds others too, such as all that was
// inlined anywhere in sampled code, and those are no reason to make a name longer.
static void mark_sampled(const struct profile *profile, bool *is_sampled)
{
    profile_each (frame, &profile->frames) {
        is_sampled[profile->codes.items[frame->code].function] = true;
        for (uint32_t id = frame->location; id; id = profile->locations.items[id].caller)
            is_sampled[profile->locations.items[id].function] = true;
    }
}

static void prepare_for_views(struct profile *profile)
{
    identity_unify(profile);
    skid_correct(profile);
    lines_prepare(profile);
    AUTO_FREE bool *is_sampled = memory_zeroed(profile->functions.count, sizeof *is_sampled);
    mark_sampled(profile, is_sampled);
    identity_mark_shared(profile, is_sampled);
    overloads_tell_apart(profile, is_sampled);
}

bool profile_read(struct profile *profile, struct span bytes, const char *name, struct error *error)
{
    if (!read_as_stored(profile, bytes, name, error))
        return false;
    prepare_for_views(profile);
    return true;
}

static bool read_file(struct profile *profile, const char *path, struct error *error)
{
    AUTO_BUFFER bytes = {0};
    if (io_read_file(strcmp(path, "-") ? path : "/dev/stdin", &bytes))
        return read_as_stored(profile, buffer_span(&bytes), path, error);
    *profile = (struct profile){0};
    memory_check_errno();
    error_set(error, "cannot read %s: %s.%s", path, strerror(errno),
              errno == ENOENT ? " Make a profile with `jitscope record -- COMMAND`, or name "
                                "one with -i."
                              : "");
    return false;
}

// Every copy of a recording has the same start and the same first sample, even one cut short.
static void identify(const struct profile *profile, struct buffer *key)
{
    const struct profile_sample *first = &profile->samples.items[profile->samples.count > 1];
    buffer_uleb(key, profile_fact(profile, FACT_START)->number);
    buffer_uleb(key, first->time);
    buffer_uleb(key, profile->threads.items[first->thread].tid);
    buffer_format(key, "%s", profile_text(profile, profile_fact(profile, FACT_ARCH)->text).data);
}

static bool merge_files(struct profile *profile, char *const *paths, size_t count,
                        struct error *error)
{
    CLEANUP(merger_deinit) struct merger merger = {.into = profile};
    CLEANUP(interner_deinit) struct interner recordings = {0};
    AUTO_FREE const char **first_paths = memory_zeroed(count + 1, sizeof *first_paths);
    profile_init(profile);
    for (size_t i = 0; i < count; i++) {
        CLEANUP(profile_deinit) struct profile part;
        if (!read_file(&part, paths[i], error))
            return false;
        AUTO_BUFFER key = {0};
        identify(&part, &key);
        const char **first_path = &first_paths[interner_add(&recordings, buffer_span(&key))];
        if (*first_path) {
            profile_warn(profile, "same recording",
                         "%s and %s hold the same recording, so only the first was counted. Name "
                         "each recording once.",
                         *first_path, paths[i]);
            continue;
        }
        *first_path = paths[i];
        merger_add(&merger, &part);
    }
    return true;
}

bool profile_read_files(struct profile *profile, char *const *paths, size_t count,
                        struct error *error)
{
    bool is_read = count == 1 ? read_file(profile, paths[0], error)
                              : merge_files(profile, paths, count, error);
    if (is_read)
        prepare_for_views(profile);
    return is_read;
}

bool profile_file_exists(const char *path)
{
    AUTO_CLOSE int fd = io_reopen_regular(open(path, O_PATH | O_CLOEXEC));
    char start[sizeof FILE_MAGIC] = "";
    return fd >= 0 && read(fd, start, strlen(FILE_MAGIC)) > 0 && strcmp(start, FILE_MAGIC) == 0;
}
