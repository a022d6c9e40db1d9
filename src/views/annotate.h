// These functions write an annotation as text and as JSON.
#pragma once

#include "views/annotation.h"
#include "views/printer.h"
#include "views/source_text.h"

struct annotate_options {
    enum assembly_syntax syntax;
    bool by_line;
    bool is_full; // nothing is folded
};

void annotate_print(struct printer *printer, const struct annotation *annotation,
                    struct source_library *sources, const struct annotate_options *options);
void annotate_write_json(FILE *stream, const struct annotation *annotation,
                         const struct annotate_options *options);

// The two bodies that annotate_print() chooses between.
struct version_view {
    struct printer *printer;
    const struct annotation *annotation;
    const struct version *version;
    struct source_library *sources;
    const struct annotate_options *options;
};

void annotate_print_instructions(const struct version_view *view);
void annotate_print_lines(const struct version_view *view);
// The location that a piece counts towards: the innermost, unless inlined calls are folded away.
const struct profile_location *annotate_location(const struct annotation *annotation,
                                                 const struct annotated_piece *piece);
// A share of the samples in all of the annotation's code, or blanks for none.
void annotate_print_share(const struct version_view *view, struct amount amount);
bool annotate_has_notable_callees(const struct version_view *view, struct amount callees);
// Says so if the line has deoptimised, and why.
void annotate_print_deoptimizations(const struct version_view *view, string_id file, uint32_t line);
// The time below a call, as a share of the whole profile, if it is notable.
void annotate_print_callees(const struct version_view *view, struct amount callees);
