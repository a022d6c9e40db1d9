// A tiny JIT whose true profile is known. It shares no code with jitscope, so that a misreading of
// a format cannot hide by being made twice.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Every setting is a word; main.c lists the choices.
struct settings {
    const char *scenario, *announce, *when, *memory, *frames, *unwind, *lines, *hot_name, *source;
    double seconds;
    long count;
};

extern struct settings settings;

bool is(const char *setting, const char *value);

struct bytes {
    uint8_t data[1024];
    size_t size;
};

void put(struct bytes *bytes, const void *data, size_t size);
void put32(struct bytes *bytes, uint32_t value);
void put64(struct bytes *bytes, uint64_t value);
#define PUT(bytes, ...)                                                                            \
    put(bytes, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

struct line {
    uint32_t offset, number;
};

// Every function takes a number of loop turns.
struct function {
    char name[128];
    uint8_t *address;
    size_t size;
    uint8_t cfi[48]; // call frame instructions
    size_t cfi_size;
    struct line lines[8];
    size_t line_count;
    uint64_t index;
};

// compile.c. Functions are packed tightly, one after another, unless `at` gives a place.
struct function compile_leaf(const char *name, uint8_t *at);
// The same with other bytes, as when unrelated code takes over an address.
struct function compile_other_leaf(const char *name, uint8_t *at);
struct function compile_caller(const char *name, const struct function *callee);
// Lines 11 and 12 are loops that take three parts and one part of its time.
struct function compile_two_loops(const char *name);
uint8_t *move_code(const struct function *function);
void call(const struct function *function, uint64_t turns);

// announce.c
void announce_open(void);
// The functions form one object, as far as JITLink's layout is concerned.
void announce(struct function *functions, size_t count);
void announce_move(struct function *function, uint8_t *to);
void announce_damage(void);
// Writes what was held back.
void announce_flush(void);
void announce_close(void);

// eh_frame.c: the data of an unwinding record, in the layout that the settings choose.
void build_unwind_data(struct bytes *data, size_t *header_size, const struct function *functions,
                       size_t count);
