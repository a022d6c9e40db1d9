#include "views/diff_doubts.h"

#include "base/text.h"
#include "views/health.h"

// A shortfall of so many percent is serious. Health says when one is too small to mention.
enum { SERIOUS_PERCENT = 5 };

struct side {
    const char *name;
    const struct selection *selection;
    const struct profile *profile;
    struct health health;
};

// Takes over `text`.
static void add(doubt_list *doubts, bool is_serious, char *text)
{
    vec_push(doubts, (struct doubt){text, is_serious});
}

static bool is_serious(uint64_t count, uint64_t total)
{
    return count * 100 >= total * SERIOUS_PERCENT;
}

static void check_recording(doubt_list *doubts, const struct side *side)
{
    const struct profile *profile = side->profile;
    if (profile_has_warning(profile, WARNING_CUT_FILE) ||
        profile_has_warning(profile, WARNING_CUT_IMPORT))
        add(doubts, true,
            memory_format("The %s profile is incomplete: its recording was killed or is still "
                          "going on, or the file is cut short or damaged. Copy or record it again.",
                          side->name));
    uint64_t missing = side->health.lost + profile_fact(profile, FACT_SKIPPED)->number;
    uint64_t taken = profile_count_samples(profile, 0) + missing;
    if (!health_is_minor(missing, taken))
        add(doubts, is_serious(missing, taken),
            memory_format("The %s profile lost %s of its samples, so whatever ran at those times "
                          "looks too small. Record it again with a lower -F.",
                          side->name, text_percent(missing, taken).text));
    if (profile_has_warning(profile, WARNING_THROTTLED))
        add(doubts, false,
            memory_format("The %s profile lacks some time, because the kernel paused sampling. "
                          "Record it again with a lower -F.",
                          side->name));
}

// How many samples of `side` are in `count` beyond the share that `other_count` has of `other`.
static uint64_t excess(const struct side *side, uint64_t count, const struct side *other,
                       uint64_t other_count)
{
    double expected = (double)other_count * (double)side->selection->total.samples /
                      (double)MAX(other->selection->total.samples, 1);
    return count - MIN(count, (uint64_t)expected);
}

static uint64_t incomplete_stacks(const struct side *side)
{
    return side->health.stacks[STACK_TRUNCATED] + side->health.stacks[STACK_BROKEN];
}

static uint64_t reached_in(const struct side *side, const struct runtime *runtime)
{
    vec_each (reach, &side->health.reaches) {
        if (reach->runtime == runtime)
            return reach->reached;
    }
    return 0;
}

static void compare_reaches(doubt_list *doubts, const struct side *side, const struct side *other)
{
    vec_each (reach, &side->health.reaches) {
        uint64_t count = reached_in(other, reach->runtime), total = other->selection->total.samples;
        if (!reach->reached && !health_is_minor(count, total))
            add(doubts, is_serious(count, total),
                memory_format("The %s profile has none of the %s functions that the %s one has. "
                              "`jitscope report` says why.",
                              side->name, reach->runtime->name, other->name));
    }
}

// Finds what `side` shows less well than `other`.
static void compare_health(doubt_list *doubts, const struct side *side, const struct side *other,
                           bool uses_callers)
{
    uint64_t total = side->selection->total.samples, other_total = other->selection->total.samples;
    uint64_t count = other->health.in_kernel;
    if (profile_has_warning(side->profile, WARNING_NO_KERNEL) &&
        !health_is_minor(count, other_total))
        add(doubts, is_serious(count, other_total),
            memory_format("The %s profile leaves out the kernel, which has %s of the %s one. "
                          "Record both as the same user.",
                          side->name, text_percent(count, other_total).text, other->name));
    compare_reaches(doubts, side, other);
    count = excess(side, side->health.unannounced, other, other->health.unannounced);
    if (!health_is_minor(count, total))
        add(doubts, is_serious(count, total),
            memory_format("Generated code without names has %s of the %s profile and %s of the %s "
                          "one, so functions cannot be matched. `jitscope report` says why.",
                          text_percent(side->health.unannounced, total).text, side->name,
                          text_percent(other->health.unannounced, other_total).text, other->name));
    count = excess(side, incomplete_stacks(side), other, incomplete_stacks(other));
    if (uses_callers && !health_is_minor(count, total))
        add(doubts, is_serious(count, total),
            memory_format("Truncated and broken stacks are %s of the %s profile and %s of the %s "
                          "one, so total times differ. Leave out --total.",
                          text_percent(incomplete_stacks(side), total).text, side->name,
                          text_percent(incomplete_stacks(other), other_total).text, other->name));
}

static void compare_settings(doubt_list *doubts, const struct side *old, const struct side *new)
{
    const struct profile_event *before = &old->profile->events.items[old->selection->event];
    const struct profile_event *after = &new->profile->events.items[new->selection->event];
    struct span old_name = profile_text(old->profile, before->name);
    struct span new_name = profile_text(new->profile, after->name);
    bool are_clocks = span_is(profile_text(old->profile, before->unit), "nanoseconds") &&
                      span_is(profile_text(new->profile, after->unit), "nanoseconds");
    if (!span_same(old_name, new_name))
        add(doubts, !are_clocks,
            memory_format("The profiles count different events: %s and %s. Record both with the "
                          "same -e.",
                          old_name.data, new_name.data));
    if (old->selection->cpu == CPU_BOTH && profile_fact(old->profile, FACT_WALL)->number !=
                                               profile_fact(new->profile, FACT_WALL)->number)
        add(doubts, true,
            memory_format("Only one of the profiles has time off the CPU. Add --on-cpu."));
}

void doubts_find(doubt_list *doubts, const struct selection *const sides[2], bool uses_callers)
{
    struct side old = {.name = "old", .selection = sides[0], .profile = sides[0]->profile};
    struct side new = {.name = "new", .selection = sides[1], .profile = sides[1]->profile};
    health_init(&old.health, old.selection);
    health_init(&new.health, new.selection);
    check_recording(doubts, &old);
    check_recording(doubts, &new);
    compare_settings(doubts, &old, &new);
    compare_health(doubts, &old, &new, uses_callers);
    compare_health(doubts, &new, &old, uses_callers);
    health_deinit(&old.health);
    health_deinit(&new.health);
}

bool doubts_are_serious(const doubt_list *doubts)
{
    vec_each (doubt, doubts) {
        if (doubt->is_serious)
            return true;
    }
    return false;
}

void doubts_deinit(doubt_list *doubts)
{
    vec_each (doubt, doubts)
        free(doubt->text);
    vec_deinit(doubts);
}
