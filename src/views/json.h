// These functions write JSON through yajl, with text made valid UTF-8 and addresses as strings.
// Each function takes the member's key, which is NULL inside an array or at the top.
#pragma once

#include "base/buffer.h"

#include <stdio.h>

struct json {
    struct yajl_gen_t *generator;
    FILE *stream;
    bool is_compact;
    struct buffer scratch;
};

void json_init(struct json *json, FILE *stream);
// Without spaces, and safe inside a script element.
void json_init_compact(struct json *json, FILE *stream);
void json_deinit(struct json *json);
void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);
void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_count(struct json *json, const char *key, uint64_t value);
void json_number(struct json *json, const char *key, double value); // finite
void json_address(struct json *json, const char *key, uint64_t address);
void json_text(struct json *json, const char *key, struct span text);
// These two write null for 0 and for empty text, which mean "unknown".
void json_optional_count(struct json *json, const char *key, uint64_t value);
void json_optional_text(struct json *json, const char *key, struct span text);
