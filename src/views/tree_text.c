#include "views/tree_text.h"

#include "base/text.h"

enum { SHORTEST_FOLD = 4, SHARES_WIDTH = 17 };

struct drawing {
    struct printer *printer;
    const struct selection *selection;
    const struct tree_node *nodes;
    struct tree_limits limits;
    struct buffer rails; // the vertical lines to the left of the current node
    struct label_text text;
};

void print_label_name(struct printer *printer, const struct label_text *text, size_t most)
{
    enum style style = STYLE_PLAIN;
    if (text->is_dependency)
        style = STYLE_SOURCE;
    else if (text->is_users_jit_code)
        style = STYLE_JIT;
    else if (text->kind == CODE_KERNEL)
        style = STYLE_KERNEL;
    else if (text->kind == CODE_UNKNOWN)
        style = STYLE_WARNING;
    print_span(printer, style, buffer_span(&text->name), most);
}

void mark_dependency(struct label_text *text)
{
    if (text->is_dependency)
        buffer_format(&text->place, "%s(dependency)", text->place.count ? " " : "");
}

// Siblings are hottest first, so the first that is too cold ends them.
static uint32_t if_shown(const struct drawing *drawing, uint32_t node)
{
    return drawing->nodes[node].total.weight >= drawing->limits.least_weight ? node : 0;
}

static uint32_t only_child(const struct drawing *drawing, uint32_t node)
{
    uint32_t child = if_shown(drawing, drawing->nodes[node].first_child);
    return child && !if_shown(drawing, drawing->nodes[child].next_sibling) ? child : 0;
}

bool tree_never_folds(const struct selection *selection, const struct label_text *text)
{
    return text->is_users_jit_code && (selection->frames == FRAMES_ALL || !text->is_dependency);
}

static bool is_foldable(struct drawing *drawing, uint32_t node)
{
    label_describe(drawing->selection, drawing->nodes[node].label, &drawing->text);
    return drawing->nodes[node].label.kind == LABEL_FUNCTION &&
           !tree_never_folds(drawing->selection, &drawing->text) &&
           drawing->nodes[node].self.weight < MAX(drawing->limits.least_weight, 1) &&
           only_child(drawing, node);
}

static void draw_node(struct drawing *drawing, uint32_t node, const char *rails_end)
{
    struct printer *printer = drawing->printer;
    uint64_t whole = drawing->selection->total.weight;
    print_share(printer, drawing->nodes[node].total.weight, whole);
    print_padding(printer, 8);
    print_share(printer, drawing->nodes[node].self.weight, whole);
    print_padding(printer, SHARES_WIDTH);
    print(printer, STYLE_FAINT, "%s%s", buffer_text(&drawing->rails), rails_end);
    label_describe(drawing->selection, drawing->nodes[node].label, &drawing->text);
    size_t room = printer->width > printer->column + 24 ? printer->width - printer->column - 1 : 0;
    print_label_name(printer, &drawing->text, room);
    if (drawing->text.place.count &&
        (!printer->width ||
         printer->column + 2 + text_width(buffer_span(&drawing->text.place)) < printer->width)) {
        print_padding(printer, printer->column + 2);
        print_span(printer, STYLE_FAINT, buffer_span(&drawing->text.place), 0);
    }
    print_newline(printer);
}

// Returns the node after the fold, which is `node` itself if there is nothing worth folding.
static uint32_t fold(struct drawing *drawing, uint32_t node)
{
    size_t count = 0;
    uint32_t after = node;
    for (; drawing->limits.folds_runtime_frames && is_foldable(drawing, after); count++)
        after = only_child(drawing, after);
    if (count < SHORTEST_FOLD)
        return node;
    struct printer *printer = drawing->printer;
    print_padding(printer, SHARES_WIDTH);
    print(printer, STYLE_FAINT, "%s%s %zu frames outside your code", buffer_text(&drawing->rails),
          printer_glyph(printer, "⋮", ":"), count);
    print_newline(printer);
    return after;
}

static void draw_subtree(struct drawing *drawing, uint32_t node, const char *joint,
                         const char *rail, size_t depth)
{
    struct printer *printer = drawing->printer;
    size_t outer_rails = drawing->rails.count;
    draw_node(drawing, node, joint);
    buffer_format(&drawing->rails, "%s", rail);
    while (only_child(drawing, node) && depth < drawing->limits.most_depth) {
        node = fold(drawing, only_child(drawing, node));
        draw_node(drawing, node, printer_glyph(printer, "↳ ", "> "));
        depth++;
    }
    uint32_t child = if_shown(drawing, drawing->nodes[node].first_child);
    while (child && depth < drawing->limits.most_depth) {
        uint32_t next = if_shown(drawing, drawing->nodes[child].next_sibling);
        if (next)
            draw_subtree(drawing, child, printer_glyph(printer, "├─ ", "|- "),
                         printer_glyph(printer, "│  ", "|  "), depth + 1);
        else
            draw_subtree(drawing, child, printer_glyph(printer, "└─ ", "`- "), "   ", depth + 1);
        child = next;
    }
    drawing->rails.count = outer_rails;
}

void tree_print(struct printer *printer, const struct selection *selection, const call_tree *tree,
                struct tree_limits limits)
{
    struct drawing drawing = {printer, selection, tree->items, limits, .rails = {0}};
    print(printer, STYLE_FAINT, "  Total    Self");
    print_newline(printer);
    // The hottest root is shown however cold it is.
    uint32_t root = tree->items[0].first_child;
    for (size_t count = 0; root && count < limits.most_roots; count++) {
        if (count)
            print_newline(printer);
        draw_subtree(&drawing, root, "", "", 1);
        root = if_shown(&drawing, tree->items[root].next_sibling);
    }
    buffer_deinit(&drawing.rails);
    label_text_deinit(&drawing.text);
}
