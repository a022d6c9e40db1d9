#include "runtimes/hotspot/agent/compiled_method.h"

#include "runtimes/hotspot/compiled_frames.h"

#include <dlfcn.h>
#include <jvmticmlr.h>
#include <sys/uio.h>
#include <unistd.h>

// A JVM that loads classes for ever must not make the agent grow for ever.
enum { MOST_KNOWN_METHODS = 100000, ENOUGH_AGREEMENTS = 64 };

void method_describer_forget(struct method_describer *describer)
{
    method_cache_clear(&describer->methods);
    map_deinit(&describer->announced);
    map_deinit(&describer->call_numbers);
    vec_deinit(&describer->lines);
    vec_deinit(&describer->inlines);
    buffer_deinit(&describer->eh_frame);
}

// Through the kernel at first, so that a layout which this agent misunderstands cannot crash the
// JVM.
static bool read_own_memory(struct hotspot_access *access, uint64_t address, size_t size,
                            struct buffer *bytes)
{
    bytes->count = 0;
    if (CONTAINER_OF(access, struct method_describer, access)->agreement_count >=
        ENOUGH_AGREEMENTS) {
        buffer_append(bytes, (const void *)(uintptr_t)address, size);
        return true;
    }
    vec_reserve(bytes, size);
    struct iovec local = {bytes->items, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    bytes->count = (size_t)MAX(got, 0);
    return got > 0;
}

static uint64_t find_export(struct hotspot_access *access, const char *symbol)
{
    return (uintptr_t)dlsym(CONTAINER_OF(access, struct method_describer, access)->library, symbol);
}

static bool find_blob(struct method_describer *describer, jvmtiEnv *jvmti, struct span code,
                      struct code_blob *blob)
{
    if (!describer->has_sought_vm) {
        describer->access = (struct hotspot_access){read_own_memory, find_export};
        Dl_info home;
        describer->library =
            dladdr(*jvmti, &home) ? dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        describer->has_vm = describer->library &&
                            hotspot_init(&describer->vm, &describer->access) &&
                            code_cache_init(&describer->code_cache, &describer->vm);
        describer->has_sought_vm = true; // only now, since running out of memory is no answer
    }
    bool agrees =
        describer->has_vm &&
        code_cache_find(&describer->code_cache, &describer->vm, (uintptr_t)code.data, blob) &&
        blob->method && blob->start == (uintptr_t)code.data && blob->size >= code.size;
    describer->agreement_count = agrees ? describer->agreement_count + 1 : 0;
    return agrees;
}

struct chain_reader {
    struct method_describer *describer;
    jvmtiEnv *jvmti;
    JNIEnv *jni;
};

static uint32_t number_call(struct method_describer *describer, struct jitscope_inline call)
{
    uint64_t key = (uintptr_t)call.name * 0x9e3779b97f4a7c15 ^ map_pair_key(call.caller, call.line);
    uint64_t number = map_get(&describer->call_numbers, key);
    const struct jitscope_inline *known = number ? &describer->inlines.items[number - 1] : NULL;
    if (known && known->name == call.name && known->line == call.line &&
        known->caller == call.caller)
        return (uint32_t)number;
    vec_push(&describer->inlines, call);
    map_set(&describer->call_numbers, key, describer->inlines.count);
    return (uint32_t)describer->inlines.count;
}

// The JVM lists the frames innermost first.
static struct jitscope_line read_chain(const struct chain_reader *reader, const PCStackInfo *place)
{
    struct jitscope_line entry = {0};
    for (jint i = place->numstackframes; i-- > 0;) {
        const struct known_method *method = method_cache_get(
            &reader->describer->methods, reader->jvmti, reader->jni, place->methods[i]);
        if (!method)
            break;
        if (i < place->numstackframes - 1)
            entry.inlined =
                number_call(reader->describer, (struct jitscope_inline){method->name, entry.file,
                                                                        entry.line, entry.inlined});
        entry.file = method->file;
        entry.line = known_method_line(method, place->bcis[i]);
    }
    return entry;
}

static void add_line(struct method_describer *describer, struct jitscope_line entry)
{
    const struct jitscope_line *last = describer->lines.count ? vec_last(&describer->lines) : NULL;
    if (!last || last->line != entry.line || last->inlined != entry.inlined)
        vec_push(&describer->lines, entry);
}

// A record's address is the end of the code that it describes.
static void read_lines(const struct chain_reader *reader, const struct compiled_method *method)
{
    const jvmtiCompiledMethodLoadRecordHeader *header = method->compile_info;
    while (header && header->kind != JVMTI_CMLR_INLINE_INFO)
        header = header->next;
    const jvmtiCompiledMethodLoadInlineRecord *record = (const void *)header;
    uint32_t start = 0;
    for (jint i = 0; record && i < record->numpcs; i++) {
        size_t end = (uintptr_t)record->pcinfo[i].pc - (uintptr_t)method->code.data;
        if (end <= start || end > method->code.size)
            continue;
        struct jitscope_line entry = read_chain(reader, &record->pcinfo[i]);
        entry.offset = start;
        add_line(reader->describer, entry);
        start = (uint32_t)end;
    }
    if (start)
        add_line(reader->describer, (struct jitscope_line){.offset = start});
}

bool method_describer_describe(struct method_describer *describer, jvmtiEnv *jvmti,
                               const struct compiled_method *method,
                               struct jitscope_function *function)
{
    if (describer->methods.methods.count + describer->announced.count > MOST_KNOWN_METHODS)
        method_describer_forget(describer);
    struct code_blob blob;
    bool has_blob = find_blob(describer, jvmti, method->code, &blob);
    // Replaying what exists overlaps with the events for what is new.
    if (has_blob && map_get(&describer->announced, blob.start) == blob.compile_id + UINT64_C(1))
        return false;

    struct chain_reader reader = {describer, jvmti, NULL};
    (*describer->java)->GetEnv(describer->java, (void **)&reader.jni, JNI_VERSION_1_2);
    const struct known_method *known =
        method_cache_get(&describer->methods, jvmti, reader.jni, method->id);
    if (!known)
        return false;
    describer->lines.count = describer->inlines.count = 0;
    map_deinit(&describer->call_numbers);
    read_lines(&reader, method);
    *function = (struct jitscope_function){
        .struct_size = sizeof *function,
        .name = known->name,
        .code = method->code.data,
        .code_size = method->code.size,
        .lines = describer->lines.items,
        .line_count = describer->lines.count,
        .inlines = describer->inlines.items,
        .inline_count = describer->inlines.count,
    };
    if (!has_blob)
        return true;

    // The event leaves out the handlers at the end, which deoptimised frames return to.
    map_set(&describer->announced, blob.start, blob.compile_id + UINT64_C(1));
    function->code_size = blob.size;
    function->tier = blob.tier;
    compiled_frames_describe((struct span){method->code.data, blob.size}, blob.start,
                             blob.frame_size, &describer->eh_frame);
    function->eh_frame = describer->eh_frame.items;
    function->eh_frame_size = describer->eh_frame.count;
    function->eh_frame_address = blob.start;
    return true;
}
