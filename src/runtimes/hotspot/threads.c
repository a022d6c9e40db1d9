#include "runtimes/hotspot/threads.h"

#include "base/text.h"

enum { WORD = sizeof(uint64_t), MOST_THREADS = 1 << 16, LONGEST_NAME = 1024, CODER_UTF16 = 1 };

void java_threads_deinit(struct java_threads *threads)
{
    map_deinit(&threads->by_id);
}

static uint32_t id_of(struct hotspot *vm, uint64_t thread)
{
    uint64_t part = hotspot_read(vm, thread, VM_THREAD_SYSTEM_PART, WORD);
    return part ? (uint32_t)hotspot_read(vm, part, VM_SYSTEM_THREAD_ID, sizeof(uint32_t)) : 0;
}

static bool note_thread(struct java_threads *threads, struct hotspot *vm, uint64_t thread,
                        uint32_t wanted)
{
    uint32_t id = id_of(vm, thread);
    map_set(&threads->by_id, id, thread);
    return id == wanted;
}

// The newest come first, since that is nearly always what is sought.
static uint64_t find_thread(struct java_threads *threads, struct hotspot *vm, uint32_t tid)
{
    uint64_t thread = map_get(&threads->by_id, tid);
    if (thread && id_of(vm, thread) == tid)
        return thread;
    if (threads->by_id.count > MOST_THREADS)
        map_deinit(&threads->by_id);
    if (!hotspot_has(vm, VM_THREAD_LIST)) {
        thread = hotspot_read(vm, 0, VM_FIRST_THREAD, WORD);
        for (size_t left = MOST_THREADS; thread && !note_thread(threads, vm, thread, tid); left--)
            thread = left ? hotspot_read(vm, thread, VM_THREAD_NEXT, WORD) : 0;
        return thread;
    }
    uint64_t list = hotspot_read(vm, 0, VM_THREAD_LIST, WORD);
    uint64_t array = hotspot_read(vm, list, VM_LIST_THREADS, WORD);
    uint64_t count = hotspot_read(vm, list, VM_LIST_LENGTH, sizeof(uint32_t));
    for (size_t i = MIN(count, MOST_THREADS); i-- > 0;) {
        thread = hotspot_read_at(vm, array + i * WORD, WORD);
        if (note_thread(threads, vm, thread, tid))
            return thread;
    }
    return 0;
}

// The generational ZGC keeps its marks in the low bits. The address begins above the one that is
// set of bits 12 to 15.
static uint64_t without_marks(struct hotspot *vm, uint64_t pointer)
{
    if (!hotspot_read_flag(vm, "UseZGC").is_on)
        return pointer;
    struct hotspot_flag generational = hotspot_read_flag(vm, "ZGenerational");
    if (generational.address ? !generational.is_on : hotspot_version(vm) < 21)
        return pointer;
    return pointer >> (12 + __builtin_ffs((int)(pointer >> 12 & 0xf)));
}

static uint64_t read_reference(struct jvm *jvm, uint64_t object, enum jvm_variable field)
{
    struct hotspot *vm = &jvm->vm;
    uint64_t address = object + hotspot_read_at(vm, jvm_variable(jvm, field), sizeof(uint32_t));
    if (!hotspot_read_flag(vm, "UseCompressedOops").is_on)
        return without_marks(vm, hotspot_read_at(vm, address, WORD));
    uint64_t narrow = hotspot_read_at(vm, address, sizeof(uint32_t));
    return narrow ? hotspot_read(vm, 0, VM_REFERENCE_BASE, WORD) +
                        (narrow << hotspot_read(vm, 0, VM_REFERENCE_SHIFT, 1) % 8)
                  : 0;
}

// JDK 8 has an array of UTF-16. Later ones have an array of bytes, and say how it is encoded.
static bool read_string(struct jvm *jvm, uint64_t string, struct buffer *text)
{
    struct hotspot *vm = &jvm->vm;
    uint64_t array = read_reference(jvm, string, JVM_STRING_VALUE_OFFSET);
    uint64_t header = hotspot_read_flag(vm, "UseCompactObjectHeaders").is_on      ? 8
                      : hotspot_read_flag(vm, "UseCompressedClassPointers").is_on ? 12
                                                                                  : 16;
    uint64_t size = hotspot_read_at(vm, array + header, sizeof(uint32_t));
    uint64_t start = header + (header == 16 && hotspot_version(vm) < 23 ? WORD : sizeof(uint32_t));
    uint64_t coder = jvm_variable(jvm, JVM_STRING_CODER_OFFSET);
    bool is_wide =
        !coder || hotspot_read_at(vm, string + hotspot_read_at(vm, coder, sizeof(uint32_t)), 1) ==
                      CODER_UTF16;
    AUTO_BUFFER units = {0};
    if (!array || !size || size > LONGEST_NAME ||
        !vm->access->read(vm->access, array + start, coder ? size : 2 * size, &units))
        return false;
    text_append_decoded(text, buffer_span(&units), is_wide ? "UTF-16LE" : "ISO-8859-1");
    return true;
}

bool java_threads_read_name(struct java_threads *threads, struct jvm *jvm, uint32_t tid,
                            struct buffer *name)
{
    struct hotspot *vm = &jvm->vm;
    if (!jvm->has_interpreter || !jvm_variable(jvm, JVM_THREAD_NAME_OFFSET) ||
        !jvm_variable(jvm, JVM_STRING_VALUE_OFFSET))
        return false;
    uint64_t thread = find_thread(threads, vm, tid);
    uint64_t object = thread ? hotspot_read(vm, thread, VM_THREAD_OBJECT, WORD) : 0;
    // From JDK 16 on, that is only a handle.
    if (object && hotspot_version(vm) >= 16)
        object = without_marks(vm, hotspot_read_at(vm, object, WORD));
    uint64_t string = object ? read_reference(jvm, object, JVM_THREAD_NAME_OFFSET) : 0;
    return string && read_string(jvm, string, name);
}
