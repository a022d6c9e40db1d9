// The code cache as a source. It is asked about one blob at a time, and announces nothing.
#include "base/interner.h"
#include "runtimes/hotspot/jvm.h"
#include "runtimes/hotspot/methods.h"
#include "runtimes/hotspot/x86_64/compiled_frames.h"

struct blob_source {
    struct jit_source base;
    struct jvm *jvm;
    const struct code_blob *blob; // the one being asked about
    struct java_method method;
    struct line_table tier_only;
    struct buffer eh_frame;
};

static void remember(struct jvm *jvm, const struct code_blob *blob)
{
    size_t count = vec_count_up_to(&jvm->known_blobs, start, blob->start);
    if (count && jvm->known_blobs.items[count - 1].start == blob->start)
        jvm->known_blobs.items[count - 1] = *blob;
    else
        vec_insert(&jvm->known_blobs, count, *blob);
}

bool jvm_blobs_find(struct jvm *jvm, uint64_t address, struct code_blob *blob)
{
    if (jvm->has_code_cache && code_cache_find(&jvm->code_cache, &jvm->vm, address, blob)) {
        remember(jvm, blob);
        return true;
    }
    // Its last samples are handled after it has exited.
    size_t count = jvm->is_gone ? vec_count_up_to(&jvm->known_blobs, start, address) : 0;
    if (count)
        *blob = jvm->known_blobs.items[count - 1];
    return count && address - blob->start < blob->size;
}

static bool describe_blob(struct jit_source *base, uint64_t item, bool name_only,
                          struct jit_description *description)
{
    (void)item, (void)name_only;
    struct blob_source *source = CONTAINER_OF(base, struct blob_source, base);
    const struct code_blob *blob = source->blob;
    struct hotspot *vm = &source->jvm->vm;
    if (blob->method ? !java_method_read(&source->method, vm, blob->method)
                     : !hotspot_read_text(vm, blob->name, &source->method.name))
        return false;
    *description = (struct jit_description){blob->start, blob->size,
                                            .name = buffer_span(&source->method.name)};
    if (!blob->method || !vm->access->read(vm->access, blob->start, blob->size, &base->scratch))
        return true;
    description->bytes = buffer_span(&base->scratch);
    compiled_frames_describe(description->bytes, blob->start, blob->frame_size, &source->eh_frame);
    description->eh_frame = (struct eh_frame){buffer_span(&source->eh_frame), blob->start};
    source->tier_only.tier = span_of(blob->tier ? blob->tier : "");
    description->lines = &source->tier_only;
    return true;
}

static void deinit_source(struct jit_source *base)
{
    struct blob_source *source = CONTAINER_OF(base, struct blob_source, base);
    java_method_deinit(&source->method);
    buffer_deinit(&source->eh_frame);
}

static const struct jit_source_kind blob_source_kind = {
    .describe = describe_blob,
    .deinit = deinit_source,
};

struct jit_function *jvm_blobs_function(struct jvm *jvm, struct profile *profile,
                                        const struct code_blob *blob)
{
    if (!jvm->blobs)
        jvm->blobs = jit_source_create(&blob_source_kind, sizeof(struct blob_source), -1,
                                       span_of("the code cache"), NULL, 0);
    if (!jvm->blobs)
        return NULL;
    struct blob_source *source = CONTAINER_OF(jvm->blobs, struct blob_source, base);
    source->base.runtime = &hotspot_runtime;
    source->jvm = jvm;
    source->blob = blob;
    const uint64_t identity[] = {blob->start, blob->size, blob->name, blob->compile_id};
    struct announcement announcement = {
        .source = jvm->blobs,
        .item = hash_bytes((struct span){(const char *)identity, sizeof identity}),
    };
    return jit_source_function(&announcement, profile);
}
