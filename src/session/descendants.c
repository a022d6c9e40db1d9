#include "session/descendants.h"

#include "base/io.h"
#include "base/text.h"

#include <unistd.h>

enum { MOST_NAMED = 5 };

void descendants_list(const thread_ids *ancestors, thread_ids *found)
{
    CLEANUP(map_deinit) struct map parents = {0}, members = {0};
    thread_ids all = {0};
    procfs_list_processes(&all);
    vec_each (pid, &all) {
        AUTO_CLOSE int process = procfs_open(*pid);
        if (*pid != getpid())
            map_set(&parents, (uint64_t)*pid, (uint64_t)procfs_read_parent(process));
    }
    vec_each (pid, ancestors)
        map_set(&members, (uint64_t)*pid, 1);
    // Pids wrap around, so a child may be listed before its parent.
    for (size_t count = SIZE_MAX; count != found->count;) {
        count = found->count;
        vec_each (pid, &all) {
            uint64_t parent = map_get(&parents, (uint64_t)*pid);
            if (parent && map_get(&members, parent) && !map_get(&members, (uint64_t)*pid)) {
                map_set(&members, (uint64_t)*pid, 1);
                vec_push(found, *pid);
            }
        }
    }
    vec_deinit(&all);
}

void descendants_warn_of(const thread_ids *left_out, const char *reason, struct profile *profile)
{
    AUTO_BUFFER list = {0}, name = {0};
    for (size_t i = 0; i < MIN(left_out->count, MOST_NAMED); i++) {
        pid_t pid = left_out->items[i];
        AUTO_CLOSE int process = procfs_open(pid);
        procfs_read_thread_name(process, pid, &name);
        buffer_format(&list, "%s%s (%d)", i ? ", " : "", buffer_text(&name), pid);
    }
    if (left_out->count > MOST_NAMED)
        buffer_format(&list, " and %s more", text_count(left_out->count - MOST_NAMED).text);
    if (left_out->count)
        profile_warn(profile, WARNING_CHILDREN,
                     "Child processes that were already running were left out: %s. %s",
                     buffer_text(&list), reason);
}
