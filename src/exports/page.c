// All that comes from the profile is gzipped and in base64, so none of it can be taken for markup.
#include "exports/page.h"

#include "base/cursor.h"
#include "base/memory_stream.h"
#include "exports/compression.h"
#include "exports/markup.h"

#define WEB(file) ".incbin \"../web/" file "\"\n"
#define EMBED(name, files)                                                                         \
    __asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection");                    \
    extern __attribute__((visibility("hidden"))) const char name[]

EMBED(page_template, WEB("page.html"));
EMBED(page_style, WEB("page.css"));
// clang-format off
EMBED(page_script,
      WEB("dom.js") WEB("format.js") WEB("rows.js") WEB("splitters.js") WEB("tree.js")
      WEB("tables.js") WEB("graph.js") WEB("data.js")
      WEB("state.js") WEB("amounts.js") WEB("selection.js") WEB("layers.js")
      WEB("search.js") WEB("timeline_bins.js") WEB("timeline_events.js") WEB("timeline.js")
      WEB("boxes.js")
      WEB("breadcrumbs.js") WEB("flame.js") WEB("call_tree.js") WEB("functions.js") WEB("heat.js")
      WEB("heat_rows.js") WEB("source.js") WEB("assembly.js") WEB("compilations.js") WEB("code.js")
      WEB("jit_history.js") WEB("health.js") WEB("main.js"));
// clang-format on

enum { TICKS = 1 << 24, GZIP_LEVEL = 6, LONGEST_TITLE = 200 };

static void write_base64(FILE *stream, struct span bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (struct cursor rest = cursor_over(bytes); cursor_left(&rest);) {
        size_t count = MIN(cursor_left(&rest), 3);
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < count ? cursor_u8(&rest) : 0);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', stream);
    }
}

static void write_parts(FILE *stream, struct page *page)
{
    static const struct {
        const char *name;
        void (*write)(FILE *stream, struct page *page);
    } parts[] = {
        {"samples", page_write_samples}, {"nodes", page_write_nodes},
        {"frames", page_write_frames},   {"locations", page_write_locations},
        {"summary", page_write_summary}, {"listings", page_write_listings},
        {"sources", page_write_sources}, {"jit", page_write_jit},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        struct memory_stream *part = memory_stream_open();
        parts[i].write(part->file, page);
        AUTO_BUFFER bytes = {0}, packed = {0};
        memory_stream_close(part, &bytes);
        gzip_append(&packed, buffer_span(&bytes), GZIP_LEVEL);
        fprintf(stream, "<script type=\"application/gzip\" id=\"data-%s\">", parts[i].name);
        write_base64(stream, buffer_span(&packed));
        fputs("</script>\n", stream);
    }
}

static void measure_time(struct page *page)
{
    const struct selection *selection = page->selection;
    uint64_t end = profile_fact(page->profile, FACT_END)->number;
    profile_each (sample, &page->profile->samples)
        end = MAX(end, sample->time);
    page->start = MAX(profile_fact(page->profile, FACT_START)->number, selection->from);
    end = MIN(end, selection->to);
    page->duration = MAX(end - MIN(end, page->start), 1);
    page->tick = page->duration / TICKS + 1;
}

enum frame_choice page_frames_needed(enum frame_choice wanted)
{
    return wanted == FRAMES_OWN ? FRAMES_OWN : FRAMES_LANGUAGE;
}

void page_write(FILE *stream, const struct selection *selection, enum frame_choice wanted,
                struct source_library *sources)
{
    struct page page = {
        .selection = selection_with_all_frames(selection),
        .language_selection = selection,
        .profile = selection->profile,
        .sources = sources,
        .has_language = selection->mixed && selection->in_language.samples,
    };
    page.opens_with_language =
        page.has_language &&
        (wanted ? wanted != FRAMES_ALL : selection_is_about_language(selection->language));
    call_graph_init(&page.graph, page.selection);
    measure_time(&page);
    struct span command =
        profile_text(page.profile, profile_fact(page.profile, FACT_COMMAND)->text);
    for (struct cursor rest = cursor_over(span_of(page_template)); cursor_left(&rest);) {
        if (cursor_accept(&rest, "{{title}}"))
            markup_write_text(stream,
                              (struct span){command.data, MIN(command.size, LONGEST_TITLE)});
        else if (cursor_accept(&rest, "{{style}}"))
            fputs(page_style, stream);
        else if (cursor_accept(&rest, "{{script}}"))
            fputs(page_script, stream);
        else if (cursor_accept(&rest, "{{data}}"))
            write_parts(stream, &page);
        else
            putc(cursor_u8(&rest), stream);
    }
    call_graph_deinit(&page.graph);
}
