#include "arch/table.h"

#include "arch/aarch64/aarch64.h"
#include "arch/host.h"
#include "arch/x86_64/x86_64.h"

static const struct arch *const processors[] = {&x86_64_arch, &aarch64_arch};

const struct arch *arch_named(struct span name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(processors); i++) {
        if (span_is(name, processors[i]->name))
            return processors[i];
    }
    return NULL;
}

const struct arch *arch_of_machine(unsigned elf_machine)
{
    for (size_t i = 0; i < ARRAY_LENGTH(processors); i++) {
        if (processors[i]->elf_machine == elf_machine)
            return processors[i];
    }
    return NULL;
}

const struct arch *arch_of_host(void)
{
    return arch_of_machine(ELF_MACHINE);
}
