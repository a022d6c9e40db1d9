// libjitscope-object. It reaches the core only through the public API.
#include "jitscope.h"
#include "lib/sized.h"
#include "symbols/jit_object.h"

enum {
    KNOWN_FLAGS = JITSCOPE_NO_DEBUG_INFO | JITSCOPE_NO_UNWIND_INFO | JITSCOPE_CODE_FROM_OBJECT,
};

struct announcer {
    struct jitscope *profiler;
    struct jitscope_object request;
    struct jit_object object;
    struct line_table table;
    VEC(struct jitscope_line) lines;
    VEC(struct jitscope_inline) inlines;
    struct buffer image, eh_frame;
    int status;
};

static bool is_about_content(int status)
{
    return status == JITSCOPE_BAD_DEBUG_INFO || status == JITSCOPE_BAD_UNWIND_INFO;
}

// That code was not announced matters more than that it lacks something.
static void note(struct announcer *announcer, int status)
{
    if (status &&
        (!announcer->status || (is_about_content(announcer->status) && !is_about_content(status))))
        announcer->status = status;
}

static void add_lines(struct announcer *announcer, const struct object_function *source,
                      struct jitscope_function *function)
{
    if (!jit_object_read_lines(&announcer->object, source, &announcer->table))
        note(announcer, JITSCOPE_BAD_DEBUG_INFO);
    announcer->lines.count = announcer->inlines.count = 0;
    vec_each (call, &announcer->table.calls)
        vec_push(&announcer->inlines, (struct jitscope_inline){call->name.data, call->file.data,
                                                               call->line, call->caller});
    vec_each (entry, &announcer->table.lines)
        vec_push(&announcer->lines, (struct jitscope_line){
                                        .offset = (uint32_t)(entry->address - source->address),
                                        .line = entry->file.size ? entry->line : 0,
                                        .file = entry->file.data,
                                        .inlined = entry->call,
                                    });
    function->lines = announcer->lines.items;
    function->line_count = announcer->lines.count;
    function->inlines = announcer->inlines.items;
    function->inline_count = announcer->inlines.count;
}

static void add_eh_frame(struct announcer *announcer, const struct object_function *source,
                         struct jitscope_function *function)
{
    if (!jit_object_read_eh_frame(&announcer->object, source, &announcer->eh_frame))
        note(announcer, JITSCOPE_BAD_UNWIND_INFO);
    function->eh_frame = announcer->eh_frame.count ? announcer->eh_frame.items : NULL;
    function->eh_frame_size = announcer->eh_frame.count;
    function->eh_frame_address = source->address;
}

static void announce(struct announcer *announcer, const struct object_function *source)
{
    uint32_t flags = announcer->request.flags;
    bool has_final_code = source->code.size &&
                          (!announcer->object.is_relocatable || flags & JITSCOPE_CODE_FROM_OBJECT);
    struct jitscope_function function = {
        .struct_size = sizeof function,
        .name = source->name,
        .code = has_final_code ? source->code.data : NULL,
        .code_size = source->size,
        .address = source->address,
        .tier = announcer->request.tier,
    };
    if (!(flags & JITSCOPE_NO_DEBUG_INFO))
        add_lines(announcer, source, &function);
    if (!(flags & JITSCOPE_NO_UNWIND_INFO))
        add_eh_frame(announcer, source, &function);
    if (announcer->object.has_run_out)
        memory_fail();
    int status = jitscope_announce(announcer->profiler, &function, NULL);
    // Without its relocations, the code differs only in the targets of calls and loads.
    if (status == -EFAULT && source->code.size) {
        function.code = source->code.data;
        status = jitscope_announce(announcer->profiler, &function, NULL);
    }
    note(announcer, status);
}

static int announce_all(struct announcer *announcer)
{
    ON_OUT_OF_MEMORY
        return -ENOMEM;
    const struct jitscope_object *request = &announcer->request;
    buffer_append(&announcer->image, request->data, request->size);
    if (!jit_object_init(&announcer->object, &announcer->image, request->bias))
        return announcer->object.has_run_out ? -ENOMEM : JITSCOPE_BAD_OBJECT;
    // In order of address: perf then keeps every name, even where it lacks room for unwind data.
    vec_each (function, &announcer->object.functions)
        announce(announcer, function);
    return announcer->status;
}

int jitscope_announce_object(struct jitscope *profiler, const struct jitscope_object *given)
{
    if (!profiler)
        return 0;
    struct announcer announcer = {.profiler = profiler};
    struct jitscope_object *request = &announcer.request;
    int status = sized_copy(request, sizeof *request, given);
    if (status)
        return status;
    if (!request->data || request->flags & ~(uint32_t)KNOWN_FLAGS || request->reserved)
        return -EINVAL;
    if (jitscope_outputs(profiler) == JITSCOPE_PERF_MAP)
        request->flags |= JITSCOPE_NO_DEBUG_INFO | JITSCOPE_NO_UNWIND_INFO;

    int caller_errno = errno;
    status = announce_all(&announcer);
    jit_object_deinit(&announcer.object);
    line_table_deinit(&announcer.table);
    vec_deinit(&announcer.lines);
    vec_deinit(&announcer.inlines);
    buffer_deinit(&announcer.eh_frame);
    errno = caller_errno;
    return status;
}
