#include "stackwalk/site.h"

#include "base/clock.h"

// HotSpot announces code this late at most, and may have patched it by then.
#define USUAL_LATENESS (100 * MILLISECOND)

bool code_snapshot_differs(const struct code_snapshot *snapshot, struct span code, uint64_t offset)
{
    for (size_t i = 0; i < snapshot->size; i++) {
        uint64_t index = offset - snapshot->before + i;
        if (index < code.size && code.data[index] != snapshot->bytes[i])
            return true;
    }
    return false;
}

struct jit_function *site_accept(const struct site *site, struct profile *profile,
                                 struct code_lookup lookup, uint64_t time,
                                 const struct code_snapshot *snapshot)
{
    const struct announcement *announcement = &lookup.code;
    struct jit_function *function =
        announcement->source ? jit_source_function(announcement, profile) : NULL;
    if (function && site->is_ambiguous && !announcement->is_from_map) {
        profile_warn(
            profile, "no clock",
            "Some generated code has no name: several functions had its address, and without "
            "`perf record -k mono` nothing tells which ran when. Record again with that option.");
        return NULL;
    }
    if (!function || !(lookup.is_late || site->is_ambiguous))
        return function;
    if (lookup.is_late && announcement->time - time > USUAL_LATENESS &&
        code_snapshot_differs(snapshot, buffer_span(&function->bytes),
                              site->pc - announcement->start))
        return NULL;
    if (lookup.is_tied || site->is_ambiguous)
        profile_warn(profile, "ambiguous names",
                     "Some names are ambiguous: %s gives several functions one address, and was "
                     "written too late to tell which ran when, so the last was taken. Have the "
                     "program write each as it goes, or write a jitdump.",
                     announcement->source->path);
    return function;
}
