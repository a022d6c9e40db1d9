#include "runtimes/hotspot/blobs.h"

#include "base/clock.h"
#include "runtimes/hotspot/compiled_frames.h"

// Nearly every method calls the runtime's stubs, and hardly any of those is ever freed.
#define STUB_CHECK_INTERVAL (250 * MILLISECOND)

void blobs_deinit(struct blobs *blobs)
{
    vec_each (known, &blobs->known)
        free(known->name);
    vec_deinit(&blobs->known);
    stubs_deinit(&blobs->stubs);
    java_method_deinit(&blobs->method);
    scope_reader_deinit(&blobs->scopes);
    line_table_deinit(&blobs->lines);
    buffer_deinit(&blobs->code);
    buffer_deinit(&blobs->eh_frame);
}

static uint64_t identity_of(const struct code_blob *blob)
{
    const uint64_t parts[] = {blob->start, blob->size, blob->name, blob->compile_id};
    return hash_bytes((struct span){(const char *)parts, sizeof parts});
}

static struct known_blob *remember(struct blobs *blobs, const struct code_blob *blob)
{
    size_t count = vec_count_up_to(&blobs->known, blob.start, blob->start);
    if (!count || blobs->known.items[count - 1].blob.start != blob->start)
        vec_insert(&blobs->known, count++, (struct known_blob){0});
    struct known_blob *known = &blobs->known.items[count - 1];
    if (identity_of(&known->blob) != identity_of(blob)) {
        free(known->name);
        known->name = NULL;
    }
    known->blob = *blob;
    known->read_at = clock_now();
    return known;
}

static struct known_blob *recall(const struct blobs *blobs, uint64_t address)
{
    size_t count = vec_count_up_to(&blobs->known, blob.start, address);
    struct known_blob *known = count ? &blobs->known.items[count - 1] : NULL;
    return known && address - known->blob.start < known->blob.size ? known : NULL;
}

static bool needs_no_check(const struct known_blob *known, uint64_t address)
{
    const struct code_blob *blob = &known->blob;
    // HotSpot never frees the stubs in its list. Other stubs may have such a one inside.
    if (!blob->block)
        return true;
    return !blob->method && blob->frame_size && address == blob->start &&
           clock_now() < known->read_at + STUB_CHECK_INTERVAL;
}

// The result holds until the next call.
static struct known_blob *find_blob(struct blobs *blobs, struct jvm *jvm, uint64_t address)
{
    struct known_blob *known = recall(blobs, address);
    if (known && needs_no_check(known, address))
        return known;
    struct code_cache *cache = &jvm->code_cache;
    struct code_blob blob;
    bool is_unchanged = known && code_cache_read_block(cache, &jvm->vm, known->blob.block, &blob) &&
                        identity_of(&blob) == identity_of(&known->blob);
    // Its last samples are handled after it has exited.
    if (!is_unchanged && !(jvm->has_code_cache && code_cache_find(cache, &jvm->vm, address, &blob)))
        return jvm->is_gone ? known : NULL;
    uint64_t list = jvm_variable(jvm, JVM_STUB_LIST);
    if (!blob.method && list)
        stubs_narrow(&blobs->stubs, &jvm->vm, list, address, &blob);
    return remember(blobs, &blob);
}

bool blobs_find(struct blobs *blobs, struct jvm *jvm, uint64_t address, struct vm_code *code)
{
    jvm_seek_tables(jvm);
    const struct known_blob *known = find_blob(blobs, jvm, address);
    if (!known)
        return false;
    const struct code_blob *blob = &known->blob;
    blobs->last_found = *blob;
    *code = (struct vm_code){blob->start, blob->size, identity_of(blob), blob->frame_size};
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
    struct known_blob *known = find_blob(blobs, jvm, address);
    if (known && !known->name && read_name(blobs, jvm, &known->blob))
        known->name = memory_format("%.*s", SPAN_ARGS(buffer_span(&blobs->method.name)));
    if (!known || !known->name)
        return false;
    buffer_format(name, "%s", known->name);
    *start = known->blob.start;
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
