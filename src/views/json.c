#include "views/json.h"

#include "base/text.h"

#include <inttypes.h>
#include <yajl/yajl_gen.h>

// yajl leaves alone some characters that a terminal or an HTML parser acts on. They occur only in
// strings, where an escape means the same.
static void write_to_stream(void *context, const char *text, size_t size)
{
    struct json *json = context;
    size_t start = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)text[i];
        bool is_c1 = byte == 0xc2 && i + 1 < size && (uint8_t)text[i + 1] < 0xa0;
        if (byte != 0x7f && !is_c1 && !(byte == '<' && json->is_compact))
            continue;
        fwrite_unlocked(text + start, 1, i - start, json->stream);
        i += is_c1;
        fprintf(json->stream, "\\u%04x", (uint8_t)text[i]);
        start = i + 1;
    }
    fwrite_unlocked(text + start, 1, size - start, json->stream);
}

// yajl does not check what its allocator returns.
static void *reallocate(void *context, void *block, size_t size)
{
    (void)context;
    block = realloc(block, size);
    if (!block)
        memory_fail();
    return block;
}

static void *allocate(void *context, size_t size)
{
    return reallocate(context, NULL, size);
}

static void release(void *context, void *block)
{
    (void)context;
    free(block);
}

void json_init_compact(struct json *json, FILE *stream)
{
    static const yajl_alloc_funcs allocator = {allocate, reallocate, release, NULL};
    *json = (struct json){yajl_gen_alloc(&allocator), stream, .is_compact = true};
    yajl_gen_config(json->generator, yajl_gen_print_callback, write_to_stream, json);
}

void json_init(struct json *json, FILE *stream)
{
    json_init_compact(json, stream);
    json->is_compact = false;
    yajl_gen_config(json->generator, yajl_gen_beautify, 1);
    yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
}

void json_deinit(struct json *json)
{
    yajl_gen_free(json->generator);
    buffer_deinit(&json->scratch);
}

static yajl_gen member(struct json *json, const char *key)
{
    if (key)
        yajl_gen_string(json->generator, (const unsigned char *)key, strlen(key));
    json->scratch.count = 0;
    return json->generator;
}

static void write_scratch_as_string(struct json *json)
{
    yajl_gen_string(json->generator, (const unsigned char *)buffer_text(&json->scratch),
                    json->scratch.count);
}

void json_open_object(struct json *json, const char *key)
{
    yajl_gen_map_open(member(json, key));
}

void json_close_object(struct json *json)
{
    yajl_gen_map_close(json->generator);
}

void json_open_array(struct json *json, const char *key)
{
    yajl_gen_array_open(member(json, key));
}

void json_close_array(struct json *json)
{
    yajl_gen_array_close(json->generator);
}

void json_null(struct json *json, const char *key)
{
    yajl_gen_null(member(json, key));
}

void json_bool(struct json *json, const char *key, bool value)
{
    yajl_gen_bool(member(json, key), value);
}

void json_count(struct json *json, const char *key, uint64_t value)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, value);
    yajl_gen_number(member(json, key), digits, (size_t)length);
}

void json_number(struct json *json, const char *key, double value)
{
    char digits[32];
    int length = snprintf(digits, sizeof digits, "%.15g", value);
    yajl_gen_number(member(json, key), digits, (size_t)length);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
    member(json, key);
    buffer_format(&json->scratch, "0x%" PRIx64, address);
    write_scratch_as_string(json);
}

void json_text(struct json *json, const char *key, struct span text)
{
    member(json, key);
    text_append_utf8(&json->scratch, text);
    write_scratch_as_string(json);
}

void json_optional_count(struct json *json, const char *key, uint64_t value)
{
    if (value)
        json_count(json, key, value);
    else
        json_null(json, key);
}

void json_optional_text(struct json *json, const char *key, struct span text)
{
    if (text.size)
        json_text(json, key, text);
    else
        json_null(json, key);
}
