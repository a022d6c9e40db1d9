#include "runtimes/hotspot/probe_hits.h"

#include "runtimes/hotspot/compiled_frames.h"

enum { ACTION_BITS = 3, REASON_MASK = 31, COUNTERS_NAME = 32, MOST_COLLECTORS = 16 };

// A request that is not negative is the index of a class that was not loaded yet.
void probe_hits_read_trap(const struct probe_hit *hit, struct vm_deoptimization *deoptimization)
{
    int32_t request = (int32_t)hit->arguments[1];
    if (request < 0)
        deoptimization->reason = ~request >> ACTION_BITS & REASON_MASK;
    else
        deoptimization->other_reason = "unloaded";
    deoptimization->address = compiled_frames_find_trap(hit->stack) - 1;
}

// Every collector numbers its counters in this order.
static const char *read_kind(struct jvm *jvm, uint64_t counters)
{
    static const char *const kinds[] = {"young", "full", "concurrent cycle"};
    AUTO_BUFFER name = {0};
    hotspot_read_text(&jvm->vm,
                      hotspot_read_at(&jvm->vm, counters + COUNTERS_NAME, sizeof counters), &name);
    struct cursor text = cursor_over(buffer_span(&name));
    uint64_t number = cursor_accept(&text, "collector.") ? cursor_decimal(&text) : UINT64_MAX;
    return number < ARRAY_LENGTH(kinds) ? kinds[number] : NULL;
}

const char *probe_hits_name_collection(struct collectors *collectors, struct jvm *jvm,
                                       const struct probe_hit *hit)
{
    uint64_t counters = hit->arguments[1];
    const char *kind = map_get_pointer(&collectors->kinds, counters);
    if (kind || collectors->kinds.count == MOST_COLLECTORS)
        return kind;
    jvm_seek_tables_now(jvm);
    if (!jvm->has_tables)
        return NULL;
    collectors->times_whole_cycles |= hotspot_read_flag(&jvm->vm, "UseShenandoahGC").is_on;
    kind = collectors->times_whole_cycles ? "" : read_kind(jvm, counters);
    if (kind)
        map_set_pointer(&collectors->kinds, counters, (void *)kind);
    return kind;
}
