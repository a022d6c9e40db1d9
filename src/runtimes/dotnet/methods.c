#include "runtimes/dotnet/methods.h"

#include "base/text.h"
#include "runtimes/common/name_parts.h"

enum {
    MOST_STORED_BYTES = 256 << 20,

    EVENT_METHOD = 143,
    EVENT_MODULE = 152,
    EVENT_MAP = 190,
    RUNDOWN_METHOD = 144,
    RUNDOWN_COMPLETE = 146,
    RUNDOWN_MAP = 150,
    RUNDOWN_MODULE = 154,

    METHOD_IS_DYNAMIC = 1,
    METHOD_WAS_JITTED = 8,
    METHOD_IS_HELPER = 16,
    TIER_SHIFT = 7,

    // The offsets in IL that stand for none. The last is that of a prologue.
    FIRST_SPECIAL_OFFSET = -3,
    PROLOGUE_OFFSET = -2,
};

struct method_event {
    uint64_t method, module;
    struct vm_code code;
    uint32_t token, flags;
    struct span type, name, signature;
};

void methods_deinit(struct methods *methods)
{
    assemblies_deinit(&methods->assemblies);
    vec_deinit(&methods->all);
    buffer_deinit(&methods->payloads);
    map_deinit(&methods->numbers_by_start);
    map_deinit(&methods->numbers_by_method);
    buffer_deinit(&methods->rundown_map);
    buffer_deinit(&methods->name);
    line_table_deinit(&methods->lines);
}

static bool parse_method(struct span payload, struct method_event *event)
{
    struct cursor fields = cursor_over(payload);
    event->method = cursor_u64(&fields);
    event->module = cursor_u64(&fields);
    event->code = (struct vm_code){.start = cursor_u64(&fields)};
    event->code.size = cursor_u32(&fields);
    event->token = cursor_u32(&fields);
    event->flags = cursor_u32(&fields);
    event->type = nettrace_take_text(&fields);
    event->name = nettrace_take_text(&fields);
    event->signature = nettrace_take_text(&fields);
    return !fields.failed && event->code.start && event->code.size;
}

static uint64_t method_of(struct span map)
{
    struct cursor fields = cursor_over(map);
    return cursor_u64(&fields);
}

static bool store(struct methods *methods, struct span payload, uint32_t *offset, uint32_t *size)
{
    methods->is_full |= methods->payloads.count + payload.size > MOST_STORED_BYTES;
    if (methods->is_full)
        return false;
    *offset = (uint32_t)methods->payloads.count;
    *size = (uint32_t)payload.size;
    buffer_append(&methods->payloads, payload.data, payload.size);
    return true;
}

static void take_method(struct methods *methods, const struct nettrace_event *event)
{
    struct method_event method;
    if (!parse_method(event->payload, &method))
        return;
    size_t number = map_get(&methods->numbers_by_start, method.code.start);
    if (event->is_from_rundown && number && methods->all.items[number - 1].method == method.method)
        return;
    // What replaces known code cannot have been there from the start.
    struct compilation added = {method.method, event->is_from_rundown && !number ? 0 : event->time,
                                .code = method.code};
    if (!store(methods, event->payload, &added.event, &added.event_size))
        return;
    struct span map = buffer_span(&methods->rundown_map);
    if (event->is_from_rundown && method.flags & METHOD_WAS_JITTED &&
        method_of(map) == method.method)
        store(methods, map, &added.map, &added.map_size);
    vec_push(&methods->all, added);
    map_set(&methods->numbers_by_start, method.code.start, methods->all.count);
    if (!event->is_from_rundown)
        map_set(&methods->numbers_by_method, method.method, methods->all.count);
}

static void take_map(struct methods *methods, const struct nettrace_event *event)
{
    size_t number = map_get(&methods->numbers_by_method, method_of(event->payload));
    struct compilation *owner = number ? &methods->all.items[number - 1] : NULL;
    if (event->is_from_rundown)
        buffer_append(&methods->rundown_map, event->payload.data, event->payload.size);
    else if (owner && !owner->map_size)
        store(methods, event->payload, &owner->map, &owner->map_size);
}

void methods_take_event(void *context, const struct nettrace_event *event)
{
    struct methods *methods = context;
    bool is_rundown = event->is_from_rundown;
    if (event->id == (is_rundown ? RUNDOWN_METHOD : EVENT_METHOD))
        take_method(methods, event);
    if (is_rundown) {
        methods->rundown_map.count = 0;
        methods->is_in_rundown = event->id != RUNDOWN_COMPLETE;
    }
    if (event->id == (is_rundown ? RUNDOWN_MAP : EVENT_MAP))
        take_map(methods, event);
    if (event->id == (is_rundown ? RUNDOWN_MODULE : EVENT_MODULE))
        assemblies_add(&methods->assemblies, event->payload);
}

// It is spelled as in the runtime's perf map. The signature has two spaces where the name would be.
static void spell_name(const struct method_event *method, const struct assembly *assembly,
                       struct buffer *name)
{
    static const char *const tiers[] = {
        "",
        "MinOptJitted",
        "Optimized",
        "QuickJitted",
        "OptimizedTier1",
        "OptimizedTier1OSR",
        "InstrumentedTier",
        "InstrumentedTierOptimized",
    };
    if (method->flags & METHOD_IS_HELPER) {
        buffer_format(name, "stub<");
        text_append_decoded(name, method->name, "UTF-16LE");
        buffer_format(name, ">");
        return;
    }
    AUTO_BUFFER signature = {0};
    text_append_decoded(&signature, method->signature, "UTF-16LE");
    struct span parameters = buffer_span(&signature), result = span_of("void");
    name_take_before(&parameters, "  (", &result);
    struct span file = assembly ? span_base_name(buffer_span(&assembly->path)) : span_of("");
    name_take_suffix(&file, ".dll");
    buffer_format(name, "%.*s [%.*s] ", SPAN_ARGS(result), SPAN_ARGS(file));
    text_append_decoded(name, method->type, "UTF-16LE");
    buffer_format(name, "::");
    text_append_decoded(name, method->name, "UTF-16LE");
    buffer_format(name, "(%.*s[%s]", SPAN_ARGS(parameters),
                  method->flags & (METHOD_WAS_JITTED | METHOD_IS_DYNAMIC)
                      ? tiers[(method->flags >> TIER_SHIFT) % ARRAY_LENGTH(tiers)]
                      : "PreJIT");
}

// A map has the method, a version, a part, a count, and then each of its two columns.
static void add_lines(struct line_table *table, struct assembly *assembly,
                      const sequence_points *points, struct span map, uint64_t start)
{
    struct cursor fields = cursor_over(map);
    cursor_skip(&fields, 17);
    uint16_t count = cursor_u16(&fields);
    struct cursor in_il = cursor_over(cursor_array(&fields, count, sizeof(uint32_t)));
    struct cursor in_code = cursor_over(cursor_array(&fields, count, sizeof(uint32_t)));
    while (cursor_left(&in_code)) {
        uint32_t offset = cursor_u32(&in_il);
        struct source_line entry = {.address = start + cursor_u32(&in_code)};
        if (offset >= (uint32_t)FIRST_SPECIAL_OFFSET && offset != (uint32_t)PROLOGUE_OFFSET)
            continue;
        size_t before =
            offset == (uint32_t)PROLOGUE_OFFSET ? 0 : vec_count_up_to(points, offset, offset);
        const struct sequence_point *point = &points->items[before - (before > 0)];
        entry.line = point->line;
        entry.file = assembly_document(assembly, point->document);
        vec_push(&table->lines, entry);
    }
}

static struct span stored(const struct methods *methods, uint32_t offset, uint32_t size)
{
    return (struct span){methods->payloads.items + offset, size};
}

void methods_describe(struct methods *methods, size_t index, bool name_only,
                      struct jit_description *description)
{
    const struct compilation *compilation = &methods->all.items[index];
    struct method_event method;
    parse_method(stored(methods, compilation->event, compilation->event_size), &method);
    struct assembly *assembly = map_get_pointer(&methods->assemblies.by_id, method.module);
    methods->name.count = 0;
    spell_name(&method, assembly, &methods->name);
    *description = (struct jit_description){method.code.start, method.code.size,
                                            .name = buffer_span(&methods->name)};
    const struct portable_pdb *pdb = assembly && !name_only && !(method.flags & METHOD_IS_DYNAMIC)
                                         ? assembly_pdb(&methods->assemblies, assembly)
                                         : NULL;
    sequence_points points = {0};
    if (pdb)
        portable_pdb_read_points(pdb, method.token, &points);
    if (points.count) {
        line_table_clear(&methods->lines);
        methods->lines.definition = (struct definition){
            assembly_document(assembly, points.items->document), points.items->line};
        add_lines(&methods->lines, assembly, &points,
                  stored(methods, compilation->map, compilation->map_size), method.code.start);
        description->lines = &methods->lines;
    }
    vec_deinit(&points);
}
