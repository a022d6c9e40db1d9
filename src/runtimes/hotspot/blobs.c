#include "runtimes/hotspot/blobs.h"

#include "runtimes/hotspot/x86_64/compiled_frames.h"

void blobs_deinit(struct blobs *blobs)
{
    vec_deinit(&blobs->known);
    stubs_deinit(&blobs->stubs);
    java_method_deinit(&blobs->method);
    scope_reader_deinit(&blobs->scopes);
    line_table_deinit(&blobs->lines);
    buffer_deinit(&blobs->code);
    buffer_deinit(&blobs->eh_frame);
}

static void remember(struct blobs *blobs, const struct code_blob *blob)
{
    size_t count = vec_count_up_to(&blobs->known, start, blob->start);
    if (count && blobs->known.items[count - 1].start == blob->start)
        blobs->known.items[count - 1] = *blob;
    else
        vec_insert(&blobs->known, count, *blob);
}

static bool find_blob(struct blobs *blobs, struct jvm *jvm, uint64_t address,
                      struct code_blob *blob)
{
    if (jvm->has_code_cache && code_cache_find(&jvm->code_cache, &jvm->vm, address, blob)) {
        uint64_t list = jvm_variable(jvm, JVM_STUB_LIST);
        if (!blob->method && list)
            stubs_narrow(&blobs->stubs, &jvm->vm, list, address, blob);
        remember(blobs, blob);
        return true;
    }
    // Its last samples are handled after it has exited.
    size_t count = jvm->is_gone ? vec_count_up_to(&blobs->known, start, address) : 0;
    if (count)
        *blob = blobs->known.items[count - 1];
    return count && address - blob->start < blob->size;
}

bool blobs_find(struct blobs *blobs, struct jvm *jvm, uint64_t address, struct vm_code *code)
{
    jvm_seek_tables(jvm);
    const struct code_blob *blob = &blobs->last_found;
    if (!find_blob(blobs, jvm, address, &blobs->last_found))
        return false;
    const uint64_t identity[] = {blob->start, blob->size, blob->name, blob->compile_id};
    *code = (struct vm_code){blob->start, blob->size,
                             hash_bytes((struct span){(const char *)identity, sizeof identity}),
                             blob->frame_size};
    return true;
}

static bool read_name(struct blobs *blobs, struct jvm *jvm, const struct code_blob *blob)
{
    return blob->method ? java_method_read(&blobs->method, &jvm->vm, blob->method)
                        : hotspot_read_text(&jvm->vm, blob->name, &blobs->method.name);
}

bool blobs_name(struct blobs *blobs, struct jvm *jvm, uint64_t address, struct buffer *name,
                uint64_t *start)
{
    struct code_blob blob;
    if (!find_blob(blobs, jvm, address, &blob) || !read_name(blobs, jvm, &blob))
        return false;
    buffer_append(name, blobs->method.name.items, blobs->method.name.count);
    *start = blob.start;
    return true;
}

bool blobs_describe_last(struct blobs *blobs, struct jvm *jvm, struct jit_description *description)
{
    const struct code_blob *blob = &blobs->last_found;
    if (!read_name(blobs, jvm, blob))
        return false;
    *description =
        (struct jit_description){blob->start, blob->size, .name = buffer_span(&blobs->method.name)};
    if (!blob->method || !jvm->access.read(&jvm->access, blob->start, blob->size, &blobs->code))
        return true;
    description->bytes = buffer_span(&blobs->code);
    compiled_frames_describe(description->bytes, blob->start, blob->frame_size, &blobs->eh_frame);
    description->eh_frame = (struct eh_frame){buffer_span(&blobs->eh_frame), blob->start};
    line_table_clear(&blobs->lines);
    blobs->lines.tier = span_of(blob->tier ? blob->tier : "");
    blobs->lines.definition.file = buffer_span(&blobs->method.file);
    scope_reader_read(&blobs->scopes, &jvm->vm, blob, &blobs->lines);
    blobs->lines.is_coarse &= blobs->method.bytecode_count > 0;
    description->lines = &blobs->lines;
    return true;
}
