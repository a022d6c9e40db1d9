// The first byte says whether the rest is the Java agent's records, or V8's relocation data.
#include "fuzz.h"
#include "runtimes/hotspot/agent_samples.h"
#include "runtimes/node/exits.h"

static uint32_t add_function(struct sample_sink *sink, struct span name, struct span file)
{
    (void)sink;
    fuzz_touch(name);
    fuzz_touch(file);
    return 1;
}

static void add_sample(struct sample_sink *sink, const struct vm_sample *sample)
{
    REQUIRE(sample->event < VM_EVENT_COUNT && sample->time <= sink->until);
    fuzz_touch(sample->object_class);
    for (size_t i = 0; i < sample->frame_count; i++)
        REQUIRE(sample->frames[i].function);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over((struct span){(const char *)data, size});
    uint8_t choice = cursor_u8(&input);
    struct span bytes = cursor_rest(&input);
    if (choice) {
        struct v8_version version = {
            .relocations = {.first_of_exit = 17, .jump = 22, .follows_exit = choice & 1}};
        exits_find(&version, bytes, choice, &(struct code_exit){0});
        return 0;
    }
    CLEANUP(agent_samples_deinit) struct agent_samples samples = {0};
    struct sample_sink sink = {1000, add_function, add_sample};
    REQUIRE(agent_samples_parse(&samples, bytes, &sink) <= bytes.size);
    return 0;
}
