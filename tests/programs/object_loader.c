// Loads ELF objects one after another, each in the place of the last, and runs each one's first
// function. Their code must need no relocations.
// Usage: object_loader gdb|gdb-loop|library [flags=N] SECONDS OBJECT...
#include "cpu_time.h"

#include <jitscope.h>

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ROOM = 1 << 20 };

struct entry {
    struct entry *next, *previous;
    const void *object;
    uint64_t size;
};

// Not exported, as in a program that links LLVM statically.
static volatile struct {
    uint32_t version, action;
    struct entry *relevant, *first;
} descriptor __asm__("__jit_debug_descriptor") __attribute__((used)) = {.version = 1};

static _Alignas(16) char image[ROOM];

// Returns the bias. A relocatable object is given its addresses instead.
static uint64_t load(char *code)
{
    const Elf64_Ehdr *header = (void *)image;
    Elf64_Shdr *sections = (void *)(image + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++) {
        if (!(sections[i].sh_flags & SHF_EXECINSTR) || !sections[i].sh_size)
            continue;
        memcpy(code, image + sections[i].sh_offset, sections[i].sh_size);
        if (header->e_type != ET_REL)
            return (uintptr_t)code - sections[i].sh_addr;
        sections[i].sh_addr = (uintptr_t)code;
        break;
    }
    return 0;
}

__attribute__((noinline)) static void run(void *code, double seconds)
{
    FOR_CPU_SECONDS (seconds)
        ((void (*)(uint64_t))code)(next_slice());
}

int main(int count, char **arguments)
{
    const char *mode = *++arguments;
    uint32_t flags = 0;
    if (count > 2 && strncmp(arguments[1], "flags=", strlen("flags=")) == 0)
        flags = (uint32_t)strtoul(*++arguments + strlen("flags="), NULL, 10);
    double seconds = strtod(*++arguments, NULL);
    struct jitscope *profiler = NULL;
    if (strcmp(mode, "library") == 0)
        jitscope_open(NULL, &profiler);
    char *code =
        mmap(NULL, ROOM, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    while (*++arguments) {
        // A leading "-" hides an object from everyone.
        int is_hidden = **arguments == '-';
        FILE *file = fopen(*arguments + is_hidden, "r");
        size_t size = fread(image, 1, sizeof image, file);
        fclose(file);
        struct jitscope_object object = {sizeof object, image, size, load(code), .flags = flags};
        static struct entry entry;
        entry = (struct entry){strcmp(mode, "gdb-loop") == 0 ? &entry : NULL, NULL, image, size};
        if (profiler) {
            printf("%d\n", jitscope_announce_object(profiler, &object));
        } else if (!is_hidden) {
            descriptor.action = 1;
            descriptor.first = descriptor.relevant = &entry;
        }
        run(code, seconds);
        descriptor.action = 2;
        descriptor.first = NULL;
    }
    jitscope_close(profiler);
    return 0;
}
