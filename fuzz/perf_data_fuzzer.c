// A perf.data file or pipe: its header, its features, and its records, compressed or not.
#include "formats/perf_stream.h"
#include "fuzz.h"

static void handle(struct perf_stream *stream, const struct perf_attribute *attribute,
                   struct event *event)
{
    (void)stream;
    fuzz_touch(attribute->name);
    if (event->type == EVENT_SAMPLE || event->type == EVENT_DEFERRED_CHAIN) {
        fuzz_touch(event->sample.kernel_chain);
        fuzz_touch(event->sample.user_chain);
        fuzz_touch(event->sample.stack);
    } else if (event->type == EVENT_MAPPING) {
        fuzz_touch(event->mapping.path);
        fuzz_touch(event->mapping.build_id);
    } else if (event->type == EVENT_NAME || event->type == EVENT_EXEC) {
        fuzz_touch(event->name);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    CLEANUP(perf_data_deinit) struct perf_data recording;
    if (!perf_data_init(&recording, (struct span){(const char *)data, size}, "input", &error))
        return 0;
    perf_stream_read(&(struct perf_stream){.handle = handle}, &recording);
    fuzz_touch(recording.arch);
    fuzz_touch(recording.kernel_release);
    fuzz_touch(perf_data_build_id(&recording, span_of("/bin/a")));
    return 0;
}
