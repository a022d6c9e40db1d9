#include "builder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ARENA_SIZE = 32 << 20, READ_EXECUTE = PROT_READ | PROT_EXEC };

static uint8_t *arena, *writable_arena;
static size_t arena_used;

static uint8_t *map(int protection, int flags, int fd)
{
    void *memory = mmap(NULL, ARENA_SIZE, protection, flags, fd, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

static void make_arena(void)
{
    if (is(settings.memory, "memfd")) {
        int fd = memfd_create("doublemapper", 0);
        if (ftruncate(fd, ARENA_SIZE) != 0)
            abort();
        arena = map(READ_EXECUTE, MAP_SHARED, fd);
        writable_arena = map(PROT_READ | PROT_WRITE, MAP_SHARED, fd);
        return;
    }
    if (is(settings.memory, "data")) {
        static _Alignas(4096) uint8_t in_file[4096] = {1};
        mprotect(in_file, sizeof in_file, READ_EXECUTE | PROT_WRITE);
        arena = writable_arena = in_file;
        return;
    }
    int sharing = is(settings.memory, "shared") ? MAP_SHARED : MAP_PRIVATE;
    int protection = is(settings.memory, "flipped") ? PROT_READ : READ_EXECUTE | PROT_WRITE;
    arena = writable_arena = map(protection, sharing | MAP_ANONYMOUS, -1);
}

static uint8_t *install(const void *code, size_t size, uint8_t *at)
{
    if (!arena)
        make_arena();
    if (!at) {
        at = arena + arena_used;
        arena_used += size;
    }
    if (is(settings.memory, "flipped"))
        mprotect(arena, arena_used, PROT_READ | PROT_WRITE);
    memcpy(writable_arena + (at - arena), code, size);
    if (is(settings.memory, "flipped"))
        mprotect(arena, arena_used, READ_EXECUTE);
    __builtin___clear_cache((char *)at, (char *)at + size);
    return at;
}

static void start_line(struct builder *builder, uint32_t number)
{
    builder->function.lines[builder->function.line_count++] =
        (struct line){(uint32_t)builder->code.size, number};
}

struct bytes *cfi_from_here(struct builder *builder)
{
    PUT(&builder->cfi, 0x02, (uint8_t)(builder->code.size - builder->cfi_offset)); // advance_loc1
    builder->cfi_offset = builder->code.size;
    return &builder->cfi;
}

static void begin(struct builder *builder)
{
    start_line(builder, 10);
    emit_prologue(builder);
    start_line(builder, 11);
}

static struct function finish(struct builder *builder, const char *name, uint8_t *at)
{
    start_line(builder, 13);
    emit_epilogue(builder);

    struct function *function = &builder->function;
    snprintf(function->name, sizeof function->name, "%s", name);
    function->size = builder->code.size;
    function->address = install(builder->code.data, builder->code.size, at);
    function->cfi_size = builder->cfi.size;
    memcpy(function->cfi, builder->cfi.data, builder->cfi.size);
    return *function;
}

static struct function compile_loop(const char *name, uint8_t *at, bool uses_other_register)
{
    struct builder builder = {0};
    begin(&builder);
    emit_loop(&builder, uses_other_register);
    return finish(&builder, name, at);
}

struct function compile_leaf(const char *name, uint8_t *at)
{
    return compile_loop(name, at, false);
}

struct function compile_other_leaf(const char *name, uint8_t *at)
{
    return compile_loop(name, at, true);
}

struct function compile_caller(const char *name, const struct function *callee)
{
    struct builder builder = {0};
    begin(&builder);
    emit_call(&builder, callee->address - (arena + arena_used + builder.code.size));
    return finish(&builder, name, NULL);
}

struct function compile_two_loops(const char *name)
{
    struct builder builder = {0};
    start_line(&builder, 10);
    emit_prologue(&builder);
    // Longer than 0x40, so that lines read with the wrong shift land in other code.
    for (int i = 0; i < 12; i++)
        emit_four_byte_nop(&builder);
    emit_keeping_and_tripling_count(&builder);
    start_line(&builder, 11);
    emit_loop(&builder, false);
    emit_restoring_count(&builder);
    start_line(&builder, 12);
    emit_loop(&builder, false);
    return finish(&builder, name, NULL);
}

uint8_t *move_code(const struct function *function)
{
    return install(function->address, function->size, NULL);
}

void call(const struct function *function, uint64_t turns)
{
    void (*entry)(uint64_t);
    memcpy(&entry, &function->address, sizeof entry);
    entry(turns);
    __asm__ volatile(""); // no tail call
}
