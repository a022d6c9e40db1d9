#include "jitcode/named_file.h"

#include "base/io.h"
#include "formats/jitdump.h"

#include <fcntl.h>

int named_file_open(struct named_file *file, size_t *size)
{
    AUTO_CLOSE int fd = io_reopen_regular(open(file->path, O_PATH | O_CLOEXEC));
    AUTO_BUFFER start = {0};
    if (fd < 0 || !io_read_at(fd, 0, JITDUMP_HEADER_SIZE, &start))
        return -1;
    *size = start.count;
    file->is_dump = jitdump_has_magic(buffer_span(&start));
    struct jitdump_header header = {0};
    struct cursor name = cursor_over(span_base_name(span_of(file->path)));
    if (file->is_dump && jitdump_parse_header(buffer_span(&start), &header) == JITDUMP_OK)
        file->pid = header.pid;
    else
        file->pid = cursor_accept(&name, "perf-") ? (uint32_t)cursor_decimal(&name) : 0;
    return io_take(&fd);
}

static bool is_for(const struct named_file *file, const struct target *target, int fd)
{
    struct stat status;
    // An earlier run may have left it, for this one to write again.
    return fstat(fd, &status) == 0 && !target_postdates(target, &status) &&
           (!file->pid || file->pid == (uint32_t)target->inner_pid ||
            file->pid == (uint32_t)target->pid);
}

void named_files_offer(named_files *files, struct jit_feed *feed)
{
    vec_each (file, files) {
        size_t size = 0;
        AUTO_CLOSE int fd = file->is_used ? -1 : named_file_open(file, &size);
        if (size < (file->is_dump ? JITDUMP_HEADER_SIZE : sizeof(uint32_t)) ||
            !is_for(file, feed->target, fd))
            continue;
        file->is_used = true;
        if (file->is_dump)
            jit_feed_add_dump(feed, io_take(&fd), span_of(file->path));
        else if (!feed->map)
            feed->map = jit_feed_add_source(
                feed, perf_map_source_create(io_take(&fd), file->path, NULL, 0));
    }
}

void named_files_report_unused(const named_files *files, struct profile *profile)
{
    vec_each (file, files) {
        if (!file->is_used)
            profile_warn(profile, "unused file",
                         "%s was not used: no process with generated code has its pid, or none "
                         "wrote it. Give a dump the name that it was written under, and a map the "
                         "name perf-PID.map.",
                         file->path);
    }
}
