// A profile, and then every view of it. An input that begins with the magic is a whole file. Any
// other is a chunk's content, which gets the compression and checksums that a mutation would break.
#include "exports/firefox.h"
#include "exports/flame.h"
#include "exports/folded.h"
#include "exports/page.h"
#include "exports/pprof.h"
#include "fuzz.h"
#include "profile/lines.h"
#include "profile/merge.h"
#include "profile/reader.h"
#include "profile/schema.h"
#include "views/annotate.h"
#include "views/code_diff.h"
#include "views/compilations.h"
#include "views/report.h"

#include <zstd.h>

static void wrap(struct span content, struct buffer *file)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ? compressor : ZSTD_createCCtx();
    AUTO_BUFFER packed = {0};
    vec_reserve(&packed, ZSTD_compressBound(content.size));
    packed.count = ZSTD_compressCCtx(compressor, packed.items, packed.capacity, content.data,
                                     content.size, ZSTD_minCLevel());
    buffer_format(file, FILE_MAGIC);
    buffer_u32(file, FILE_VERSION);
    buffer_u32(file, file_checksum(buffer_span(file)));
    buffer_u32(file, (uint32_t)packed.count);
    buffer_u32(file, (uint32_t)content.size);
    buffer_u32(file, file_checksum(buffer_span(&packed)));
    buffer_u32(file, file_checksum((struct span){file->items + FILE_HEADER_SIZE,
                                                 file->count - FILE_HEADER_SIZE}));
    buffer_append(file, packed.items, packed.count);
}

static void annotate(struct printer *printer, const struct selection *selection, uint64_t choices)
{
    struct error error;
    CLEANUP(annotation_deinit) struct annotation annotation;
    if (!annotation_init(&annotation, selection, choices & 1 ? "i" : NULL, &error))
        return;
    CLEANUP(source_library_deinit) struct source_library sources = {.profile = selection->profile};
    struct annotate_options options = {choices & 2 ? SYNTAX_ATT : SYNTAX_INTEL,
                                       .is_full = choices & 4};
    annotate_print(printer, &annotation, &sources, &options);
    options.by_line = true;
    annotate_print(printer, &annotation, &sources, &options);
    annotate_write_json(printer->stream, &annotation, &options);
}

static void show_jit(struct printer *printer, const struct selection *selection, uint64_t choices)
{
    struct error error;
    CLEANUP(jit_history_deinit) struct jit_history history;
    if (jit_history_init(&history, selection, choices & 1 ? "i" : NULL, &error)) {
        compilations_print(printer, &history, 0, choices & 4);
        compilations_write_json(printer->stream, &history);
    }
    CLEANUP(code_diff_deinit) struct code_diff diff = {0};
    if (choices & 2 && code_diff_choose(&diff, DIFF_OLD, selection, "i", &error) &&
        code_diff_choose(&diff, DIFF_NEW, selection, "o", &error) &&
        code_diff_align(&diff, &error)) {
        code_diff_print(printer, &diff, choices & 4);
        code_diff_write_json(printer->stream, &diff);
    }
}

static void export(struct printer *printer, const struct selection *selection, uint64_t choice)
{
    AUTO_BUFFER bytes = {0};
    CLEANUP(flame_deinit) struct flame flame = {0};
    CLEANUP(source_library_deinit) struct source_library sources = {.profile = selection->profile};
    CLEANUP(diff_deinit) struct diff diff = {0};
    if (choice % 32 == 0) {
        page_write(printer->stream, selection, FRAMES_UNSTATED, &sources);
    } else if (choice % 8 == 1) {
        pprof_append(&bytes, selection);
    } else if (choice % 8 == 2) {
        firefox_write(printer->stream, selection);
    } else if (choice % 8 == 3) {
        flame_add(&flame, selection, FLAME_NEW);
        flame_write_svg(printer->stream, &flame,
                        (struct flame_style){span_of("title"), choice & 8, 1});
    } else if (choice % 8 == 4) {
        diff_init(&diff, selection, selection,
                  (struct diff_options){choice & 8, choice & 16, .is_full = true});
        diff_print(printer, &diff);
        diff_write_json(printer->stream, &diff);
    }
}

static void show(const struct profile *profile, uint64_t choices)
{
    CLEANUP(filter_deinit)
    struct filter filter = {.frames = (enum frame_choice)(choices % (FRAMES_CLEAREST + 1)),
                            .folds_inlines = choices & 8};
    if (choices % 7 == 0)
        vec_push(&filter.functions, "i");
    struct error error;
    CLEANUP(selection_deinit) struct selection selection;
    if (!selection_init(&selection, profile, &filter, &error))
        return;
    CLEANUP(printer_deinit)
    struct printer printer = {fuzz_terminal(), .has_unicode = choices & 16, .width = choices % 131};
    struct report_options options = {
        .grouping = (enum label_kind)(choices / 64 % LABEL_STATUS),
        .percent_limit = -1,
        .is_full = choices & 4,
    };
    options.shows_table = options.shows_top_down = options.shows_bottom_up = choices & 32;
    report_print(&printer, &selection, &options);
    report_write_json(printer.stream, &selection, &options);
    folded_write(printer.stream, &selection, true);
    annotate(&printer, &selection, choices);
    show_jit(&printer, &selection, choices);
    export(&printer, &selection, choices >> 32);
    fflush(printer.stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span bytes = {(const char *)data, size};
    AUTO_BUFFER file = {0};
    if (!span_starts_with(bytes, FILE_MAGIC))
        wrap(bytes, &file);
    struct error error;
    CLEANUP(profile_deinit) struct profile profile;
    if (!profile_read(&profile, file.count ? buffer_span(&file) : bytes, "input", &error))
        return 0;
    CLEANUP(profile_deinit) struct profile doubled;
    CLEANUP(merger_deinit) struct merger merger = {.into = &doubled};
    profile_init(&doubled);
    bool is_merged = bytes.size % 4 == 0;
    for (int i = 0; is_merged && i < 2; i++)
        merger_add(&merger, &profile);
    lines_prepare(&doubled);
    show(is_merged ? &doubled : &profile, hash_bytes(bytes));
    return 0;
}
