#include "follow.h"

#include "base/io.h"
#include "fuzz.h"
#include "jitcode/jitdump_source.h"
#include "jitcode/perf_map_source.h"

#include <unistd.h>

struct follower {
    struct jit_poll poll;
    struct timeline parent, child;
};

static struct timeline *timeline_of(struct jit_poll *poll, uint32_t pid, uint64_t time)
{
    (void)time;
    struct follower *follower = CONTAINER_OF(poll, struct follower, poll);
    return pid % 2 ? &follower->child : &follower->parent;
}

static void take_event(struct timeline *timeline, const struct jitdump_event *event)
{
    REQUIRE(timeline && event->time + event->duration >= event->time);
    REQUIRE(strlen(event->text.data) == event->text.size);
}

static void look_up_everything(const struct timeline *timeline, struct profile *profile)
{
    for (size_t i = 0; i < timeline->all.count; i++) {
        struct announcement announcement = timeline_get(timeline, i);
        struct announcement found = timeline_at(timeline, announcement.start, announcement.time);
        REQUIRE(!found.source || announcement.start - found.start < found.size);
        struct jit_function *function =
            announcement.source ? jit_source_function(&announcement, profile) : NULL;
        for (size_t line = 1; function && line < function->lines.count; line++)
            REQUIRE(function->lines.items[line - 1].offset <= function->lines.items[line].offset);
    }
}

void fuzz_follow(struct span bytes, bool is_map)
{
    struct follower follower = {
        .poll = {.earliest_time = 1, .timeline_of = timeline_of, .take_event = take_event},
        .child = {.parent = &follower.parent, .fork_time = 100},
    };
    AUTO_CLOSE int fd = fuzz_file(span_of(""));
    struct jit_source *source = is_map ? perf_map_source_create(dup(fd), "map", NULL, 0)
                                       : jitdump_source_create(dup(fd), span_of("dump"));
    size_t piece = bytes.size / (1 + bytes.size % 4) + 1;
    for (struct cursor rest = cursor_over(bytes); cursor_left(&rest);) {
        io_write_all(fd, cursor_bytes(&rest, MIN(piece, cursor_left(&rest))));
        source->kind->poll(source, &follower.poll);
    }
    follower.poll.writer_is_gone = true;
    source->kind->poll(source, &follower.poll);

    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    look_up_everything(&follower.parent, &profile);
    look_up_everything(&follower.child, &profile);
    jit_source_release(source);
    timeline_deinit(&follower.child);
    timeline_deinit(&follower.parent);
}
