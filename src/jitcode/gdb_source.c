// An item is an object's number and a function's index in it.
// Objects are copied when they are first seen, since the JIT may free them before they are needed.
#include "jitcode/gdb_source.h"

#include "base/clock.h"
#include "base/text.h"
#include "jitcode/gdb_list.h"
#include "symbols/jit_object.h"

enum {
    LARGEST_OBJECT = 256 << 20,
    MOST_COPIED_BYTES = 1 << 30,
    LONGEST_LIST = 1 << 20,
    SHORT_LIST = 32,
};

// An entry in the middle of a long list may go unnoticed, if another is added straight after.
#define WHOLE_WALK_INTERVAL SECOND

struct copied_object {
    struct jit_object object; // has no functions if it was unusable
    uint64_t seen_in_walk;
    struct gdb_entry entry;
    struct buffer code; // of its functions, one after another, as they were when it was listed
};

struct gdb_source {
    struct jit_source base;
    const struct target *live_target;
    uint64_t descriptor_address;
    struct gdb_descriptor descriptor;
    uint64_t first_identity;
    uint64_t polled_at, walked_whole_at, walk_count;
    bool owes_whole_walk;

    VEC(struct copied_object) objects;
    struct map listed;     // an object's number plus 1, by its entry's identity
    struct map by_address; // the latest item plus 1, by a function's address
    uint64_t copied_size;

    struct line_table lines;
    struct buffer code;
    uint64_t oversized_count;
    bool is_denied, has_bad_debug_info;
};

static uint64_t item_of(size_t object, size_t function)
{
    return map_pair_key((uint32_t)object, (uint32_t)function);
}

static struct jit_object *object_of(struct gdb_source *gdb, uint64_t item)
{
    return &gdb->objects.items[item >> 32].object;
}

static const struct object_function *function_of(struct gdb_source *gdb, uint64_t item)
{
    return &object_of(gdb, item)->functions.items[(uint32_t)item];
}

static void deinit_copy(struct copied_object *copy)
{
    jit_object_deinit(&copy->object);
    buffer_deinit(&copy->code);
}

// An object that is not linked yet does not hold its code as it runs.
static void copy_code(struct copied_object *copy, const struct target *target)
{
    AUTO_BUFFER bytes = {0};
    vec_each (function, &copy->object.functions) {
        if (copy->code.count + function->size > copy->entry.size ||
            !target_read_memory(target, function->address, function->size, &bytes) ||
            bytes.count != function->size ||
            !vec_try_reserve(&copy->code, copy->code.count + bytes.count))
            return;
        buffer_append(&copy->code, bytes.items, bytes.count);
    }
}

static void copy_object(struct gdb_source *gdb, const struct target *target,
                        const struct gdb_entry *entry)
{
    struct copied_object copy = {.seen_in_walk = gdb->walk_count, .entry = *entry};
    AUTO_BUFFER image = {0};
    if (entry->size > LARGEST_OBJECT || gdb->copied_size + entry->size > MOST_COPIED_BYTES)
        gdb->oversized_count++;
    else if (gdb_read_object(target, entry, &image) && !jit_object_init(&copy.object, &image, 0) &&
             !copy.object.has_run_out)
        jit_source_note_skipped(&gdb->base, 0);
    if (copy.object.is_relocatable)
        copy_code(&copy, target);
    gdb->copied_size += copy.object.image.count + copy.code.count;
    vec_push(&gdb->objects, copy);
    map_set(&gdb->listed, entry->identity, gdb->objects.count);
}

// Most JITs add at the head, so a partial walk stops at the first entry that it knows.
// Returns whether the list's end was reached.
static bool walk(struct gdb_source *gdb, const struct target *target, bool is_whole)
{
    gdb->walk_count++;
    struct gdb_entry entry = {.next = gdb->descriptor.first};
    bool met_relevant = false;
    for (size_t length = 0; entry.next && length < LONGEST_LIST; length++) {
        uint64_t previous = entry.address;
        if (!gdb_read_entry(target, entry.next, &entry) || (previous && entry.previous != previous))
            return false;
        met_relevant |= entry.address == gdb->descriptor.relevant;
        uint64_t number = map_get(&gdb->listed, entry.identity);
        if (!number) {
            copy_object(gdb, target, &entry);
            continue;
        }
        uint64_t *seen_in_walk = &gdb->objects.items[number - 1].seen_in_walk;
        if (*seen_in_walk == gdb->walk_count || (!is_whole && met_relevant))
            return false; // in the first case, the list is a loop
        *seen_in_walk = gdb->walk_count;
    }
    return !entry.next;
}

static void announce(struct gdb_source *gdb, struct timeline *timeline, size_t number,
                     struct announcement announcement)
{
    const struct jit_object *object = &gdb->objects.items[number].object;
    for (size_t i = 0; i < object->functions.count; i++) {
        announcement.start = object->functions.items[i].address;
        announcement.size = (uint32_t)MIN(object->functions.items[i].size, UINT32_MAX);
        announcement.item = item_of(number, i);
        timeline_add(timeline, announcement);
        if (announcement.source)
            map_set(&gdb->by_address, announcement.start, announcement.item + 1);
    }
}

// Their addresses must not lend names to code that comes and goes between two polls.
static void forget_removed(struct gdb_source *gdb, struct jit_poll *poll, uint64_t time)
{
    VEC(struct map_slot) removed = {0};
    map_each (slot, &gdb->listed) {
        if (gdb->objects.items[slot->value - 1].seen_in_walk != gdb->walk_count)
            vec_push(&removed, *slot);
    }
    vec_each (slot, &removed) {
        map_remove(&gdb->listed, slot->key);
        if (!poll->has_files) // which tell better what came next
            announce(gdb, poll->timeline_of(poll, 0, 0), slot->value - 1,
                     (struct announcement){.time = time});
    }
    vec_deinit(&removed);
}

static bool has_changed(struct gdb_source *gdb, const struct target *target)
{
    struct gdb_descriptor now, before = gdb->descriptor;
    struct gdb_entry first = {0};
    enum read_status status = gdb_read_descriptor(target, gdb->descriptor_address, &now);
    gdb->is_denied |= status == READ_DENIED;
    if (status != READ_DONE)
        return false;
    if (now.first)
        gdb_read_entry(target, now.first, &first);
    bool is_same = now.first == before.first && now.relevant == before.relevant &&
                   now.was_removal == before.was_removal && first.identity == gdb->first_identity;
    gdb->descriptor = now;
    gdb->first_identity = first.identity;
    return !is_same;
}

static void poll_list(struct jit_source *source, struct jit_poll *poll)
{
    struct gdb_source *gdb = CONTAINER_OF(source, struct gdb_source, base);
    gdb->live_target = poll->live_target;
    if (!poll->live_target)
        return;
    uint64_t now = clock_now(), since = gdb->polled_at ? gdb->polled_at : poll->earliest_time;
    uint64_t time = gdb->polled_at ? since + (now - since) / 2 : since;
    gdb->polled_at = now;
    bool is_due = now - gdb->walked_whole_at > WHOLE_WALK_INTERVAL;
    if (!has_changed(gdb, poll->live_target) && !(gdb->owes_whole_walk && is_due))
        return;

    bool is_whole = is_due || gdb->descriptor.was_removal || gdb->listed.count <= SHORT_LIST;
    size_t first_new = gdb->objects.count;
    gdb->walked_whole_at = is_whole ? now : gdb->walked_whole_at;
    gdb->owes_whole_walk = !walk(gdb, poll->live_target, is_whole);
    if (!gdb->owes_whole_walk)
        forget_removed(gdb, poll, time);
    // The oldest first, in case two claim one address.
    for (size_t number = gdb->objects.count; number-- > first_new;)
        announce(gdb, poll->timeline_of(poll, 0, 0), number,
                 (struct announcement){
                     .source = source,
                     .time = time,
                     .earlier_us = (uint32_t)MIN((time - since) / MICROSECOND, UINT32_MAX),
                     .later_us = (uint16_t)MIN((now - time) / MICROSECOND, UINT16_MAX),
                 });
}

// A JIT may list an object before it has relocated it, so the code is read again if it is still
// there.
static struct span linked_code(struct gdb_source *gdb, uint64_t item)
{
    const struct copied_object *copy = &gdb->objects.items[item >> 32];
    const struct object_function *function = function_of(gdb, item);
    struct gdb_entry again;
    if (gdb->live_target && function->size <= copy->entry.size &&
        map_get(&gdb->listed, copy->entry.identity) &&
        target_read_memory(gdb->live_target, function->address, function->size, &gdb->code) &&
        gdb->code.count == function->size &&
        gdb_read_entry(gdb->live_target, copy->entry.address, &again) &&
        again.identity == copy->entry.identity)
        return buffer_span(&gdb->code);
    struct cursor code = cursor_over(buffer_span(&copy->code));
    for (const struct object_function *before = copy->object.functions.items; before < function;
         before++)
        cursor_skip(&code, before->size);
    return cursor_bytes(&code, function->size);
}

static bool describe_function(struct jit_source *source, uint64_t item, bool name_only,
                              struct jit_description *description)
{
    struct gdb_source *gdb = CONTAINER_OF(source, struct gdb_source, base);
    struct jit_object *object = object_of(gdb, item);
    const struct object_function *function = function_of(gdb, item);
    *description = (struct jit_description){function->address, function->size,
                                            .name = span_of(function->name)};
    if (name_only)
        return true;
    description->bytes = object->is_relocatable ? linked_code(gdb, item) : function->code;
    gdb->has_bad_debug_info |=
        !jit_object_read_lines(object, function, &gdb->lines) && !object->has_run_out;
    description->lines = &gdb->lines;
    jit_object_read_eh_frame(object, function, &source->scratch);
    description->eh_frame = (struct eh_frame){buffer_span(&source->scratch), function->address};
    return true;
}

static bool find_function(struct jit_source *source, const struct jit_description *like,
                          uint64_t *item)
{
    struct gdb_source *gdb = CONTAINER_OF(source, struct gdb_source, base);
    *item = map_get(&gdb->by_address, like->address) - 1;
    return *item != UINT64_MAX && function_of(gdb, *item)->size == like->size &&
           span_is(like->name, function_of(gdb, *item)->name);
}

static void report_problems(const struct jit_source *source, bool has_unnamed_code,
                            struct profile *profile)
{
    const struct gdb_source *gdb = CONTAINER_OF(source, struct gdb_source, base);
    if (gdb->is_denied && has_unnamed_code)
        profile_warn(profile, "gdb denied",
                     "%s may list generated code for debuggers, but reading the process's memory "
                     "was not permitted. Record as root, or let jitscope start the process.",
                     source->path);
    if (source->skipped_count && has_unnamed_code)
        profile_warn(profile, "gdb skipped",
                     "Skipped %s object%s that %s lists for debuggers. Only %s ELF objects "
                     "with symbols and addresses are read. Have the JIT write a jitdump.",
                     text_count(source->skipped_count).text, text_plural(source->skipped_count),
                     source->path, arch_of_host()->name);
    if (gdb->oversized_count)
        profile_warn(profile, "gdb oversized",
                     "Skipped %s object%s that %s lists for debuggers, for being over 256 MB, or "
                     "over 1 GB together. Have the JIT write a jitdump.",
                     text_count(gdb->oversized_count).text, text_plural(gdb->oversized_count),
                     source->path);
    if (gdb->has_bad_debug_info)
        profile_warn(profile, "gdb dwarf",
                     "Some generated code has no lines, because the DWARF that %s lists for "
                     "debuggers is malformed. The JIT needs a fix.",
                     source->path);
}

static void keep_objects(struct jit_source *source, const struct map *items)
{
    struct gdb_source *gdb = CONTAINER_OF(source, struct gdb_source, base);
    for (size_t number = 0; number < gdb->objects.count; number++) {
        struct copied_object *copy = &gdb->objects.items[number];
        bool is_needed = map_get(&gdb->listed, copy->entry.identity) == number + 1;
        for (size_t i = 0; i < copy->object.functions.count; i++)
            is_needed |= map_get(items, item_of(number, i)) != 0;
        if (is_needed)
            continue;
        vec_each (function, &copy->object.functions) {
            if ((map_get(&gdb->by_address, function->address) - 1) >> 32 == number)
                map_remove(&gdb->by_address, function->address);
        }
        gdb->copied_size -= copy->object.image.count + copy->code.count;
        deinit_copy(copy);
        *copy = (struct copied_object){0};
    }
}

static void deinit_source(struct jit_source *source)
{
    struct gdb_source *gdb = CONTAINER_OF(source, struct gdb_source, base);
    vec_each (copy, &gdb->objects)
        deinit_copy(copy);
    vec_deinit(&gdb->objects);
    map_deinit(&gdb->listed);
    map_deinit(&gdb->by_address);
    line_table_deinit(&gdb->lines);
    buffer_deinit(&gdb->code);
}

const struct jit_source_kind gdb_source_kind = {
    .has_unwind_data = true,
    .poll = poll_list,
    .describe = describe_function,
    .find = find_function,
    .report_problems = report_problems,
    .keep_only = keep_objects,
    .deinit = deinit_source,
};

struct jit_source *gdb_source_create(uint64_t descriptor_address, struct span module_path)
{
    struct gdb_source *gdb =
        jit_source_create(&gdb_source_kind, sizeof *gdb, -1, module_path, NULL, 0);
    gdb->descriptor_address = descriptor_address;
    return &gdb->base;
}
