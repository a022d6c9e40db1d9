#include "import/jit_files.h"

#include "base/io.h"
#include "import/injected_source.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PAGE = 4096 };

static int open_regular(const char *path)
{
    return io_reopen_regular(open(path, O_PATH | O_CLOEXEC));
}

static bool add_named(struct jit_files *files, const char *path, struct error *error)
{
    struct named_file file = {path, .is_used = false};
    AUTO_CLOSE int fd = named_file_open(&file, &(size_t){0});
    if (fd < 0)
        return error_set(error, "cannot read %s: %s. --jit takes a jitdump or a perf map.", path,
                         access(path, R_OK) ? strerror(errno) : "it is not a regular file");
    vec_push(&files->named, file);
    return true;
}

bool jit_files_init(struct jit_files *files, struct tasks *tasks,
                    const struct import_options *options, uid_t recorder, struct error *error)
{
    struct span path = span_of(options->input_path);
    *files = (struct jit_files){
        tasks, memory_copy(path.data, path.size - span_base_name(path).size), .recorder = recorder};
    vec_each (named, &options->jit_paths) {
        if (!add_named(files, *named, error))
            return false;
    }
    return true;
}

void jit_files_deinit(struct jit_files *files)
{
    free(files->directory);
    vec_deinit(&files->named);
    map_deinit(&files->searched);
    map_deinit(&files->injected);
}

// Anyone can put a file in /tmp.
static bool is_trusted(const struct jit_files *files, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 &&
           (status.st_uid == 0 || status.st_uid == geteuid() || status.st_uid == files->recorder);
}

static int find_file(struct jit_files *files, struct span path)
{
    struct span name = span_base_name(path);
    vec_each (named, &files->named) {
        if (span_same(span_base_name(span_of(named->path)), name)) {
            named->is_used = true;
            return open_regular(named->path);
        }
    }
    AUTO_FREE char *as_recorded = memory_copy(path.data, path.size);
    AUTO_FREE char *beside = memory_format("%s%.*s", files->directory, SPAN_ARGS(name));
    int fd = io_open_regular_in_root(files->tasks->self.root_fd, as_recorded);
    if (fd >= 0 && is_trusted(files, fd))
        return fd;
    io_close(&fd);
    return open_regular(beside);
}

// Takes over `fd`, which may be -1.
static bool add_file(struct jit_files *files, struct process *process, int fd, struct span path,
                     bool is_dump)
{
    if (fd < 0)
        return false;
    AUTO_FREE char *text = memory_copy(path.data, path.size);
    if (is_dump)
        jit_feed_add_dump(&process->feed, fd, path);
    else
        process->feed.map =
            jit_feed_add_source(&process->feed, perf_map_source_create(fd, text, NULL, 0));
    files->tasks->all_polled_at = 0;
    return true;
}

static void warn_of_missing(const struct jit_files *files, struct span path)
{
    profile_warn(files->tasks->profile, "missing dump",
                 "Generated code may lack names, because %.*s was not found. Put it beside the "
                 "recording, or name it with --jit.",
                 SPAN_ARGS(path));
}

static void add_named_files(struct jit_files *files, struct process *process, bool takes_maps)
{
    vec_each (named, &files->named) {
        bool is_own = !named->pid || named->pid == (uint32_t)process->target.pid;
        if (is_own && (named->is_dump || (takes_maps && !process->feed.map)))
            named->is_used |= add_file(files, process, open_regular(named->path),
                                       span_of(named->path), named->is_dump);
    }
}

// The dump, if it is still there, has the lines as well.
static void take_injected(struct jit_files *files, struct process *process,
                          const struct event *event, uint32_t pid)
{
    const struct event_mapping *mapping = &event->mapping;
    struct jit_source *source = map_get_pointer(&files->injected, process->serial);
    if (!source && !jit_feed_has(&process->feed, &jitdump_source_kind)) {
        AUTO_BUFFER dump = {0};
        buffer_format(&dump, "%.*sjit-%u.dump",
                      (int)(mapping->path.size - span_base_name(mapping->path).size),
                      mapping->path.data, pid);
        if (!add_file(files, process, find_file(files, buffer_span(&dump)), buffer_span(&dump),
                      true)) {
            source = jit_feed_add_source(&process->feed,
                                         injected_source_create(process->target.root_fd));
            map_set_pointer(&files->injected, process->serial, source);
        }
    }
    if (source && !injected_source_add(source, &process->feed.timeline, mapping, event->time))
        warn_of_missing(files, mapping->path);
    struct event_mapping memory = {.start = mapping->start / PAGE * PAGE,
                                   .path = span_of("//anon")};
    memory.size = (mapping->start + mapping->size + PAGE - 1) / PAGE * PAGE - memory.start;
    tasks_handle_mapping(files->tasks, process, &memory);
}

bool jit_files_take_mapping(struct jit_files *files, struct process *process,
                            const struct event *event)
{
    struct span path = event->mapping.path, name = span_base_name(path);
    if (injected_file_pid(path)) {
        take_injected(files, process, event, injected_file_pid(path));
        return true;
    }
    // Bun's is jit-TID-PID-XXXXXX.
    bool is_dump = span_take_prefix(&name, "jit-") && name.size && *name.data >= '0' &&
                   *name.data <= '9' &&
                   (span_ends_with(name, span_of(".dump")) || !span_contains(name, "."));
    if (!is_dump)
        return false;
    if (!add_file(files, process, find_file(files, path), path, true))
        add_named_files(files, process, false);
    if (!jit_feed_has(&process->feed, &jitdump_source_kind))
        warn_of_missing(files, path);
    return true;
}

void jit_files_search(struct jit_files *files, struct process *process)
{
    if (map_get(&files->searched, process->serial))
        return;
    map_set(&files->searched, process->serial, 1);
    add_named_files(files, process, true);
    AUTO_BUFFER path = {0};
    buffer_format(&path, "/tmp/perf-%d.map", process->target.pid);
    if (!process->feed.map)
        add_file(files, process, find_file(files, buffer_span(&path)), buffer_span(&path), false);
}
