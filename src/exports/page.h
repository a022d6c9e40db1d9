// This export writes the interactive page: web/ with a profile inside, as one HTML file.
#pragma once

#include "views/call_graph.h"
#include "views/source_text.h"

#include <stdio.h>

// The frames to select for a page that opens with `wanted`. It can always switch to the others.
enum frame_choice page_frames_needed(enum frame_choice wanted);
// `sources` may be NULL, to leave source text out.
void page_write(FILE *stream, const struct selection *selection, enum frame_choice wanted,
                struct source_library *sources);

// What the files that write its parts share. web/data.js reads what they write.
struct page {
    const struct selection *selection;          // with all frames
    const struct selection *language_selection; // which also knows the placeholders
    const struct profile *profile;
    struct source_library *sources;
    struct call_graph graph;
    bool has_language, opens_with_language;
    uint64_t start, duration, tick; // samples' times are counted in ticks from the start
};

static inline uint32_t page_count_recorded_functions(const struct page *page)
{
    return (uint32_t)page->selection->language->profile->functions.count;
}

// Links hold these numbers. After the recorded functions come the marks of stacks that are not
// complete, and then the placeholders.
static inline uint32_t page_function_number(const struct page *page, struct label label)
{
    uint32_t recorded = page_count_recorded_functions(page);
    if (label.kind == LABEL_STATUS)
        return recorded + label.id - STACK_TRUNCATED;
    return label.id < recorded ? label.id : label.id + STACK_STATUS_COUNT - STACK_TRUNCATED;
}

// This one comes first, since it builds the graph.
void page_write_samples(FILE *stream, struct page *page);
void page_write_nodes(FILE *stream, struct page *page);
void page_write_frames(FILE *stream, struct page *page);
void page_write_locations(FILE *stream, struct page *page);
void page_write_summary(FILE *stream, struct page *page);
void page_write_jit(FILE *stream, struct page *page);
void page_write_listings(FILE *stream, struct page *page);
void page_write_sources(FILE *stream, struct page *page);
