#include "formats/perf_data.h"

#include "base/text.h"

#include <linux/perf_event.h>
#include <time.h>

enum { PIPE_HEADER_SIZE = 16, SECTION_SIZE = 16, FEATURE_WORDS = 4, MOST_ATTRIBUTES = 4096 };
enum {
    BUILD_ID_FIELD_SIZE = 24,
    USUAL_BUILD_ID_SIZE = 20,
    BUILD_ID_HAS_SIZE = 1 << 15,
    USUAL_CHAIN_LIMIT = 127
};
enum {
    FEATURE_BUILD_IDS = 2,
    FEATURE_KERNEL_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENTS = 12,
    FEATURE_THREADED = 24,
    FEATURE_CLOCK = 29
};
enum {
    RECORD_ATTRIBUTE = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    UPDATE_OF_NAME = 2
};

void perf_data_deinit(struct perf_data *data)
{
    vec_deinit(&data->attributes);
    map_deinit(&data->attribute_by_id);
    buffer_deinit(&data->command);
    interner_deinit(&data->build_id_paths);
    vec_deinit(&data->build_ids);
}

// The struct has grown over the years. What an older one lacks is 0.
static void add_attribute(struct perf_data *data, struct span bytes, struct cursor ids)
{
    struct perf_event_attr stored = {0};
    memcpy(&stored, bytes.data, MIN(bytes.size, sizeof stored));
    struct perf_attribute attribute = {
        .layout = {stored.sample_type, stored.sample_regs_user, .read_format = stored.read_format,
                   .branch_sample_type = stored.branch_sample_type,
                   .lacks_sample_id_all = !stored.sample_id_all},
        .type = stored.type,
        .stack_copy_size = stored.sample_stack_user,
        .config = stored.config,
        .period = stored.freq ? 0 : stored.sample_period,
        .frequency = stored.freq ? stored.sample_freq : 0,
        .chain_limit = stored.sample_max_stack ? stored.sample_max_stack : USUAL_CHAIN_LIMIT,
        .has_monotonic_clock = stored.use_clockid && stored.clockid == CLOCK_MONOTONIC,
        .is_precise = stored.precise_ip,
    };
    if (data->attributes.count >= MOST_ATTRIBUTES)
        return;
    vec_push(&data->attributes, attribute);
    while (cursor_left(&ids) >= sizeof(uint64_t))
        map_set(&data->attribute_by_id, cursor_u64(&ids), data->attributes.count);
}

static struct span until_nul(struct span bytes)
{
    struct cursor text = cursor_over(bytes);
    return cursor_until(&text, '\0');
}

static struct span read_string(struct cursor *cursor)
{
    return until_nul(cursor_bytes(cursor, cursor_u32(cursor)));
}

static void take_build_id(struct perf_data *data, struct span record)
{
    struct cursor cursor = cursor_over(record);
    cursor_skip(&cursor, sizeof(uint32_t));
    bool has_size = cursor_u16(&cursor) & BUILD_ID_HAS_SIZE;
    cursor_skip(&cursor, sizeof(uint16_t) + sizeof(uint32_t)); // the size, and a pid
    struct cursor field = cursor_split(&cursor, BUILD_ID_FIELD_SIZE);
    struct span id = cursor_bytes(&field, USUAL_BUILD_ID_SIZE);
    size_t stated_size = cursor_u8(&field);
    id.size = has_size ? MIN(id.size, stated_size) : id.size;
    // Older versions pad a shorter id with zeros.
    while (!has_size && id.size && span_is_zeros((struct span){id.data + id.size - 4, 4}))
        id.size -= 4;
    if (interner_add(&data->build_id_paths, until_nul(cursor_rest(&cursor))) >
        data->build_ids.count)
        vec_push(&data->build_ids, id);
}

static void take_build_ids(struct perf_data *data, struct cursor list)
{
    for (;;) {
        struct cursor rest = list;
        size_t size = perf_record_size(cursor_rest(&rest));
        if (!size)
            return;
        take_build_id(data, cursor_bytes(&list, size));
    }
}

// The events are described in the order of their attributes.
static void take_event_names(struct perf_data *data, struct cursor list)
{
    uint32_t count = cursor_u32(&list), attribute_size = cursor_u32(&list);
    for (size_t i = 0; i < MIN(count, data->attributes.count); i++) {
        cursor_skip(&list, attribute_size);
        uint32_t id_count = cursor_u32(&list);
        data->attributes.items[i].name = read_string(&list);
        cursor_array(&list, id_count, sizeof(uint64_t));
    }
}

static void take_command(struct perf_data *data, struct cursor words)
{
    data->command.count = 0;
    for (uint32_t left = cursor_u32(&words); left && cursor_left(&words); left--) {
        struct span word = read_string(&words);
        buffer_format(&data->command, "%s", data->command.count ? " " : "");
        text_append_shell_word(&data->command, data->command.count ? word : span_base_name(word));
    }
}

static void take_feature(struct perf_data *data, uint64_t feature, struct cursor body)
{
    if (feature == FEATURE_BUILD_IDS) {
        take_build_ids(data, body);
    } else if (feature == FEATURE_KERNEL_RELEASE) {
        data->kernel_release = read_string(&body);
    } else if (feature == FEATURE_ARCH) {
        data->arch = read_string(&body);
    } else if (feature == FEATURE_COMMAND) {
        take_command(data, body);
    } else if (feature == FEATURE_EVENTS) {
        take_event_names(data, body);
    } else if (feature == FEATURE_CLOCK) {
        cursor_skip(&body, 2 * sizeof(uint32_t));
        uint64_t wall_time = cursor_u64(&body);
        data->wall_clock_lead = wall_time - cursor_u64(&body);
    }
}

uint64_t perf_data_take_record(struct perf_data *data, struct span record)
{
    struct cursor cursor = cursor_over(record);
    uint32_t type = cursor_u32(&cursor);
    cursor_seek(&cursor, sizeof(struct perf_event_header));
    struct cursor ahead = cursor;
    if (type == RECORD_ATTRIBUTE) {
        cursor_skip(&ahead, offsetof(struct perf_event_attr, size));
        uint32_t size = cursor_u32(&ahead);
        struct span attribute = cursor_bytes(&cursor, size ? size : PERF_ATTR_SIZE_VER0);
        add_attribute(data, attribute, cursor);
    } else if (type == RECORD_BUILD_ID) {
        take_build_id(data, record);
    } else if (type == RECORD_FEATURE) {
        uint64_t feature = cursor_u64(&cursor);
        take_feature(data, feature, cursor);
    } else if (type == RECORD_EVENT_UPDATE && cursor_u64(&cursor) == UPDATE_OF_NAME) {
        uint64_t number = map_get(&data->attribute_by_id, cursor_u64(&cursor));
        if (number)
            data->attributes.items[number - 1].name = until_nul(cursor_rest(&cursor));
    }
    return type == RECORD_TRACING_DATA ? cursor_u32(&ahead)
           : type == RECORD_AUXTRACE   ? cursor_u64(&ahead)
                                       : 0;
}

// Reads an offset and a size from `table`, and gives those bytes of the file.
static struct cursor read_section(struct cursor *table, struct span file)
{
    struct cursor cursor = cursor_over(file);
    cursor_seek(&cursor, cursor_u64(table));
    return cursor_split(&cursor, cursor_u64(table));
}

static bool read_file_header(struct perf_data *data, struct cursor header, struct span file,
                             const char *name, struct error *error)
{
    uint64_t entry_size = cursor_u64(&header);
    struct cursor entries = read_section(&header, file);
    while (entry_size > SECTION_SIZE && cursor_left(&entries) >= entry_size) {
        struct span attribute = cursor_bytes(&entries, entry_size - SECTION_SIZE);
        add_attribute(data, attribute, read_section(&entries, file));
    }
    struct cursor rest = cursor_over(file);
    cursor_seek(&rest, cursor_u64(&header));
    uint64_t size = cursor_u64(&header);
    if (!data->attributes.count || rest.failed)
        return error_set(
            error, "%s is damaged: its header describes no events. Copy or record it again.", name);
    data->is_unfinished = !size || size > cursor_left(&rest);
    data->records = data->is_unfinished ? cursor_rest(&rest) : cursor_bytes(&rest, size);

    cursor_skip(&header, SECTION_SIZE);
    for (unsigned word = 0; word < FEATURE_WORDS && !data->is_unfinished; word++) {
        for (uint64_t bits = cursor_u64(&header); bits; bits &= bits - 1) {
            uint64_t feature = word * 64 + (unsigned)__builtin_ctzll(bits);
            if (feature == FEATURE_THREADED)
                return error_set(
                    error,
                    "%s is one part of a recording made with --threads. Join them with "
                    "`perf inject -i DIRECTORY -o FILE`.",
                    name);
            take_feature(data, feature, read_section(&rest, file));
        }
    }
    return true;
}

bool perf_data_init(struct perf_data *data, struct span bytes, const char *name,
                    struct error *error)
{
    *data = (struct perf_data){0};
    struct cursor header = cursor_over(bytes);
    if (cursor_accept(&header, "2ELIFREP"))
        return error_set(
            error, "%s is from a big-endian machine, whose recordings jitscope cannot read.", name);
    if (cursor_accept(&header, "JITSCOPE"))
        return error_set(
            error, "%s is a jitscope profile already. Open it with `jitscope report -i`.", name);
    if (!cursor_accept(&header, "PERFILE2"))
        return error_set(error, "%s is %s. Make one with `perf record -k mono -g`.", name,
                         bytes.size ? "not a perf.data file" : "empty, and not a perf.data file");
    if (cursor_u64(&header) != PIPE_HEADER_SIZE)
        return read_file_header(data, header, bytes, name, error);
    data->records = cursor_rest(&header);
    return true;
}

// perf gives the records that it makes up an id of 0.
const struct perf_attribute *perf_data_attribute_of(const struct perf_data *data,
                                                    struct span record)
{
    const struct perf_attribute *first = data->attributes.items;
    if (data->attributes.count < 2)
        return data->attributes.count ? first : NULL;
    uint64_t number = map_get(&data->attribute_by_id, perf_record_id(&first->layout, record));
    return number ? first + number - 1 : first;
}

struct span perf_data_build_id(const struct perf_data *data, struct span path)
{
    uint32_t id = interner_find(&data->build_id_paths, path);
    return id ? data->build_ids.items[id - 1] : span_of("");
}
