// The output is where a live recording goes: one file, or one of a series after another.
#pragma once

#include "profile/writer.h"
#include "session/options.h"

struct recording_output {
    const struct session_options *options;
    struct profile_writer writer;
    char *path;
    uint64_t file_count, finished_size;
};

// `start` is when the file's samples begin.
bool recording_output_open(struct recording_output *output, uint64_t start, struct error *error);
// A file that is `is_whole` is handed on, and may then make the oldest of its series go.
bool recording_output_close(struct recording_output *output, bool is_whole, struct error *error);
void recording_output_abandon(struct recording_output *output);
// When the profile starts, by both clocks.
void recording_output_note_start(struct profile *profile, uint64_t start);
