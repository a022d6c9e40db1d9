#include "arch/aarch64/formatter.h"

#include "arch/aarch64/decoder.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <pthread.h>

#define TEXT_OF(number) #number
#define LIBRARY_OF(major) "libcapstone.so." TEXT_OF(major)

// Linking it would double the time that every command takes to start.
static struct {
    __typeof__(cs_open) *open;
    __typeof__(cs_disasm_iter) *disassemble;
    __typeof__(cs_close) *close;
} capstone;

static void load_capstone(void)
{
    void *library = dlopen(LIBRARY_OF(CS_API_MAJOR), RTLD_NOW);
    if (!library)
        return;
    capstone.open = dlsym(library, "cs_open");
    capstone.disassemble = dlsym(library, "cs_disasm_iter");
    capstone.close = dlsym(library, "cs_close");
}

// Capstone 4 predates these, which are in most functions of a distribution that protects branches.
static const char *name_of_protection(uint32_t word)
{
    static const struct {
        uint32_t word;
        const char *name;
    } known[] = {
        {0xd503233f, "paciasp"}, {0xd50323bf, "autiasp"}, {0xd503237f, "pacibsp"},
        {0xd50323ff, "autibsp"}, {0xd50320ff, "xpaclri"}, {0xd65f0bff, "retaa"},
        {0xd65f0fff, "retab"},   {0xd503245f, "bti c"},   {0xd503249f, "bti j"},
        {0xd50324df, "bti jc"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++) {
        if (known[i].word == word)
            return known[i].name;
    }
    return NULL;
}

// A target is the last operand.
static void append_text(const cs_insn *decoded, const char *target, struct buffer *text)
{
    const char *last = strrchr(decoded->op_str, ' ');
    int kept = !target ? INT16_MAX : last ? (int)(last + 1 - decoded->op_str) : 0;
    buffer_format(text, "%s%s%.*s%s", decoded->mnemonic, *decoded->op_str ? " " : "", kept,
                  decoded->op_str, target ? target : "");
}

bool a64_format(struct span code, uint64_t address, enum assembly_syntax syntax, const char *target,
                struct buffer *text)
{
    (void)syntax;
    struct a64_instruction instruction;
    if (!a64_decode_at(code, address, 0, &instruction))
        return false;
    const char *name = name_of_protection(instruction.word);
    if (name) {
        buffer_format(text, "%s", name);
        return true;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_capstone);
    if (!capstone.open) {
        buffer_format(text, ".inst 0x%08x ; install " LIBRARY_OF(CS_API_MAJOR), instruction.word);
        return true;
    }
    csh handle;
    if (capstone.open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK)
        memory_fail();
    const uint8_t *bytes = (const uint8_t *)code.data;
    cs_insn decoded = {0};
    bool is_known = capstone.disassemble(handle, &bytes, &code.size, &address, &decoded);
    capstone.close(&handle);
    if (is_known)
        append_text(&decoded, target, text);
    else
        buffer_format(text, ".inst 0x%08x", instruction.word);
    return true;
}
