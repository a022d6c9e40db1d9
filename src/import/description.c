#include "import/description.h"

#include "base/io.h"
#include "capture/event_kinds.h"
#include "profile/skid.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/utsname.h>

static bool is_dummy(const struct perf_attribute *attribute)
{
    return attribute->type == PERF_TYPE_SOFTWARE && attribute->config == PERF_COUNT_SW_DUMMY;
}

uint32_t description_add_event(struct profile *profile, const struct perf_attribute *attribute)
{
    if (is_dummy(attribute))
        return 0;
    const struct event_kind *kind = event_kind_of(attribute->type, attribute->config);
    AUTO_BUFFER name = {0};
    if (attribute->name.size)
        buffer_append(&name, attribute->name.data, attribute->name.size);
    else if (kind)
        buffer_format(&name, "%s", kind->name);
    else
        buffer_format(&name, "event-%u-0x%" PRIx64, attribute->type, attribute->config);
    struct profile_event event = {.name = profile_string(profile, buffer_span(&name))};
    event.unit = profile_string(
        profile, span_of(kind && event_kind_is_clock(kind) ? "nanoseconds" : "count"));
    if (event_skids(attribute->type, attribute->config, attribute->is_precise))
        skid_note_event(profile, &event);
    return profile_append(&profile->events, event);
}

void description_add_facts(struct profile *profile, const struct perf_data *data, const char *path)
{
    const struct perf_attribute *first = data->attributes.items;
    while (first < vec_last(&data->attributes) && is_dummy(first))
        first++;
    uint64_t fields = first->layout.sample_type;
    bool has_copies = fields & PERF_SAMPLE_STACK_USER;
    AUTO_FREE char *command = memory_copy(data->command.items, data->command.count);
    AUTO_FREE char *arch = memory_copy(data->arch.data, data->arch.size);
    profile_set_fact(profile, FACT_COMMAND, 0, *command ? command : path);
    profile_set_fact(profile, FACT_WRITER, 0, "jitscope " JITSCOPE_VERSION);
    profile_set_fact(profile, FACT_ARCH, 0,
                     description_arch(data) ? description_arch(data)->name : arch);
    profile_set_fact(profile, FACT_UNWIND, 0,
                     has_copies                       ? "dwarf"
                     : fields & PERF_SAMPLE_CALLCHAIN ? "fp"
                                                      : "none");
    profile_set_fact(profile, FACT_FREQUENCY, first->frequency, "");
    profile_set_fact(profile, FACT_STACK_COPY, has_copies ? first->stack_copy_size : 0, "");
    profile_set_fact(profile, FACT_IMPORTED, 1, "");
}

const struct arch *description_arch(const struct perf_data *data)
{
    return data->arch.size ? arch_named(data->arch) : arch_of_host();
}

bool description_has_this_kernel(const struct perf_data *data)
{
    struct span id = perf_data_build_id(data, span_of("[kernel.kallsyms]"));
    AUTO_BUFFER notes = {0};
    if (id.size && io_read_file("/sys/kernel/notes", &notes) && notes.count)
        return memmem(notes.items, notes.count, id.data, id.size);
    struct utsname system;
    return uname(&system) == 0 && span_is(data->kernel_release, system.release) &&
           description_arch(data) == arch_of_host();
}
