#include "base/io.h"
#include "profile/reader.h"
#include "profile/writer.h"
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

static uint32_t add_frame(struct profile *profile, const char *name)
{
    return profile_add_frame(profile, profile_unknown_code(profile, name, "module"), 4, false);
}

static void add_sample(struct profile *profile, uint64_t time, uint32_t stack)
{
    vec_push(&profile->samples, (struct profile_sample){.time = time, .thread = 1, .stack = stack});
}

// Two chunks. The second renames a caller in the first, differently before and after time 15.
static size_t write_file(struct buffer *file)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    AUTO_CLOSE int fd = memfd_create("profile", 0);
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", fd);
    struct profile_writer writer;
    struct error error;
    assert_true(profile_writer_open(&writer, path, &error));

    vec_push(&profile.threads, (struct profile_thread){.tid = 9});
    uint32_t caller = add_frame(&profile, "unnamed");
    uint32_t outer = profile_stack(&profile, 0, caller);
    uint32_t stack = profile_stack(&profile, outer, add_frame(&profile, "leaf"));
    add_sample(&profile, 20, stack);
    add_sample(&profile, 10, stack);
    assert_true(profile_writer_flush(&writer, &profile, &error));
    size_t first_end = writer.size;

    vec_push(&profile.renames,
             (struct profile_rename){12, caller, add_frame(&profile, "withdrawn")});
    vec_push(&profile.renames, (struct profile_rename){0, caller, add_frame(&profile, "early")});
    vec_push(&profile.renames, (struct profile_rename){15, caller, add_frame(&profile, "late")});
    add_sample(&profile, 14, stack);
    profile_name_thread(&profile, 1, span_of("renamed"));
    profile_set_fact(&profile, FACT_FINISHED, 1, "");
    assert_true(profile_writer_flush(&writer, &profile, &error));
    assert_true(profile_writer_close(&writer, &error));
    assert_true(io_read_file(path, file));
    return first_end;
}

static struct span caller_of_sample(const struct profile *profile, size_t row)
{
    uint32_t caller = profile->stacks.items[profile->samples.items[row].stack].caller;
    return profile_text(profile,
                        profile->functions.items[profile_code_of(profile, caller)->function].name);
}

static struct span file_warning(const struct profile *profile)
{
    return profile_text(profile, profile_fact(profile, FACT_WARNING_PREFIX "file")->text);
}

TEST(late_names_reach_samples_that_were_already_written)
{
    AUTO_BUFFER file = {0};
    write_file(&file);
    CLEANUP(profile_deinit) struct profile profile;
    struct error error;
    assert_true(profile_read(&profile, buffer_span(&file), "f", &error));
    assert_int_equal(profile.samples.count, 1 + 3);
    assert_span_equal(caller_of_sample(&profile, 1), "late");
    assert_span_equal(caller_of_sample(&profile, 2), "early");
    assert_span_equal(caller_of_sample(&profile, 3), "early");
    assert_span_equal(profile_text(&profile, profile.threads.items[1].name), "renamed");
    assert_span_equal(file_warning(&profile), "");
}

TEST(a_file_cut_anywhere_keeps_its_whole_chunks)
{
    AUTO_BUFFER file = {0};
    size_t first_end = write_file(&file);
    for (size_t size = 0; size < file.count; size++) {
        CLEANUP(profile_deinit) struct profile profile;
        struct error error;
        assert_int_equal(profile_read(&profile, (struct span){file.items, size}, "f", &error),
                         size >= first_end);
        if (size >= first_end) {
            assert_int_equal(profile.samples.count, 1 + 2);
            assert_true(span_contains(file_warning(&profile), "incomplete"));
        }
    }
}

TEST(every_flipped_bit_is_noticed)
{
    AUTO_BUFFER file = {0};
    size_t first_end = write_file(&file);
    for (size_t bit = 0; bit < 8 * file.count; bit++) {
        file.items[bit / 8] = (char)(file.items[bit / 8] ^ 1 << bit % 8);
        CLEANUP(profile_deinit) struct profile profile;
        struct error error;
        bool opens = profile_read(&profile, buffer_span(&file), "f", &error);
        assert_int_equal(opens, bit / 8 >= first_end);
        assert_true(span_contains(opens ? file_warning(&profile) : span_of(error.message),
                                  bit / 8 < 8 ? "not a jitscope profile" : "damaged"));
        file.items[bit / 8] = (char)(file.items[bit / 8] ^ 1 << bit % 8);
    }
}

static void append_chunk(struct buffer *file, struct span content)
{
    char packed[256];
    size_t size = ZSTD_compress(packed, sizeof packed, content.data, content.size, 1);
    size_t start = file->count;
    buffer_u32(file, (uint32_t)size);
    buffer_u32(file, (uint32_t)content.size);
    buffer_u32(file, file_checksum((struct span){packed, size}));
    buffer_u32(file, file_checksum((struct span){file->items + start, 12}));
    buffer_append(file, packed, size);
}

TEST(tables_and_columns_from_a_later_release_are_passed_over)
{
    AUTO_BUFFER file = {0};
    write_file(&file);
    append_chunk(&file, BYTES(99, 2, 7, 7));
    append_chunk(&file, BYTES(TABLE_PROCESSES, 8, 1, 1, 1, 42, 1, 0, 1, 5));
    CLEANUP(profile_deinit) struct profile profile;
    struct error error;
    assert_true(profile_read(&profile, buffer_span(&file), "f", &error));
    assert_int_equal(profile.processes.items[1].pid, 42);
}

TEST(references_out_of_range_are_refused)
{
    const struct span chunks[] = {
        BYTES(TABLE_STACKS, 6, 1, 1, 1, 1, 1, 1),          // its own caller
        BYTES(TABLE_STACKS, 6, 1, 1, 1, 0, 1, 60),         // no such frame
        BYTES(TABLE_STACKS, 6, 50, 1, 1, 0, 1, 1),         // rows left out
        BYTES(TABLE_STACKS, 6, 1, 0xff, 0xff, 0x7f, 1, 1), // more rows than bytes
    };
    for (size_t i = 0; i < ARRAY_LENGTH(chunks); i++) {
        AUTO_BUFFER file = {0};
        write_file(&file);
        append_chunk(&file, chunks[i]);
        CLEANUP(profile_deinit) struct profile profile;
        struct error error;
        assert_false(profile_read(&profile, buffer_span(&file), "f", &error));
        assert_non_null(strstr(error.message, "does not follow the format"));
    }
}
