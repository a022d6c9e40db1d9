#include "jitcode/jit_feed.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

struct feed_poll {
    struct jit_poll base;
    struct jit_feed *feed;
    struct jit_source *source; // the one being polled
    uint64_t horizon;
};

void jit_feed_init(struct jit_feed *feed, const struct target *target,
                   struct feed_directory *directory)
{
    *feed = (struct jit_feed){.target = target, .directory = directory, .code = &feed->timeline};
}

void jit_feed_drop_events(struct jit_feed *feed, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(feed->events.items[i].storage);
    if (count)
        vec_drop_first(&feed->events, count);
}

void jit_feed_deinit(struct jit_feed *feed)
{
    jit_feed_drop_events(feed, feed->events.count);
    vec_deinit(&feed->events);
    if (feed->parent) {
        vec_each (sibling, &feed->parent->children) {
            if (*sibling == feed)
                *sibling = feed->parent->children.items[--feed->parent->children.count];
        }
    }
    vec_each (source, &feed->sources)
        jit_source_release(*source);
    vec_each (source, &feed->linker_sources)
        jit_source_release(*source);
    vec_deinit(&feed->sources);
    vec_deinit(&feed->linker_sources);
    map_deinit(&feed->descriptors);
    vec_deinit(&feed->children);
    timeline_deinit(&feed->timeline);
    free(feed->refused_path);
}

static bool shares_code(const struct jit_feed *feed)
{
    return runtimes_with(feed->runtimes, SHARES_CODE);
}

void jit_feed_fork(struct jit_feed *child, struct jit_feed *parent, uint64_t time)
{
    child->map_sought_at = time;
    vec_push(&parent->children, child);
    child->parent = parent;
    child->timeline.parent = &parent->timeline;
    child->timeline.fork_time = time;
    if (shares_code(parent) && jit_feed_has(parent, &jitdump_source_kind))
        child->code = parent->code;
}

void jit_feed_exec(struct jit_feed *after, struct jit_feed *before, uint64_t time)
{
    before->exec_time = time;
    after->map_sought_at = time;
    after->map_resume =
        before->map ? perf_map_source_position_at(before->map, time) : before->map_resume;
}

static void refuse(struct jit_feed *feed, struct span path)
{
    if (!feed->refused_path)
        feed->refused_path = memory_copy(path.data, path.size);
}

static bool is_followed(const struct jit_feed *feed, const struct stat *status)
{
    vec_each (source, &feed->sources) {
        if (growing_file_is(&(*source)->file, status))
            return true;
    }
    return false;
}

static void link_if_preferred(struct jit_source *source, struct jit_source *other)
{
    if (!source->kind->find && other->kind->find)
        vec_push(&source->preferred, jit_source_share(other));
}

struct jit_source *jit_feed_add_source(struct jit_feed *feed, struct jit_source *source)
{
    vec_push(&feed->sources, source);
    vec_each (other, &feed->sources) {
        link_if_preferred(source, *other);
        link_if_preferred(*other, source);
    }
    source->import = feed->target->import;
    feed->has_files |= source->kind != &gdb_source_kind;
    feed->polled_at = 0;
    return source;
}

void jit_feed_add_dump(struct jit_feed *feed, int fd, struct span path)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !target_may_own(feed->target, &status)) {
        refuse(feed, path);
        io_close(&fd);
    } else if (is_followed(feed, &status)) {
        io_close(&fd);
    } else {
        flock(fd, LOCK_SH | LOCK_NB); // see recorder_mark.h
        jit_feed_add_source(feed, jitdump_source_create(fd, path));
    }
}

void jit_feed_add_descriptor(struct jit_feed *feed, uint64_t address, struct span module_path)
{
    if (map_get(&feed->descriptors, address))
        return;
    map_set(&feed->descriptors, address, 1);
    jit_feed_add_source(feed, gdb_source_create(address, module_path));
}

// A map outlives its process. If this one appends to an old map, only the new lines are its own.
static void pass_over_stale_map(struct jit_feed *feed, int fd, const struct stat *status)
{
    struct growing_file file;
    growing_file_init(&file, fd, NULL, 0);
    growing_file_advance(&file, (uint64_t)status->st_size);
    feed->map_resume = file.position;
    growing_file_deinit(&file);
}

static void seek_map(struct jit_feed *feed)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", feed->target->inner_pid);
    uint64_t absent_at = feed->map_sought_at;
    feed->map_sought_at = clock_now();
    int fd = io_open_in_root(feed->target->root_fd, path, O_PATH);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || is_followed(feed, &status)) {
        io_close(&fd);
        return;
    }
    fd = io_reopen_regular(fd);
    feed->map_is_stale = target_postdates(feed->target, &status);
    if (fd < 0 || !target_may_own(feed->target, &status)) {
        refuse(feed, span_of(path));
        io_close(&fd);
    } else if (feed->map_is_stale) {
        pass_over_stale_map(feed, fd, &status);
    } else {
        feed->map = jit_feed_add_source(
            feed, perf_map_source_create(fd, path, &feed->map_resume, absent_at));
    }
}

static struct jit_feed *find_descendant(struct jit_feed *feed, uint32_t inner_pid, uint64_t time)
{
    vec_each (child, &feed->children) {
        bool has_execed = (*child)->exec_time && (*child)->exec_time <= time;
        struct jit_feed *found = (uint32_t)(*child)->target->inner_pid == inner_pid && !has_execed
                                     ? *child
                                     : find_descendant(*child, inner_pid, time);
        if (found)
            return found;
    }
    return NULL;
}

static void add_linker_source(struct jit_feed *feed, struct jit_source *source)
{
    vec_each (known, &feed->linker_sources) {
        if (*known == source)
            return;
    }
    vec_push(&feed->linker_sources, jit_source_share(source));
}

static struct timeline *timeline_of(struct jit_poll *base, uint32_t inner_pid, uint64_t time)
{
    struct feed_poll *poll = CONTAINER_OF(base, struct feed_poll, base);
    if (!inner_pid || inner_pid == (uint32_t)poll->feed->target->inner_pid ||
        shares_code(poll->feed))
        return &poll->feed->timeline;
    // A fork or an exec before it may not have been handled yet.
    if (time > poll->horizon) {
        poll->feed->polled_at = MIN(poll->feed->polled_at, time - 1);
        return NULL;
    }
    struct jit_feed *feed = poll->feed, *owner = find_descendant(feed, inner_pid, time);
    if (owner)
        return &owner->timeline;
    owner = feed->directory->find(feed->directory, feed->target, inner_pid);
    // Failing that, the writer puts something else in that field.
    if (!owner)
        return &feed->timeline;
    add_linker_source(owner, poll->source);
    return &owner->timeline;
}

static void take_event(struct timeline *timeline, const struct jitdump_event *event)
{
    struct jit_feed *feed = CONTAINER_OF(timeline, struct jit_feed, timeline);
    vec_reserve(&feed->events, feed->events.count + 1);
    struct pending_event pending = {
        *event, memory_format("%.*s%.*s", SPAN_ARGS(event->text), SPAN_ARGS(event->file))};
    pending.event.text.data = pending.storage;
    pending.event.file.data = pending.storage + event->text.size;
    vec_push(&feed->events, pending);
}

void jit_feed_poll(struct jit_feed *feed, enum poll_depth depth, uint64_t horizon)
{
    const struct import_context *import = feed->target->import;
    if (depth != POLL_KNOWN_FILES && !import)
        seek_map(feed);
    feed->polled_at = import ? UINT64_MAX : clock_now();
    uint64_t start_time = feed->target->start_time;
    struct feed_poll poll = {
        .base =
            {
                .live_target = feed->has_ended ? NULL : feed->target,
                .has_files = feed->has_files,
                .writer_is_gone = depth == POLL_AFTER_EXIT || import,
                .earliest_time = MAX(start_time, SECOND + 1) - SECOND,
                .timeline_of = timeline_of,
                .take_event = take_event,
            },
        .feed = feed,
        .horizon = horizon,
    };
    vec_each (source, &feed->sources) {
        poll.source = *source;
        poll.source->runtimes = feed->runtimes;
        poll.source->kind->poll(poll.source, &poll.base);
    }
}

void jit_feed_copy_buffers(struct jit_feed *feed)
{
    feed->buffers_copied_at = clock_now();
    vec_each (item, &feed->sources) {
        struct jit_source *source = *item;
        if (feed->stream_list && source->kind != &gdb_source_kind)
            stdio_buffer_update(&source->unflushed, feed->target, feed->stream_list, &source->file);
    }
}

void jit_feed_use_buffers(struct jit_feed *feed)
{
    vec_each (item, &feed->sources) {
        struct jit_source *source = *item;
        if (source->unflushed.bytes.count && source->unflushed.file_offset == source->file.size &&
            !feed->children.count)
            growing_file_complete(&source->file, &source->unflushed.bytes);
    }
}

bool jit_feed_has(const struct jit_feed *feed, const struct jit_source_kind *kind)
{
    for (; feed; feed = feed->parent) {
        vec_each (source, &feed->sources) {
            if ((*source)->kind == kind)
                return true;
        }
    }
    return false;
}

bool jit_feed_may_give_unwind_data(const struct jit_feed *feed)
{
    for (; feed; feed = feed->parent) {
        vec_each (source, &feed->sources) {
            if ((*source)->kind->has_unwind_data)
                return true;
        }
        if (feed->linker_sources.count)
            return true;
    }
    return false;
}

static void report_source(const struct jit_feed *feed, const struct jit_source *source,
                          struct profile *profile)
{
    const char *kind = source->kind->name, *unit = source->kind->unit;
    AUTO_FREE char *skipped_topic = memory_format("skipped %s", source->path);
    if (source->skipped_count)
        profile_warn(profile, skipped_topic,
                     "Skipped %s malformed %s%s in the %s %s, the first at byte %" PRIu64
                     ". The rest was read. The program that writes it needs a fix.",
                     text_count(source->skipped_count).text, unit,
                     text_plural(source->skipped_count), kind, source->path,
                     source->first_skipped_offset);
    if (source->is_unreadable)
        profile_warn(profile, "unreadable dump",
                     "The jitdump %s was not read: its header is damaged. The program that "
                     "writes it needs a fix.",
                     source->path);
    if (source->header_fault)
        profile_warn(profile, "odd dump",
                     "The header of the jitdump %s has %s. It was read as version 1 with no flags, "
                     "but perf would refuse it. The program that writes it needs a fix.",
                     source->path, source->header_fault);
    if (source->mistimed_count)
        profile_warn(profile, "mistimed dump",
                     "%s record%s in %s had no CLOCK_MONOTONIC time, so the time of writing was "
                     "used. Where addresses are reused, names may be wrong until the writer uses "
                     "that clock.",
                     text_count(source->mistimed_count).text, text_plural(source->mistimed_count),
                     source->path);
    // A map makes up for the end of a dump that was lost in a buffer.
    if (source->ends_torn && (source == feed->map || !feed->map))
        profile_warn(profile, "torn source",
                     "The %s %s ends in the middle of a %s, so its last names may be cut or "
                     "missing. Let the program exit normally, or have it write each %s whole.",
                     kind, source->path, unit, unit);
}

void jit_feed_report_problems(const struct jit_feed *feed, bool has_unnamed_code,
                              struct profile *profile)
{
    vec_each (source, &feed->sources) {
        // A known runtime may list code in a format of its own, and has another way to announce it.
        bool is_expected = feed->runtimes && (*source)->skipped_count;
        if ((*source)->kind->report_problems)
            (*source)->kind->report_problems(*source, has_unnamed_code && !is_expected, profile);
        else
            report_source(feed, *source, profile);
    }
    if (feed->refused_path)
        profile_warn(profile, "refused source",
                     "%s was not read: it must be a readable, regular file that belongs to the "
                     "process's user or to root. Remove it and record again.",
                     feed->refused_path);
    if (feed->map_is_stale)
        profile_warn(profile, "stale map",
                     "/tmp/perf-%d.map was not used: it is older than process %d, and so stale. "
                     "Remove it.",
                     feed->target->inner_pid, feed->target->pid);
}
