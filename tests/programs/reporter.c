// A JIT that reports all that libjitscope can carry. Usage: reporter old|new SECONDS
//
// `stuck` runs in the baseline tier. Then `loop` is compiled, deoptimised and paused three times,
// and its fourth compilation runs for that long.
#include "cpu_time.h"
#include "jitscope.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { ADDRESS_AT = 5, LOOP_AT = 13, ROOM = 256, ROUNDS = 3 };

// The new code has other registers, and one more instruction.
static const unsigned char old_code[] = {
    0x48, 0x89, 0xf9,                               // mov rcx, rdi
    0x48, 0xb8, 0,    0,    0,    0,    0, 0, 0, 0, // mov rax, its own address
    0x48, 0x83, 0xc0, 0x03,                         // add rax, 3
    0x48, 0xff, 0xc9, 0x75, 0xf7, 0xc3,             // dec rcx; jnz; ret
};
static const unsigned char new_code[] = {
    0x48, 0x89, 0xfa,                               // mov rdx, rdi
    0x48, 0xbe, 0,    0,    0,    0,    0, 0, 0, 0, // mov rsi, its own address
    0x48, 0x83, 0xc6, 0x03,                         // add rsi, 3
    0x48, 0x6b, 0xf6, 0x07,                         // imul rsi, rsi, 7
    0x48, 0xff, 0xca, 0x75, 0xf3, 0xc3,             // dec rdx; jnz; ret
};

static struct jitscope *profiler;
static bool is_new;

static void check(int status)
{
    if (status) {
        fprintf(stderr, "%s\n", jitscope_strerror(status));
        exit(1);
    }
}

static void compile(unsigned char *code, const char *name, const char *tier)
{
    size_t size = is_new ? sizeof new_code : sizeof old_code;
    memcpy(code, is_new ? new_code : old_code, size);
    memcpy(code + ADDRESS_AT, &code, sizeof code);
    const struct jitscope_inline callee = {is_new ? "scale" : "bump", "loop.x", 2, 0};
    const struct jitscope_line lines[] = {
        {0, 1, "loop.x", 0, 0}, {3, 4, "loop.x", 0, 1}, {LOOP_AT, 3, "loop.x", 0, 0}};
    const struct jitscope_remark remarks[] = {{LOOP_AT, 4, "v1 = add v0, 3\nv2 = \033[2Jcheck v1"},
                                              {0, (uint32_t)size, "block 0"}};
    struct jitscope_function function = {
        .struct_size = sizeof function,
        .name = name,
        .code = code,
        .code_size = size,
        .tier = tier,
        .lines = lines,
        .line_count = 3,
        .inlines = &callee,
        .inline_count = 1,
        .steps = &(struct jitscope_step){0},
        .remarks = remarks,
        .remark_count = 2,
    };
    check(jitscope_announce(profiler, &function, NULL));
}

__attribute__((noinline)) static void run(const unsigned char *code, double seconds)
{
    FOR_CPU_SECONDS (seconds)
        ((void (*)(uint64_t))code)(8 * next_slice());
}

static void pause_briefly(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t start = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    nanosleep(&(struct timespec){.tv_nsec = 6000000}, NULL);
    struct jitscope_pause pause = {sizeof pause, "<i>sweep", start, start + 5000000};
    check(jitscope_paused(profiler, &pause));
}

int main(int count, char **arguments)
{
    unsigned char *code =
        mmap(NULL, (size_t)(ROUNDS + 2) * ROOM, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count != 3 || code == MAP_FAILED)
        return 2;
    is_new = strcmp(arguments[1], "new") == 0;
    check(jitscope_open(NULL, &profiler));
    compile(code, "stuck", "baseline");
    run(code, 0.1);
    for (int round = 0; round < ROUNDS; round++) {
        compile(code += ROOM, "loop", "top");
        run(code, 0.02);
        struct jitscope_deoptimization event = {sizeof event, (uintptr_t)code + LOOP_AT,
                                                .reason = "<b>overflow"};
        check(jitscope_deoptimized(profiler, &event));
        pause_briefly();
    }
    compile(code += ROOM, "loop", "top");
    run(code, strtod(arguments[2], NULL));
    jitscope_close(profiler);
    return 0;
}
