// Eclipse OpenJ9. It is only recognised, so that its user learns why no Java method has a name.
#include "runtimes/common/runtime.h"

static void *load(const struct module *module)
{
    (void)module;
    return memory_zeroed(1, 1);
}

static void *attach(const void *layout, struct vm_access access)
{
    (void)access;
    return memory_copy(layout, 1);
}

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    (void)vm;
    if (host->sample_count)
        profile_warn(
            profile, "OpenJ9",
            "JVM %d is OpenJ9, and jitscope reads only HotSpot, so its stacks have only "
            "native frames. Start it with `-Xjit:perfTool` for the names of compiled methods.",
            host->target->pid);
}

const struct runtime openj9_runtime = {
    .name = "OpenJ9",
    .exported_symbol = "J9_CreateJavaVM",
    .reader =
        &(const struct runtime_reader){load, attach, free, .report_problems = report_problems},
    .vocabulary.modules = STRINGS("libj9*"),
};
