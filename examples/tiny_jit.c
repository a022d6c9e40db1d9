// A hand-written JIT that announces its code, lines and unwind steps through libjitscope.
// Its code has no frame pointers. It runs the last function of a program such as tiny.txt:
//
//     jitscope record -- tiny_jit tiny.txt [SECONDS]
//
// The language has three statements: `fun NAME`, `spin TURNS` and `call NAME`.
#include <jitscope.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { MOST_FUNCTIONS = 64, MOST_LINES = 64, FUNCTION_ROOM = 2048, NAME_SIZE = 32 };

struct function {
    char name[NAME_SIZE];
    uint8_t *code;
    uint32_t size;
    struct jitscope_line lines[MOST_LINES];
    struct jitscope_step steps[2];
    size_t line_count, step_count;
};

struct compiler {
    struct jitscope *profiler;
    const char *path;
    uint32_t line;
    uint8_t *free_code;
    struct function functions[MOST_FUNCTIONS], *current;
};

static __attribute__((noreturn)) void fail(const struct compiler *compiler, const char *message)
{
    fprintf(stderr, "%s:%u: %s\n", compiler->path, compiler->line, message);
    exit(1);
}

static void emit(struct function *function, const void *bytes, uint32_t size)
{
    memcpy(function->code + function->size, bytes, size);
    function->size += size;
}

#define EMIT(function, text) emit(function, text, sizeof(text) - 1)

// A step describes the instruction that was just emitted.
static void note_step(struct function *function, enum jitscope_step_kind kind, int32_t value)
{
    function->steps[function->step_count++] = (struct jitscope_step){function->size, kind, value};
}

// A line describes the instructions that are about to be.
static void note_line(struct compiler *compiler)
{
    struct function *function = compiler->current;
    if (!function || function->line_count == MOST_LINES)
        fail(compiler, "a statement must be in a function, of at most 63");
    function->lines[function->line_count++] = (struct jitscope_line){
        .offset = function->size, .line = compiler->line, .file = compiler->path};
}

static void end_function(struct compiler *compiler)
{
    struct function *function = compiler->current;
    EMIT(function, "\x5b"); // pop rbx
    note_step(function, JITSCOPE_POP, JITSCOPE_RBX);
    EMIT(function, "\xc3"); // ret

    struct jitscope_function description = {
        .struct_size = sizeof description,
        .name = function->name,
        .code = function->code,
        .code_size = function->size,
        .lines = function->lines,
        .line_count = function->line_count,
        .steps = function->steps,
        .step_count = function->step_count,
    };
    int status = jitscope_announce(compiler->profiler, &description, NULL);
    if (status)
        fprintf(stderr, "profiling %s: %s\n", function->name, jitscope_strerror(status));
    size_t used = function->size + jitscope_room_after(compiler->profiler, &description);
    compiler->free_code += (used + 63) / 64 * 64;
}

static void begin_function(struct compiler *compiler, const char *name)
{
    if (compiler->current)
        end_function(compiler);
    struct function *function = compiler->current ? compiler->current + 1 : compiler->functions;
    if (function == compiler->functions + MOST_FUNCTIONS)
        fail(compiler, "too many functions");
    compiler->current = function;
    snprintf(function->name, sizeof function->name, "%s", name);
    function->code = compiler->free_code;
    note_line(compiler);
    EMIT(function, "\x53"); // push rbx
    note_step(function, JITSCOPE_PUSH, JITSCOPE_RBX);
}

static void compile_spin(struct compiler *compiler, const char *text)
{
    uint32_t turns = (uint32_t)strtoul(text, NULL, 10);
    if (!turns)
        fail(compiler, "spin takes a number above 0");
    note_line(compiler);
    EMIT(compiler->current, "\xbb"); // mov ebx, turns
    emit(compiler->current, &turns, sizeof turns);
    EMIT(compiler->current, "\x0f\xaf\xc0\xff\xcb\x75\xf9"); // imul eax, eax; dec ebx; jnz to imul
}

static void compile_call(struct compiler *compiler, const char *name)
{
    note_line(compiler);
    struct function *caller = compiler->current, *callee = compiler->functions;
    while (callee < caller && strcmp(callee->name, name) != 0)
        callee++;
    if (callee == caller)
        fail(compiler, "a function can call only those before it");
    EMIT(caller, "\xe8"); // call callee
    int32_t distance = (int32_t)(callee->code - (caller->code + caller->size + sizeof distance));
    emit(caller, &distance, sizeof distance);
}

static void compile(struct compiler *compiler, FILE *source)
{
    for (char line[256]; fgets(line, sizeof line, source);) {
        compiler->line++;
        char verb[8], operand[NAME_SIZE];
        int size;
        for (char *rest = line; sscanf(rest, "%7s %31s%n", verb, operand, &size) == 2;
             rest += size) {
            if (strcmp(verb, "fun") == 0)
                begin_function(compiler, operand);
            else if (strcmp(verb, "spin") == 0)
                compile_spin(compiler, operand);
            else if (strcmp(verb, "call") == 0)
                compile_call(compiler, operand);
            else
                fail(compiler, "expected fun, spin or call");
        }
    }
    if (!compiler->current)
        fail(compiler, "there is no function");
    end_function(compiler);
}

int main(int count, char **arguments)
{
    static struct compiler compiler;
    FILE *source = count > 1 ? fopen(arguments[1], "r") : NULL;
    if (!source) {
        fprintf(stderr, "Usage: tiny_jit FILE [SECONDS], where FILE can be read\n");
        return 2;
    }
    compiler.path = arguments[1];
    int status = jitscope_open(NULL, &compiler.profiler);
    if (status)
        fprintf(stderr, "profiling is off: %s\n", jitscope_strerror(status));
    compiler.free_code =
        mmap(NULL, (size_t)MOST_FUNCTIONS * FUNCTION_ROOM, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (compiler.free_code == MAP_FAILED)
        fail(&compiler, "there is no memory for code");
    compile(&compiler, source);
    fclose(source);

    double seconds = count > 2 ? strtod(arguments[2], NULL) : 1;
    while ((double)clock() < seconds * CLOCKS_PER_SEC)
        ((void (*)(void))(uintptr_t)compiler.current->code)();
    jitscope_close(compiler.profiler);
    return 0;
}
