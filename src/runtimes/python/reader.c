#include "runtimes/python/reader.h"

#include "runtimes/python/functions.h"

// From 3.12 on, each evaluator begins with a frame that it owns itself, and that runs nothing.
enum { OWNED_BY_EVALUATOR = 3, FEWEST_TO_JUDGE = 50 };

struct attached_python {
    struct vm_stack stack;
    struct python_objects objects;
    struct python_functions functions;
};

static void *load(const struct module *module)
{
    struct python_layout layout;
    python_layout_init(&layout, module);
    return memory_copy(&layout, sizeof layout);
}

static void *attach(const void *layout, struct vm_access access)
{
    struct attached_python *python = memory_zeroed(1, sizeof *python);
    python_objects_init(&python->objects, layout, access.memory);
    python->functions.objects = &python->objects;
    python->stack = python->objects.layout->stack;
    python->stack.root += access.bias;
    python->stack.evaluator += access.bias;
    return python;
}

static void forget_functions(void *vm)
{
    python_functions_clear(&((struct attached_python *)vm)->functions);
}

static void detach(void *vm)
{
    forget_functions(vm);
    python_objects_deinit(&((struct attached_python *)vm)->objects);
    free(vm);
}

static const struct vm_stack *stack(void *vm)
{
    struct attached_python *python = vm;
    return python->objects.layout->is_known ? &python->stack : NULL;
}

static bool is_entry(void *vm, const struct vm_frame *frame)
{
    const struct python_layout *layout = ((struct attached_python *)vm)->objects.layout;
    uint8_t mark = (uint8_t)(frame->values[VM_DETAILS] >> (32 + layout->at[FRAME_ENTRY] % 4 * 8));
    return layout->minor < 11 || (layout->minor == 11 ? mark : mark >= OWNED_BY_EVALUATOR);
}

static void symbolize(void *vm, const struct vm_frame *frame, struct frame_sink *sink)
{
    struct attached_python *python = vm;
    if (python->objects.layout->minor < 12 || !is_entry(vm, frame))
        python_functions_symbolize(&python->functions, frame, sink);
}

static void report_problems(void *vm, struct vm_host *host, struct profile *profile)
{
    struct attached_python *python = vm;
    const struct python_layout *layout = python->objects.layout;
    const struct python_functions *functions = &python->functions;
    (void)profile;
    python_read_word(&python->objects, python->stack.root);
    const char *way_out = layout->minor >= 12 ? " Use `jitscope record --setup -- COMMAND`." : "";
    if (python->objects.is_denied)
        host->advise(host,
                     memory_format("Reading the memory of Python process %d was not permitted. "
                                   "Record as root, or let `jitscope record -- COMMAND` start it.",
                                   host->target->pid));
    else if (!layout->is_known ||
             (!functions->named_count && functions->unnamed_count > FEWEST_TO_JUDGE))
        host->advise(host, memory_format("jitscope cannot read this build of Python %s3.%u. It "
                                         "knows the usual builds of " KNOWN_PYTHON_VERSIONS ".%s",
                                         layout->minor < 9 ? "before " : "", MAX(layout->minor, 9),
                                         way_out));
}

const struct runtime_reader python_reader = {
    .load = load,
    .attach = attach,
    .detach = detach,
    .stack = stack,
    .is_entry = is_entry,
    .symbolize = symbolize,
    .forget_functions = forget_functions,
    .report_problems = report_problems,
};
