#include "session/output.h"

#include "base/clock.h"
#include "profile/series.h"

static uint64_t wall_time_of(uint64_t time)
{
    return clock_read(CLOCK_REALTIME) - (clock_now() - time);
}

static void forget_path(struct recording_output *output)
{
    free(output->path);
    output->path = NULL;
}

bool recording_output_open(struct recording_output *output, uint64_t start, struct error *error)
{
    const struct session_options *options = output->options;
    output->writer = (struct profile_writer){.fd = -1};
    output->path = options->rotation ? series_path(options->output_path, wall_time_of(start))
                                     : memory_format("%s", options->output_path);
    if (profile_writer_open(&output->writer, output->path, error))
        return true;
    forget_path(output);
    return false;
}

bool recording_output_close(struct recording_output *output, bool is_whole, struct error *error)
{
    const struct session_options *options = output->options;
    if (!output->path)
        return true;
    bool is_closed = profile_writer_close(&output->writer, error);
    output->finished_size += output->writer.size;
    output->writer.size = 0;
    output->file_count++;
    if (is_closed && is_whole && options->take_file)
        options->take_file(options->context, output->path);
    if (is_closed && is_whole && options->kept_count)
        series_trim(options->output_path, options->kept_count);
    forget_path(output);
    return is_closed;
}

void recording_output_abandon(struct recording_output *output)
{
    profile_writer_abandon(&output->writer);
    forget_path(output);
}

void recording_output_note_start(struct profile *profile, uint64_t start)
{
    profile_set_fact(profile, FACT_START, start, "");
    profile_set_fact(profile, FACT_WALL_START, wall_time_of(start), "");
}
