#include "runtimes/python/reader.h"

#include "runtimes/python/functions.h"

// From 3.12 on, each evaluator begins with a frame that it owns itself, and that runs nothing.
enum { OWNED_BY_EVALUATOR = 3 };

static void *load(const struct module *module)
{
    struct python_layout layout;
    python_layout_init(&layout, module);
    return memory_copy(&layout, sizeof layout);
}

static void *attach(const void *layout, struct vm_access access)
{
    return python_objects_create(layout, access);
}

static void detach(void *vm)
{
    python_objects_destroy(vm);
}

static bool is_entry(void *vm, const struct vm_frame *frame)
{
    const struct python_layout *layout = ((struct python_objects *)vm)->layout;
    uint8_t mark = (uint8_t)(frame->values[VM_DETAILS] >> (32 + layout->at[FRAME_ENTRY] % 4 * 8));
    return layout->minor < 11 || (layout->minor == 11 ? mark : mark >= OWNED_BY_EVALUATOR);
}

static void symbolize(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    struct python_objects *objects = vm;
    if (objects->layout->minor < 12 || !is_entry(vm, frame))
        python_functions_symbolize(objects, frame, sink);
}

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    (void)profile;
    uint32_t minor = ((struct python_objects *)vm)->layout->minor;
    AUTO_FREE char *build = memory_format("%s3.%u", minor < 9 ? "before " : "", MAX(minor, 9));
    stack_reader_report(vm, host, "Python", build,
                        minor >= 12 ? "3.9 to 3.14. Use `jitscope record --setup -- COMMAND`."
                                    : "3.9 to 3.14.");
}

const struct runtime_reader python_reader = {
    .load = load,
    .attach = attach,
    .detach = detach,
    .stack = stack_reader_stack,
    .is_entry = is_entry,
    .symbolize = symbolize,
    .forget_functions = stack_reader_forget_functions,
    .report_problems = report_problems,
};
