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

// Appends the name and the file, each with its NUL.
static bool read_text(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id, struct buffer *text)
{
    jclass class = NULL;
    char *signature = NULL, *name = NULL, *descriptor = NULL, *file = NULL;
    bool is_known =
        (*jvmti)->GetMethodDeclaringClass(jvmti, id, &class) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetMethodName(jvmti, id, &name, &descriptor, NULL) == JVMTI_ERROR_NONE;
    if (is_known) {
        struct span class_name = span_of(signature); // as in Ljava/lang/String;
        class_name.size -= span_take_prefix(&class_name, "L") && class_name.size;
        (*jvmti)->GetSourceFileName(jvmti, class, &file);
        java_append_method(text, class_name, span_of(name), span_of(descriptor));
        buffer_u8(text, 0);
        java_append_source_path(text, class_name, span_of(file ? file : ""));
        buffer_u8(text, 0);
    }
    // One event may meet hundreds of classes, and a reference would keep its class loaded.
    if (class && jni)
        (*jni)->DeleteLocalRef(jni, class);
    release(jvmti, signature);
    release(jvmti, name);
    release(jvmti, descriptor);
    release(jvmti, file);
    return is_known;
}

static int by_index(const void *left, const void *right)
{
    const jvmtiLineNumberEntry *a = left, *b = right;
    return a->start_location != b->start_location ? COMPARE(a->start_location, b->start_location)
                                                  : COMPARE(a->line_number, b->line_number);
}

static struct known_method *read_method(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id)
{
    AUTO_BUFFER text = {0};
    unsigned failure_count = memory_failure_count();
    if (!read_text(jvmti, jni, id, &text) || memory_failure_count() != failure_count)
        return NULL;
    jint count = 0;
    jvmtiLineNumberEntry *lines = NULL;
    if ((*jvmti)->GetLineNumberTable(jvmti, id, &count, &lines) != JVMTI_ERROR_NONE)
        count = 0;
    size_t table_size = (size_t)count * sizeof *lines;
    struct known_method *method = memory_zeroed(1, sizeof *method + table_size + text.count);
    if (method) {
        method->line_count = (size_t)count;
        if (count)
            memcpy(method->lines, lines, table_size);
        vec_sort_items(method->lines, method->line_count, sizeof *lines, by_index);
        method->name = memcpy((char *)method->lines + table_size, text.items, text.count);
        method->file = method->name + strlen(method->name) + 1;
    }
    release(jvmti, lines);
    return method;
}

const struct known_method *method_cache_get(struct method_cache *cache, jvmtiEnv *jvmti,
                                            JNIEnv *jni, jmethodID id)
{
    struct known_method *method = map_get_pointer(&cache->methods, (uintptr_t)id);
    if (method || !id)
        return method;
    method = read_method(jvmti, jni, id);
    if (method && !map_set_pointer(&cache->methods, (uintptr_t)id, method)) {
        free(method);
        return NULL;
    }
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
