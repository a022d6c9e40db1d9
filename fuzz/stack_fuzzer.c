// The kernel's records, and a walk of each sample's stack by the rules of an .eh_frame.
// The input is a 32-bit sample_type, a 16-bit size, that much .eh_frame, and then records.
#include "bpf/frame_reader.h"
#include "formats/eh_frame_writer.h"
#include "formats/perf_record.h"
#include "fuzz.h"
#include "unwind/call_chain.h"
#include "unwind/table.h"

enum { SECTION_ADDRESS = 0x2000, WALKED_ID = 9, SITE_COUNT = 64 };

struct table_resolver {
    struct site_resolver base;
    struct unwind_table table;
    struct code_site sites[SITE_COUNT];
};

// An address's low bits choose what is known of it, so that a stack can lead down every path.
static struct code_site *find(struct site_resolver *base, uint64_t pc, bool is_return_address)
{
    struct table_resolver *resolver = CONTAINER_OF(base, struct table_resolver, base);
    const struct frame_rule *rule = unwind_table_find(&resolver->table, pc - is_return_address);
    struct code_site *site = &resolver->sites[pc % SITE_COUNT];
    *site = (struct code_site){
        .is_code = pc && pc < UINT32_MAX,
        .is_root = pc % SITE_COUNT == SITE_COUNT - 1,
        .has_frame = !rule || rule_has_frame(rule),
        .source = rule ? (enum rule_source)(RULE_TABLE + pc % 4) : RULE_FRAME_POINTER,
        .rule = rule ? *rule : frame_pointer_rule,
        .vm_tag = pc & 4,
    };
    memcpy(&site->vm_slots, site->rule.saved, MIN(sizeof site->vm_slots, sizeof site->rule.saved));
    return site;
}

static enum call_check check_call(struct site_resolver *base, struct code_site *site)
{
    return (enum call_check)((site - CONTAINER_OF(base, struct table_resolver, base)->sites) / 16);
}

static const struct frame_rule *second_rule(struct site_resolver *base, struct code_site *site)
{
    (void)base;
    return site->vm_tag ? NULL : &frame_pointer_rule;
}

static void walk_sample(struct table_resolver *resolver, const struct event_sample *sample)
{
    fuzz_touch(sample->kernel_chain);
    struct cursor frames = cursor_over(sample->bpf_frames);
    while (bpf_take_native_frame(&frames, &(struct bpf_native_frame){0}) ||
           bpf_take_vm_frame(&frames, &(struct vm_frame){0}))
        continue;
    struct walk walk = {0};
    walk_call_chain(&walk, &resolver->base, sample->user_chain, false, NO_LINK);
    if (sample->registers.known)
        walk_stack_copy(&walk, &resolver->base, &sample->registers,
                        (struct stack_copy){sample->stack, sample->stack_limit});
    walk_on_along_chain(&walk, &resolver->base, &sample->registers, sample->stack,
                        sample->user_chain);
    walk_deinit(&walk);
}

static void take_record(struct table_resolver *resolver, const struct perf_layout *layout,
                        struct span record)
{
    struct span slack = perf_record_slack(layout, record);
    size_t before = (size_t)(slack.data - record.data);
    REQUIRE(before <= record.size && slack.size <= record.size - before);
    AUTO_BUFFER compacted = {0};
    buffer_append(&compacted, record.data, before);
    buffer_append(&compacted, slack.data + slack.size, record.size - before - slack.size);

    struct event event;
    if (!perf_record_parse_compacted(layout, buffer_span(&compacted), slack.size, &event))
        return;
    if (event.type == EVENT_SAMPLE || event.type == EVENT_DEFERRED_CHAIN)
        walk_sample(resolver, &event.sample);
    if (event.type == EVENT_MAPPING) {
        fuzz_touch(event.mapping.path);
        fuzz_touch(event.mapping.build_id);
    }
    if (event.type == EVENT_NAME || event.type == EVENT_EXEC)
        fuzz_touch(event.name);
}

static void copy_section(struct eh_frame section)
{
    AUTO_BUFFER copy = {0};
    struct eh_frame_writer writer;
    eh_frame_writer_init(&writer, &copy, SECTION_ADDRESS);
    struct eh_frame_reader reader = {.section = section};
    for (struct eh_frame_fde fde; eh_frame_next(&reader, &fde);)
        eh_frame_writer_copy(&writer, &reader, &fde, 0, fde.start + fde.size);
    eh_frame_writer_finish(&writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over((struct span){(const char *)data, size});
    struct perf_layout layout = {cursor_u32(&input), registers_perf_mask(), WALKED_ID,
                                 .walked_id_count = 1};
    struct eh_frame section = {cursor_bytes(&input, cursor_u16(&input)), SECTION_ADDRESS};
    struct table_resolver resolver = {.base = {find, check_call, second_rule, NULL}};
    unwind_table_init(&resolver.table, section, 0, UINT64_MAX);
    vec_each (row, &resolver.table.rows) {
        uint64_t address = resolver.table.base + row->offset, start, extent;
        if (unwind_table_find_function(&resolver.table, address, &start, &extent))
            REQUIRE(start <= address && address - start <= extent);
    }
    eh_frame_address_from_header(section.bytes, SECTION_ADDRESS);
    copy_section(section);

    for (struct cursor rest = input; cursor_left(&input); rest = input) {
        size_t record_size = perf_record_size(cursor_rest(&rest));
        if (!record_size)
            break;
        take_record(&resolver, &layout, cursor_bytes(&input, record_size));
    }
    unwind_table_deinit(&resolver.table);
    return 0;
}
