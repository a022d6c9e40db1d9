#include "runtimes/hotspot/agent/method_cache.h"

#include "runtimes/hotspot/names.h"

void method_cache_clear(struct method_cache *cache)
{
    map_each (slot, &cache->methods)
        free(slot->pointer);
    map_deinit(&cache->methods);
}

static void release(jvmtiEnv *jvmti, void *block)
{
    if (block)
        (*jvmti)->Deallocate(jvmti, block);
}

// What the JVM has allocated for one method, and the text that is made of it.
struct lookup {
    jvmtiEnv *jvmti;
    JNIEnv *jni;
    jclass class;
    char *signature, *name, *descriptor, *file;
    jvmtiLineNumberEntry *lines;
    struct buffer text; // the name and the file, each with its NUL
};

static void lookup_deinit(struct lookup *lookup)
{
    // One event may meet hundreds of classes, and a reference would keep its class loaded.
    if (lookup->class && lookup->jni)
        (*lookup->jni)->DeleteLocalRef(lookup->jni, lookup->class);
    release(lookup->jvmti, lookup->signature);
    release(lookup->jvmti, lookup->name);
    release(lookup->jvmti, lookup->descriptor);
    release(lookup->jvmti, lookup->file);
    release(lookup->jvmti, lookup->lines);
    buffer_deinit(&lookup->text);
}

// The JVM's own want of memory must not be remembered as a method without a file or lines.
static bool succeeds(jvmtiError error)
{
    if (error == JVMTI_ERROR_OUT_OF_MEMORY)
        memory_fail();
    return error == JVMTI_ERROR_NONE;
}

static bool read_text(struct lookup *lookup, jmethodID id)
{
    jvmtiEnv *jvmti = lookup->jvmti;
    if (!succeeds((*jvmti)->GetMethodDeclaringClass(jvmti, id, &lookup->class)) ||
        !succeeds((*jvmti)->GetClassSignature(jvmti, lookup->class, &lookup->signature, NULL)) ||
        !succeeds((*jvmti)->GetMethodName(jvmti, id, &lookup->name, &lookup->descriptor, NULL)))
        return false;
    struct span class_name = span_of(lookup->signature); // as in Ljava/lang/String;
    class_name.size -= span_take_prefix(&class_name, "L") && class_name.size;
    bool has_file = succeeds((*jvmti)->GetSourceFileName(jvmti, lookup->class, &lookup->file));
    java_append_method(&lookup->text, class_name, span_of(lookup->name),
                       span_of(lookup->descriptor));
    buffer_u8(&lookup->text, 0);
    java_append_source_path(&lookup->text, class_name, span_of(has_file ? lookup->file : ""));
    buffer_u8(&lookup->text, 0);
    return true;
}

static int by_index(const void *left, const void *right)
{
    const jvmtiLineNumberEntry *a = left, *b = right;
    return a->start_location != b->start_location ? COMPARE(a->start_location, b->start_location)
                                                  : COMPARE(a->line_number, b->line_number);
}

static struct known_method *read_method(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id)
{
    CLEANUP(lookup_deinit) struct lookup lookup = {.jvmti = jvmti, .jni = jni};
    ON_OUT_OF_MEMORY {
        lookup_deinit(&lookup);
        memory_fail();
    }
    if (!read_text(&lookup, id))
        return NULL;
    jint count = 0;
    if (!succeeds((*jvmti)->GetLineNumberTable(jvmti, id, &count, &lookup.lines)))
        count = 0;
    size_t table_size = (size_t)count * sizeof *lookup.lines;
    struct known_method *method = memory_zeroed(1, sizeof *method + table_size + lookup.text.count);
    method->line_count = (size_t)count;
    if (count)
        memcpy(method->lines, lookup.lines, table_size);
    vec_sort_items(method->lines, method->line_count, sizeof *lookup.lines, by_index);
    method->name = memcpy((char *)method->lines + table_size, lookup.text.items, lookup.text.count);
    method->file = method->name + strlen(method->name) + 1;
    return method;
}

struct known_method *method_cache_get(struct method_cache *cache, jvmtiEnv *jvmti, JNIEnv *jni,
                                      jmethodID id)
{
    struct known_method *method = map_get_pointer(&cache->methods, (uintptr_t)id);
    if (method || !id)
        return method;
    map_make_room(&cache->methods);
    method = read_method(jvmti, jni, id);
    map_set_pointer(&cache->methods, (uintptr_t)id, method);
    return method;
}

uint32_t known_method_line(const struct known_method *method, jint bytecode_index)
{
    struct {
        const jvmtiLineNumberEntry *items;
        size_t count;
    } table = {method->lines, method->line_count};
    size_t count = vec_count_up_to(&table, start_location, MAX(bytecode_index, 0));
    return count && *method->file ? (uint32_t)table.items[count - 1].line_number : 0;
}
