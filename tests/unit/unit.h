// TEST(name) { ... } defines a test and registers it.
#pragma once

#include "base/buffer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

void unit_register(const char *name, CMUnitTestFunction function);

#define TEST(name)                                                                                 \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        unit_register(#name, name);                                                                \
    }                                                                                              \
    static void name(__attribute__((unused)) void **state)

#define BYTES(...)                                                                                 \
    ((struct span){(const char *)(const uint8_t[]){__VA_ARGS__},                                   \
                   sizeof((const uint8_t[]){__VA_ARGS__})})
#define WORDS(...)                                                                                 \
    ((struct span){(const char *)(const uint64_t[]){__VA_ARGS__},                                  \
                   sizeof((const uint64_t[]){__VA_ARGS__})})

#define assert_span_equal(actual, expected)                                                        \
    do {                                                                                           \
        struct span actual_ = (actual);                                                            \
        if (!span_is(actual_, expected))                                                           \
            fail_msg("\"%.*s\" is not \"%s\"", SPAN_ARGS(actual_), expected);                      \
    } while (0)

static inline void append(struct buffer *buffer, struct span bytes)
{
    buffer_append(buffer, bytes.data, bytes.size);
}

// The same numbers on every run.
static inline uint64_t next_random(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (*seed >> 33) % limit;
}

// Builders for jitdump files, in dump_builder.c.
void dump_header(struct buffer *dump, uint32_t pid, uint64_t flags);
void dump_record(struct buffer *dump, uint32_t type, uint64_t time, struct span body);
void dump_load(struct buffer *dump, uint64_t time, uint64_t address, const char *name,
               struct span code);
