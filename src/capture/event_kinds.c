#include "capture/event_kinds.h"

#include "base/buffer.h"
#include "profile/profile.h"
#include "runtimes/common/events.h"

#include <linux/perf_event.h>

static const struct event_kind kinds[] = {
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {EVENT_ALLOCATIONS, EVENT_TYPE_VM, VM_EVENT_ALLOCATION},
    {EVENT_LOCK_WAITS, EVENT_TYPE_VM, VM_EVENT_LOCK_WAIT},
};

const struct event_kind *event_kind_find(const char *name, struct error *error)
{
    AUTO_BUFFER names = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        if (strcmp(kinds[i].name, name) == 0)
            return &kinds[i];
        buffer_format(&names, "%s%s", i ? ", " : "", kinds[i].name);
    }
    error_set(error, "there is no event named '%s'. Choose from: %s.", name, buffer_text(&names));
    return NULL;
}

const struct event_kind *event_kind_of(uint32_t type, uint64_t config)
{
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        if (type != EVENT_TYPE_VM && kinds[i].type == type && kinds[i].config == config)
            return &kinds[i];
    }
    return NULL;
}

bool event_kind_is_clock(const struct event_kind *kind)
{
    return kind->type == PERF_TYPE_SOFTWARE &&
           (kind->config == PERF_COUNT_SW_CPU_CLOCK || kind->config == PERF_COUNT_SW_TASK_CLOCK);
}

const char *event_kind_unit(const struct event_kind *kind)
{
    if (kind->type == EVENT_TYPE_VM)
        return kind->config == VM_EVENT_ALLOCATION ? "bytes" : "nanoseconds";
    return event_kind_is_clock(kind) ? "nanoseconds" : "count";
}

bool event_skids(uint32_t type, uint64_t config, bool is_precise)
{
    if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW)
        return !is_precise;
    return event_kind_is_clock(&(struct event_kind){NULL, type, config});
}
