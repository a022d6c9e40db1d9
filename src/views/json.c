#include "views/json.h"

#include "base/text.h"

#include <inttypes.h>
#include <yajl/yajl_gen.h>

static void write_to_stream(void *stream, const char *text, size_t size)
{
    fwrite(text, 1, size, stream);
}

bool json_init(struct json *json, FILE *stream)
{
    *json = (struct json){.generator = yajl_gen_alloc(NULL)};
    return json->generator &&
           yajl_gen_config(json->generator, yajl_gen_print_callback, write_to_stream, stream) &&
           yajl_gen_config(json->generator, yajl_gen_beautify, 1) &&
           yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
}

void json_deinit(struct json *json)
{
    if (json->generator)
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
