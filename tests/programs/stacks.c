// Spends SECONDS in `spin`, on a stack that begins in an unusual way or in code that has moved.
// Usage: stacks thread|ucontext|null-return|linked|moved|orphan|brief SECONDS
#include "cpu_time.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __clang__
#define KEPT __attribute__((noinline)) static
#else
#define KEPT __attribute__((noipa)) static
#endif

enum { STACK_SIZE = 256 << 10, HUGE_PAGE = 2 << 20, COUNT = 500 };

static double seconds;

KEPT void spin(uint64_t turns)
{
    for (volatile uint64_t turn = turns; turn; turn--) {
    }
}

KEPT int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

// Sorting and printing pass through large functions of the C library.
KEPT void *work(void *result)
{
    int numbers[COUNT];
    char text[64];
    FOR_CPU_SECONDS (seconds) {
        spin(next_slice());
        for (int i = 0; i < COUNT; i++)
            numbers[i] = i * 7919 % 1009 + snprintf(text, sizeof text, "%d %f", i, i / 7.0);
        qsort(numbers, COUNT, sizeof *numbers, compare);
    }
    return result;
}

KEPT void begins(void)
{
    work(NULL);
    exit(0);
}

static char *new_stack(void)
{
    char *bottom =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return bottom + STACK_SIZE;
}

// As wasmtime does, it says that its caller's frame is wherever a word of its own points.
void linked_start(void (*function)(void), char *stack);
__asm__(".text\n.globl linked_start\n.type linked_start, @function\nlinked_start:\n"
        ".cfi_startproc\nmov %rsp, -16(%rsi)\nlea -16(%rsi), %rsp\n"
        ".cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8\ncall *%rdi\nud2\n.cfi_endproc\n"
        ".size linked_start, . - linked_start");

#ifdef __GLIBC__
static void run_in_context(void)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = new_stack() - STACK_SIZE, .ss_size = STACK_SIZE};
    makecontext(&context, begins, 0);
    setcontext(&context);
}
#endif

#ifdef HAS_HUGE_TEXT
KEPT __attribute__((aligned(HUGE_PAGE), section("huge_text"))) void moved(uint64_t turns)
{
    for (volatile uint64_t turn = turns; turn; turn--) {
    }
}
__asm__(".pushsection huge_text, 1, \"ax\"\n.skip 2 << 20\n.popsection");

static void run_moved(void)
{
    char *copy = malloc(HUGE_PAGE), *place = (char *)(uintptr_t)moved;
    memcpy(copy, place, HUGE_PAGE);
    if (mmap(place, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
             0) != place)
        abort();
    memcpy(place, copy, HUGE_PAGE);
    free(copy);
    mprotect(place, HUGE_PAGE, PROT_READ | PROT_EXEC);
    FOR_CPU_SECONDS (seconds)
        moved(4 * next_slice());
}
#endif

KEPT void *lasts_briefly(void *length)
{
    while (cpu_seconds() < *(const double *)length)
        spin(2000);
    return NULL;
}

KEPT void lasts_long(double length)
{
    FOR_CPU_SECONDS (length)
        spin(2000);
}

// Threads of the given length take half of the time, and the first thread the other half.
static void run_brief_threads(double length)
{
    for (int i = 0; i < (int)(seconds / 2 / length); i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, lasts_briefly, &length);
        pthread_join(thread, NULL);
    }
    lasts_long(seconds / 2);
}

int main(int count, char **arguments)
{
    const char *scenario = count > 2 ? arguments[1] : "";
    seconds = count > 2 ? strtod(arguments[2], NULL) : 0;
    pthread_t thread;
    if (strcmp(scenario, "thread") == 0 && pthread_create(&thread, NULL, work, NULL) == 0)
        return pthread_join(thread, NULL) || work(NULL);
    if (strcmp(scenario, "orphan") == 0 && pthread_create(&thread, NULL, work, NULL) == 0)
        pthread_exit(NULL);
    if (strcmp(scenario, "null-return") == 0)
        __asm__ volatile("mov %0, %%rsp; push $0; jmp *%1" : : "r"(new_stack()), "r"(begins));
    if (strcmp(scenario, "linked") == 0)
        linked_start(begins, new_stack());
    if (strcmp(scenario, "brief") == 0 && count > 3)
        run_brief_threads(strtod(arguments[3], NULL));
#ifdef __GLIBC__
    if (strcmp(scenario, "ucontext") == 0)
        run_in_context();
#endif
#ifdef HAS_HUGE_TEXT
    if (strcmp(scenario, "moved") == 0)
        run_moved();
#endif
    return 0;
}
