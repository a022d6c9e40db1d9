#include "import/import.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "capture/descriptors.h"
#include "formats/perf_stream.h"
#include "import/description.h"
#include "import/input_file.h"
#include "import/jit_files.h"
#include "pipeline/pipeline.h"
#include "profile/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define KERNEL_MAPPING "[kernel.kallsyms]"
#define KERNEL_PID UINT32_MAX

enum { SAMPLES_IN_CHUNK = 1 << 20 };

struct importer {
    struct perf_stream stream;
    const struct import_options *options;
    struct perf_data data;
    struct import_context import;
    struct profile profile;
    struct profile_writer writer;
    struct pipeline pipeline;
    struct jit_files files;
    struct map event_rows; // by an attribute's index
    size_t described_count;
    bool has_this_kernel, has_failed;
    char *kernel_anchor, *build_id_cache;
    int root_fd;
    uint64_t first_time, last_time;
    struct error *error;
};

// A pipe describes its recording only in its first records.
static void catch_up_with_description(struct importer *importer)
{
    const struct perf_data *data = &importer->data;
    if (importer->described_count == data->attributes.count)
        return;
    if (!importer->described_count) {
        importer->import.has_monotonic_clock = data->attributes.items->has_monotonic_clock;
        importer->import.arch = description_arch(data);
        importer->has_this_kernel = description_has_this_kernel(data);
        const char *listing = importer->options->kallsyms;
        importer->pipeline.stacks.kernel.listing_path =
            listing || importer->has_this_kernel ? listing : "/dev/null";
    }
    for (; importer->described_count < data->attributes.count; importer->described_count++)
        map_set(&importer->event_rows, importer->described_count,
                description_add_event(&importer->profile,
                                      &data->attributes.items[importer->described_count]));
}

// Its name ends in that of a symbol, whose address takes the place of a file offset.
static void take_kernel_mapping(struct importer *importer, const struct event_mapping *mapping)
{
    struct kernel_frames *kernel = &importer->pipeline.stacks.kernel;
    struct span anchor = mapping->path;
    if (!span_take_prefix(&anchor, KERNEL_MAPPING) || kernel->has_begun || importer->kernel_anchor)
        return;
    kernel->symbols.anchor = importer->kernel_anchor = memory_copy(anchor.data, anchor.size);
    kernel->recorded_anchor = mapping->file_offset;
}

static void take_mapping(struct importer *importer, struct event *event)
{
    struct event_mapping *mapping = &event->mapping;
    struct thread *thread = tasks_thread(&importer->pipeline.tasks, event->pid, event->tid);
    if (jit_files_take_mapping(&importer->files, thread->process, event))
        return;
    if (!mapping->build_id.size)
        mapping->build_id = perf_data_build_id(&importer->data, mapping->path);
    if (mapping->build_id.size || importer->options->root)
        mapping->inode = mapping->device = 0; // a copy will do as well
    // As a file that is not there, it is not taken for this kernel's.
    if (span_is(mapping->path, "[vdso]") && !importer->has_this_kernel)
        mapping->path = span_of("/[vdso]");
    pipeline_handle(&importer->pipeline, event);
}

static void write_chunk(struct importer *importer)
{
    importer->has_failed =
        importer->has_failed ||
        !profile_writer_flush(&importer->writer, &importer->profile, importer->error);
}

static void take_sample(struct importer *importer, const struct perf_attribute *attribute,
                        struct event *event)
{
    struct pipeline *pipeline = &importer->pipeline;
    struct event_sample *sample = &event->sample;
    sample->id = (uint64_t)(attribute - importer->data.attributes.items);
    sample->period = sample->period ? sample->period : attribute->period;
    if (importer->import.arch != arch_of_host())
        sample->registers.known = sample->is_32_bit = 0;
    pipeline->stacks.chain_limit = attribute->chain_limit;
    struct thread *thread = tasks_thread(&pipeline->tasks, event->pid, event->tid);
    if (!map_get(&importer->event_rows, sample->id))
        return;
    if (!event->pid && !importer->profile.threads.items[thread->row].name)
        profile_name_thread(&importer->profile, thread->row, span_of("swapper"));
    if (thread->process->has_jit_memory)
        jit_files_search(&importer->files, thread->process);
    importer->first_time = MIN(importer->first_time, event->time);
    importer->last_time = MAX(importer->last_time, event->time);
    pipeline_handle(pipeline, event);
    if (importer->profile.samples.count > SAMPLES_IN_CHUNK) {
        pipeline_settle(pipeline);
        write_chunk(importer);
    }
}

static void handle(struct perf_stream *stream, const struct perf_attribute *attribute,
                   struct event *event)
{
    struct importer *importer = CONTAINER_OF(stream, struct importer, stream);
    catch_up_with_description(importer);
    if (importer->has_failed)
        return;
    if (event->type == EVENT_SAMPLE) {
        take_sample(importer, attribute, event);
    } else if (event->type == EVENT_MAPPING && event->pid == KERNEL_PID) {
        take_kernel_mapping(importer, &event->mapping);
    } else if (event->type == EVENT_MAPPING) {
        take_mapping(importer, event);
    } else if (event->type == EVENT_FORK) {
        struct thread *parent =
            tasks_thread(&importer->pipeline.tasks, event->parent.pid, event->parent.tid);
        if (parent->process->has_jit_memory)
            jit_files_search(&importer->files, parent->process);
        pipeline_handle(&importer->pipeline, event);
    } else if (event->type != EVENT_EXIT) { // a thread's last samples come after that
        pipeline_handle(&importer->pipeline, event);
    }
}

static void describe(struct importer *importer, const struct input_file *file)
{
    struct profile *profile = &importer->profile;
    const struct perf_data *data = &importer->data;
    uint64_t start = MIN(importer->first_time, importer->last_time),
             duration = importer->last_time - start;
    description_add_facts(profile, data, importer->options->input_path);
    profile_set_fact(profile, FACT_START, start, "");
    profile_set_fact(profile, FACT_END, importer->last_time, "");
    profile_set_fact(profile, FACT_WALL_START,
                     data->wall_clock_lead ? start + data->wall_clock_lead
                                           : clock_from_timespec(file->status.st_mtim) - duration,
                     "");
    importer->pipeline.tasks.ignore_samples_after = importer->last_time;
    importer->pipeline.lost_count =
        MAX(importer->pipeline.lost_count, importer->stream.lost_samples);
    if (importer->stream.ends_early || data->is_unfinished)
        profile_warn(profile, WARNING_CUT_IMPORT,
                     "perf's recording is cut short or damaged, so its last part is missing. "
                     "Copy it again, or let perf end by itself.");
    if (importer->stream.malformed_count)
        profile_warn(profile, "perf records",
                     "Skipped %s malformed record%s in perf's recording. The rest was read.",
                     text_count(importer->stream.malformed_count).text,
                     text_plural(importer->stream.malformed_count));
    named_files_report_unused(&importer->files.named, importer->files.tasks->profile);
}

static bool convert(struct importer *importer, const struct input_file *file)
{
    ON_OUT_OF_MEMORY {
        profile_writer_abandon(&importer->writer);
        memory_fail();
    }
    perf_stream_read(&importer->stream, &importer->data);
    if (!importer->data.attributes.count)
        return error_set(importer->error,
                         "%s describes no events: perf ended before it began to record.",
                         importer->options->input_path);
    catch_up_with_description(importer);
    describe(importer, file);
    pipeline_finish(&importer->pipeline);
    pipeline_add_native_details(&importer->pipeline);
    if (memory_shortage_count())
        memory_fail(); // unlike a live recording, this can be made again with more
    profile_set_fact(&importer->profile, FACT_FINISHED, 1, "");
    write_chunk(importer);
    return !importer->has_failed && profile_writer_close(&importer->writer, importer->error);
}

// perf keeps a copy of each file that it sampled, under its build id.
static int open_from_cache(const struct import_context *context,
                           const struct event_mapping *mapping)
{
    const struct importer *importer = CONTAINER_OF(context, struct importer, import);
    if (!importer->build_id_cache || mapping->build_id.size < 2)
        return -1;
    AUTO_BUFFER id = {0}, path = {0};
    text_append_hex(&id, mapping->build_id);
    buffer_format(&path, "%s/.build-id/%.2s/%s/elf", importer->build_id_cache, buffer_text(&id),
                  buffer_text(&id) + 2);
    return io_reopen_regular(open(buffer_text(&path), O_PATH | O_CLOEXEC));
}

static bool find_files(struct importer *importer, const struct input_file *file,
                       struct error *error)
{
    const struct import_options *options = importer->options;
    struct target *machine = &importer->pipeline.tasks.self;
    machine->import = &importer->import;
    machine->handle = NULL;
    // Files that were copied here are newer than the recording, and the user vouches for them.
    importer->import.recorded_until =
        options->root ? UINT64_MAX
                      : clock_convert(CLOCK_REALTIME, clock_from_timespec(file->status.st_mtim));
    const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    importer->import.open_copy = open_from_cache;
    importer->build_id_cache =
        chosen || home ? memory_format("%s%s", chosen ? chosen : home, chosen ? "" : "/.debug")
                       : NULL;
    if (options->root && (machine->root_fd = importer->root_fd =
                              open(options->root, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_set(error, "cannot open %s: %s. --symfs takes a directory.", options->root,
                         strerror(errno));
    if (options->kallsyms && access(options->kallsyms, R_OK) != 0)
        return error_set(error, "cannot read %s: %s.", options->kallsyms, strerror(errno));
    return jit_files_init(&importer->files, &importer->pipeline.tasks, options, file->status.st_uid,
                          error);
}

static bool is_same_file(const char *path, const struct stat *other)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == other->st_dev &&
           status.st_ino == other->st_ino;
}

bool import_run(const struct import_options *options, struct import_result *result,
                struct error *error)
{
    CLEANUP(input_file_deinit) struct input_file file;
    if (!input_file_init(&file, options->input_path, error))
        return false;
    if (is_same_file(options->output_path, &file.status))
        return error_set(error,
                         "writing %s would replace the recording. Choose another name with -o.",
                         options->output_path);
    descriptors_raise_limit();
    struct importer importer = {.stream.handle = handle,
                                .options = options,
                                .root_fd = -1,
                                .first_time = UINT64_MAX,
                                .error = error};
    profile_init(&importer.profile);
    pipeline_init(&importer.pipeline, &importer.profile,
                  &(struct pipeline_options){.event_by_id = &importer.event_rows,
                                             .details = options->details});

    bool is_begun = perf_data_init(&importer.data, file.bytes, options->input_path, error) &&
                    find_files(&importer, &file, error) &&
                    profile_writer_open(&importer.writer, options->output_path, error);
    bool is_done = is_begun && convert(&importer, &file);
    if (is_begun && !is_done)
        profile_writer_abandon(&importer.writer);
    *result = (struct import_result){
        importer.pipeline.stacks.sample_count,
        importer.last_time - MIN(importer.first_time, importer.last_time), importer.writer.size};
    pipeline_deinit(&importer.pipeline);
    jit_files_deinit(&importer.files);
    profile_deinit(&importer.profile);
    perf_data_deinit(&importer.data);
    map_deinit(&importer.event_rows);
    io_close(&importer.root_fd);
    free(importer.kernel_anchor);
    free(importer.build_id_cache);
    return is_done;
}
