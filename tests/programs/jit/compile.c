#include "jit.h"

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
    return at;
}

struct builder {
    struct bytes code, cfi;
    size_t cfi_offset;
    struct function function;
};

static void start_line(struct builder *builder, uint32_t number)
{
    builder->function.lines[builder->function.line_count++] =
        (struct line){(uint32_t)builder->code.size, number};
}

static struct bytes *cfi_from_here(struct builder *builder)
{
    PUT(&builder->cfi, 0x02, (uint8_t)(builder->code.size - builder->cfi_offset)); // advance_loc1
    builder->cfi_offset = builder->code.size;
    return &builder->cfi;
}

static void emit_prologue(struct builder *builder)
{
    start_line(builder, 10);
    if (is(settings.frames, "pointer")) {
        PUT(&builder->code, 0x55);                      // push rbp
        PUT(cfi_from_here(builder), 0x0e, 16, 0x86, 2); // CFA = rsp+16, rbp at CFA-16
        PUT(&builder->code, 0x48, 0x89, 0xe5);          // mov rbp, rsp
        PUT(cfi_from_here(builder), 0x0d, 6);           // CFA = rbp+16
        return;
    }
    // An opaque frame's size is only ever in a register, so that nothing but unwind data tells it.
    if (is(settings.frames, "opaque"))
        PUT(&builder->code, 0xb9, 40, 0, 0, 0, 0x48, 0x29, 0xcc); // mov ecx, 40; sub rsp, rcx
    else
        PUT(&builder->code, 0x48, 0x83, 0xec, 40); // sub rsp, 40
    PUT(cfi_from_here(builder), 0x0e, 48);
    if (!is(settings.frames, "plain")) {
        PUT(&builder->code, 0x48, 0x89, 0x6c, 0x24, 16); // mov [rsp+16], rbp
        PUT(cfi_from_here(builder), 0x86, 4);
        PUT(&builder->code, 0xbd, 1, 0, 0, 0); // mov ebp, 1
    }
}

static struct function finish(struct builder *builder, const char *name, uint8_t *at)
{
    start_line(builder, 13);
    if (is(settings.frames, "pointer")) {
        PUT(&builder->code, 0x5d); // pop rbp
    } else if (!is(settings.frames, "plain")) {
        // So a traceable frame's size shows only in its prologue.
        PUT(&builder->code, 0x48, 0x8b, 0x6c, 0x24, 16);          // mov rbp, [rsp+16]
        PUT(&builder->code, 0xb9, 40, 0, 0, 0, 0x48, 0x01, 0xcc); // mov ecx, 40; add rsp, rcx
    } else {
        PUT(&builder->code, 0x48, 0x83, 0xc4, 40); // add rsp, 40
    }
    PUT(cfi_from_here(builder), 0x0c, 7, 8, 0xc6); // CFA = rsp+8, rbp restored
    PUT(&builder->code, 0xc3);                     // ret

    struct function *function = &builder->function;
    snprintf(function->name, sizeof function->name, "%s", name);
    function->size = builder->code.size;
    function->address = install(builder->code.data, builder->code.size, at);
    function->cfi_size = builder->cfi.size;
    memcpy(function->cfi, builder->cfi.data, builder->cfi.size);
    return *function;
}

// A chain of dependent multiplications takes the same time wherever it is aligned.
static void emit_loop(struct builder *builder, uint32_t line, bool uses_rdx)
{
    start_line(builder, line);
    for (int i = 0; i < 4; i++)
        PUT(&builder->code, 0x48, 0x0f, 0xaf, uses_rdx ? 0xd2 : 0xc0); // imul rax, rax
    PUT(&builder->code, 0x48, 0xff, 0xcf, 0x75, (uint8_t)-21);         // dec rdi; jnz
}

static struct function compile_loop(const char *name, uint8_t *at, bool uses_rdx)
{
    struct builder builder = {0};
    emit_prologue(&builder);
    emit_loop(&builder, 11, uses_rdx);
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
    emit_prologue(&builder);
    start_line(&builder, 11);
    PUT(&builder.code, 0xe8); // call
    put32(&builder.code,
          (uint32_t)(callee->address - (arena + arena_used + builder.code.size + 4)));
    return finish(&builder, name, NULL);
}

struct function compile_two_loops(const char *name)
{
    struct builder builder = {0};
    emit_prologue(&builder);
    // Longer than 0x40, so that lines read with the wrong shift land in other code.
    for (int i = 0; i < 12; i++)
        PUT(&builder.code, 0x0f, 0x1f, 0x40, 0x00);               // nop
    PUT(&builder.code, 0x48, 0x89, 0xfe, 0x48, 0x8d, 0x3c, 0x7f); // mov rsi, rdi; lea rdi, [rdi*3]
    emit_loop(&builder, 11, false);
    PUT(&builder.code, 0xeb, 3, 0x06, 0x07, 0x06); // jmp over bytes that are no instruction
    PUT(&builder.code, 0x48, 0x89, 0xf7);          // mov rdi, rsi
    emit_loop(&builder, 12, false);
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
