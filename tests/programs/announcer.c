// A JIT that uses libjitscope, in situations that need whole processes.
// Usage: announcer SCENARIO [SECONDS]
#include "cpu_time.h"

#include <jitscope.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define REMOTE_ADDRESS ((void *)0x200000000000) // clear of ASan's shadow

// Counts its argument down, with a frame of its own and junk in the frame pointer. It cannot be
// unwound without its steps, because its frame's size is only ever in a register.
#ifdef __aarch64__
static const uint32_t spin[] = {
    0xd2800409, // mov x9, #32
    0xcb2963ff, // sub sp, sp, x9
    0x8b2963ea, // add x10, sp, x9
    0xa93f795d, // stp x29, x30, [x10, #-16]
    0xaa0003fd, // mov x29, x0
    0x9b1e7fde, // mul x30, x30, x30
    0xf10007bd, // subs x29, x29, #1
    0x54ffffc1, // b.ne to the mul
    0xa97f795d, // ldp x29, x30, [x10, #-16]
    0x9100015f, // mov sp, x10
    0xd65f03c0, // ret
};
static const struct jitscope_step steps[] = {{8, JITSCOPE_GROW_STACK, 32},
                                             {16, JITSCOPE_STORE_CALLER_FP, 16},
                                             {16, JITSCOPE_STORE_RETURN_ADDRESS, 24},
                                             {36, JITSCOPE_RELOAD, JITSCOPE_FP},
                                             {36, JITSCOPE_RELOAD, JITSCOPE_LR},
                                             {40, JITSCOPE_GROW_STACK, -32}};
enum { LOOP_START = 20, LOOP_END = 32 };
#else
static const uint8_t spin[] = {
    0x55,                      // push rbp
    0xb9, 0x18, 0,    0,    0, // mov ecx, 24
    0x48, 0x29, 0xcc,          // sub rsp, rcx
    0x48, 0x89, 0xfd,          // mov rbp, rdi
    0x48, 0x0f, 0xaf, 0xc0,    // imul rax, rax
    0x48, 0xff, 0xcd,          // dec rbp
    0x75, 0xf7,                // jnz to the imul
    0x48, 0x01, 0xcc,          // add rsp, rcx
    0x5d,                      // pop rbp
    0xc3,                      // ret
};
static const struct jitscope_step steps[] = {{1, JITSCOPE_PUSH, JITSCOPE_RBP},
                                             {9, JITSCOPE_GROW_STACK, 24},
                                             {24, JITSCOPE_GROW_STACK, -24},
                                             {25, JITSCOPE_POP, JITSCOPE_RBP}};
enum { LOOP_START = 12, LOOP_END = 21 };
#endif

static struct jitscope *profiler;
static double seconds;

static struct jitscope_function describe(const char *name, const void *code)
{
    static const struct jitscope_inline inlines[] = {{"wrapper", "main.x", 4, 0},
                                                     {"loop", "wrapper.x", 7, 1}};
    static const struct jitscope_line lines[] = {
        {0, 3, "main.x", 0, 0}, {LOOP_START, 21, "loop.x", 0, 2}, {LOOP_END, 5, "main.x", 0, 0}};
    return (struct jitscope_function){sizeof(struct jitscope_function),
                                      name,
                                      code,
                                      sizeof spin,
                                      .tier = "baseline",
                                      .lines = lines,
                                      .line_count = 3,
                                      .inlines = inlines,
                                      .inline_count = 2,
                                      .steps = steps,
                                      .step_count = 4};
}

static void check(int status)
{
    if (status) {
        fprintf(stderr, "%s\n", jitscope_strerror(status));
        exit(1);
    }
}

static void *place(void *address)
{
    void *code =
        mmap(address, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, spin, sizeof spin);
    __builtin___clear_cache((char *)code, (char *)code + sizeof spin);
    return code;
}

static void *compile(const char *name, uint64_t *id)
{
    struct jitscope_function function = describe(name, place(NULL));
    check(jitscope_announce(profiler, &function, id));
    return (void *)function.code;
}

__attribute__((noinline)) static void run(void *code)
{
    FOR_CPU_SECONDS (seconds)
        ((void (*)(uint64_t))code)(next_slice());
}

static void run_and_move(void)
{
    uint64_t id;
    void *before = compile("mover", &id);
    run(before);
    struct jitscope_function moved = describe("mover", place(NULL));
    check(jitscope_move(profiler, id, (uintptr_t)before, &moved));
    run((void *)moved.code);
}

// The second function takes the place of the first, and is announced only after it has run.
static void reuse_and_announce_late(void)
{
    void *code = compile("first", NULL);
    run(code);
    check(jitscope_retire(profiler, (uintptr_t)code));
    run(code);
    struct jitscope_function second = describe("second", code);
    check(jitscope_announce(profiler, &second, NULL));
}

// Both then put a function of their own at one address.
static void run_in_two(void)
{
    void *shared = compile("inherited", NULL);
    pid_t child = fork();
    run(child ? compile("in_parent", NULL) : shared);
    if (!child)
        run(compile("in_child", NULL));
    waitpid(child, NULL, 0);
}

static void execute(void)
{
    void *code = place(REMOTE_ADDRESS);
    raise(SIGSTOP);
    run(code);
}

static void link_for_another(char **arguments)
{
    pid_t executor = fork();
    if (!executor)
        execl("/proc/self/exe", "executor", "execute", arguments[2], NULL);
    waitpid(executor, NULL, WUNTRACED);
    struct jitscope *remote;
    check(jitscope_open(
        &(struct jitscope_options){sizeof(struct jitscope_options), .pid = executor}, &remote));
    struct jitscope_function function = describe("remote", NULL);
    function.address = (uintptr_t)REMOTE_ADDRESS;
    check(jitscope_announce(remote, &function, NULL));
    jitscope_close(remote);
    kill(executor, SIGCONT);
    waitpid(executor, NULL, 0);
}

// Prints how many it could announce, and why no more. It then waits for room, and adds one.
static void fill_disk(void)
{
    struct jitscope_function function = describe("filler", spin);
    int count = 0, status;
    while (!(status = jitscope_announce(profiler, &function, NULL)))
        count++;
    printf("%d %s\n", count, jitscope_strerror(status));
    fflush(stdout);
    getchar();
    compile("afterwards", NULL);
}

int main(int count, char **arguments)
{
    const char *scenario = count > 1 ? arguments[1] : "";
    seconds = count > 2 ? strtod(arguments[2], NULL) : 0;
    if (strcmp(scenario, "execute") == 0) {
        execute();
        return 0;
    }
    check(jitscope_open(NULL, &profiler));
    if (strcmp(scenario, "move") == 0)
        run_and_move();
    else if (strcmp(scenario, "retire") == 0)
        reuse_and_announce_late();
    else if (strcmp(scenario, "fork") == 0)
        run_in_two();
    else if (strcmp(scenario, "remote") == 0)
        link_for_another(arguments);
    else if (strcmp(scenario, "fill") == 0)
        fill_disk();
    else
        run(compile("compiled", NULL));
    if (strcmp(scenario, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(scenario, "outputs") == 0)
        printf("%u\n", jitscope_outputs(profiler));
    jitscope_close(profiler);
    return 0;
}
