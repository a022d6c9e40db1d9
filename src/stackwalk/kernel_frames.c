#include "stackwalk/kernel_frames.h"

#include "base/io.h"
#include "base/priority.h"
#include "symbols/demangle.h"

static void read_symbols(struct kernel_frames *kernel)
{
    ON_OUT_OF_MEMORY {
        kernel_symbols_deinit(&kernel->symbols);
        memory_note_shortage();
        return;
    }
    if (io_read_file(kernel->listing_path ? kernel->listing_path : "/proc/kallsyms",
                     &kernel->symbols.text))
        kernel_symbols_parse(&kernel->symbols);
}

static void *load_in_background(void *context)
{
    struct kernel_frames *kernel = context;
    priority_set(PRIORITY_BACKGROUND);
    read_symbols(kernel);
    kernel->has_loaded = true;
    return NULL;
}

static void start_loading(struct kernel_frames *kernel)
{
    kernel->has_begun = true;
    if (kernel->may_look_up && kernel_lookup_open(&kernel->lookup))
        return;
    kernel->is_loading = pthread_create(&kernel->loader, NULL, load_in_background, kernel) == 0;
    if (!kernel->is_loading)
        read_symbols(kernel);
}

static void finish_loading(struct kernel_frames *kernel)
{
    if (kernel->is_loading)
        pthread_join(kernel->loader, NULL);
    kernel->is_loading = false;
}

bool kernel_frames_are_loading(const struct kernel_frames *kernel)
{
    return kernel->is_loading && !kernel->has_loaded;
}

void kernel_frames_deinit(struct kernel_frames *kernel)
{
    finish_loading(kernel);
    kernel_lookup_close(&kernel->lookup);
    kernel_symbols_deinit(&kernel->symbols);
    kernel_frames_start_over(kernel);
}

void kernel_frames_start_over(struct kernel_frames *kernel)
{
    map_deinit(&kernel->frames);
    map_deinit(&kernel->codes);
    vec_deinit(&kernel->unnamed);
}

uint32_t kernel_frames_get(struct kernel_frames *kernel, struct profile *profile, uint64_t pc,
                           bool is_return_address)
{
    uint64_t key = pc << 1 | is_return_address;
    uint32_t row = (uint32_t)map_get(&kernel->frames, key);
    if (!row) {
        row = profile_add_frame(profile, 0, pc, is_return_address);
        map_set(&kernel->frames, key, row);
        vec_push(&kernel->unnamed, row);
        if (!kernel->has_begun)
            start_loading(kernel);
    }
    return row;
}

static uint32_t code_of(struct kernel_frames *kernel, struct profile *profile,
                        const struct kernel_function *found)
{
    uint32_t row = (uint32_t)map_get(&kernel->codes, found->start);
    if (row)
        return row;
    AUTO_BUFFER name = {0};
    struct profile_code code = {found->start, found->size, .kind = CODE_KERNEL};
    code.tier = profile_string(profile, demangle_symbol(found->name, &name));
    struct profile_function function = {.name = profile_string(profile, buffer_span(&name))};
    function.module = profile_module(
        profile, found->module.size ? found->module : span_of(MODULE_KERNEL), span_of(""));
    code.function = profile_function(profile, function);
    code.symbol = profile_string(profile, found->name);
    row = profile_append(&profile->codes, code);
    map_set(&kernel->codes, found->start, row);
    return row;
}

static bool find_listed(const struct kernel_frames *kernel, uint64_t address, uint64_t slide,
                        struct kernel_function *found)
{
    const struct symbol *symbol = symbol_index_find(&kernel->symbols.index, address);
    if (symbol)
        *found = (struct kernel_function){symbol->address, symbol->size, span_of(symbol->name),
                                          kernel_symbol_module(symbol)};
    return symbol && (!slide || span_is(found->module, MODULE_KERNEL));
}

void kernel_frames_name(struct kernel_frames *kernel, struct profile *profile)
{
    finish_loading(kernel);
    // Each boot puts the kernel at another address, and its modules at unrelated ones.
    uint64_t anchor = kernel->symbols.anchor_address;
    uint64_t slide = anchor && kernel->recorded_anchor ? anchor - kernel->recorded_anchor : 0;
    AUTO_BUFFER storage = {0};
    vec_each (row, &kernel->unnamed) {
        struct profile_frame *frame = &profile->frames.items[*row];
        uint64_t address = frame->offset + slide - (frame->flags & FRAME_IS_RETURN_ADDRESS);
        struct kernel_function found;
        bool is_found = kernel->lookup.is_open
                            ? kernel_lookup_find(&kernel->lookup, address, &storage, &found)
                            : find_listed(kernel, address, slide, &found);
        frame->code = is_found ? code_of(kernel, profile, &found)
                               : profile_unknown_code(profile, "[unknown kernel]", MODULE_KERNEL);
        frame->offset += is_found ? slide - found.start : 0;
    }
    kernel->unnamed.count = 0;
}
