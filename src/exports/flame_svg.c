// The drawing has no script, so that it shows wherever an image may.
#include "base/text.h"
#include "exports/flame.h"
#include "exports/markup.h"

enum { WIDTH = 1200, MARGIN = 10, ROW = 17, HEADER = 62, LEGEND_STEP = 120, LONGEST_TITLE = 140 };

enum { MOST_BOXES = 15000 }; // which make about 3 MB

#define CHARACTER_WIDTH 6.7
#define NARROWEST_BOX 0.3
#define SIGMAS_FOR_COLOUR 3

struct box {
    uint32_t node, parent, depth;
    const char *name;
};

typedef VEC(struct box) box_list;

struct drawing {
    FILE *stream;
    const struct flame *flame;
    struct flame_style style;
    double scale; // pixels for each unit of weight
    uint64_t least_weight;
    bool is_crowded; // so that boxes which could be seen are left out too
};

static double weight_of(const struct drawing *drawing, uint32_t node)
{
    return (double)drawing->flame->nodes.items[node].totals[FLAME_NEW].weight;
}

// Parents come first, and siblings in order of name, which makes two drawings easy to compare.
static int by_parent_and_name(const void *left, const void *right)
{
    const struct box *a = left, *b = right;
    if (a->depth != b->depth)
        return COMPARE(a->depth, b->depth);
    return a->parent != b->parent ? COMPARE(a->parent, b->parent) : strcmp(a->name, b->name);
}

static int heaviest_first(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

// Deep recursion makes millions of slivers, each of a sample or two.
static void choose_least_weight(struct drawing *drawing)
{
    VEC(uint64_t) weights = {0};
    drawing->least_weight = (uint64_t)(NARROWEST_BOX / drawing->scale) + 1;
    vec_each (node, &drawing->flame->nodes) {
        if (node->totals[FLAME_NEW].weight >= drawing->least_weight)
            vec_push(&weights, node->totals[FLAME_NEW].weight);
    }
    drawing->is_crowded = weights.count > MOST_BOXES;
    if (drawing->is_crowded) {
        vec_sort(&weights, heaviest_first);
        drawing->least_weight = MIN(weights.items[MOST_BOXES] + 1, weights.items[0]);
    }
    vec_deinit(&weights);
}

static void list_boxes(const struct drawing *drawing, box_list *boxes)
{
    const struct flame *flame = drawing->flame;
    AUTO_FREE uint32_t *depths = memory_zeroed(flame->nodes.count, sizeof *depths);
    for (uint32_t id = 0; id < flame->nodes.count; id++) {
        const struct flame_node *node = &flame->nodes.items[id];
        depths[id] = id ? depths[node->parent] + 1 : 0;
        if (!id || node->totals[FLAME_NEW].weight >= drawing->least_weight)
            vec_push(boxes,
                     (struct box){id, node->parent, depths[id],
                                  id ? interner_get(&flame->names, node->name).data : "all"});
    }
    vec_sort(boxes, by_parent_and_name);
}

static double variance_of(struct amount amount, double scale)
{
    double weight = (double)amount.weight * scale;
    return amount.samples ? weight * weight / (double)amount.samples : 0;
}

static double change_of(const struct drawing *drawing, const struct flame_node *node)
{
    return (double)node->totals[FLAME_NEW].weight -
           (double)node->totals[FLAME_OLD].weight * drawing->style.old_scale;
}

static void write_colour(const struct drawing *drawing, const struct flame_node *node)
{
    if (!drawing->style.is_differential) {
        size_t main = 0;
        for (size_t i = 0; i < CATEGORY_COUNT; i++)
            main = node->by_category[i] > node->by_category[main] ? i : main;
        fputs(category_styles[main].colour, drawing->stream);
        return;
    }
    double change = change_of(drawing, node), now = (double)node->totals[FLAME_NEW].weight;
    double noise = variance_of(node->totals[FLAME_NEW], 1) +
                   variance_of(node->totals[FLAME_OLD], drawing->style.old_scale);
    if (change * change <= SIGMAS_FOR_COLOUR * SIGMAS_FOR_COLOUR * noise) {
        fputs("#e4e5e8", drawing->stream);
        return;
    }
    double strength = change > 0 ? change / now : change / (change - now);
    int pale = 215 - (int)(105 * MIN(strength, 1));
    fprintf(drawing->stream, "#%02x%02x%02x", change > 0 ? 245 : pale - 15,
            change > 0 ? pale : pale / 2 + 110, change > 0 ? pale - 10 : 245);
}

static void write_cut_text(FILE *stream, struct span text, size_t room)
{
    bool is_cut = text_width(text) > room;
    markup_write_text(stream, (struct span){text.data, text_offset_of_column(text, room - is_cut)});
    fputs(is_cut ? "…" : "", stream);
}

static void write_box(const struct drawing *drawing, const struct box *box, double x, unsigned y)
{
    FILE *stream = drawing->stream;
    const struct flame_node *node = &drawing->flame->nodes.items[box->node];
    struct amount amount = node->totals[FLAME_NEW];
    double width = weight_of(drawing, box->node) * drawing->scale;
    fputs("<g><title>", stream);
    markup_write_text(stream, span_of(box->name));
    fprintf(stream, " (%s sample%s, ", text_count(amount.samples).text,
            text_plural(amount.samples));
    struct short_text share =
        text_percent(amount.weight, drawing->flame->nodes.items->totals[FLAME_NEW].weight);
    markup_write_text(stream, span_of(share.text));
    if (drawing->style.is_differential)
        fprintf(stream, ", %+.1f points",
                100 * change_of(drawing, node) / MAX(weight_of(drawing, 0), 1));
    fprintf(stream,
            ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" rx=\"2\" fill=\"", x,
            y, width > 2 ? width - 0.7 : width, ROW - 1);
    write_colour(drawing, node);
    fputs("\"/>", stream);
    if (width > 4 * CHARACTER_WIDTH) {
        fprintf(stream, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + 12);
        write_cut_text(stream, span_of(box->name), (size_t)((width - 6) / CHARACTER_WIDTH));
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

static void write_key(FILE *stream, size_t position, const char *name, const char *colour)
{
    size_t x = MARGIN + position * LEGEND_STEP;
    fprintf(stream,
            "<rect x=\"%zu\" y=\"37\" width=\"11\" height=\"11\" rx=\"2\" fill=\"%s\"/>"
            "<text x=\"%zu\" y=\"47\">%s</text>\n",
            x, colour, x + 16, name);
}

static void write_header(const struct drawing *drawing, unsigned height)
{
    FILE *stream = drawing->stream;
    fprintf(stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d "
            "%u\" "
            "font-family=\"monospace\" font-size=\"11\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text x=\"%d\" y=\"23\" font-size=\"14\" font-weight=\"bold\">",
            WIDTH, height, WIDTH, height, MARGIN);
    write_cut_text(stream, drawing->style.title, LONGEST_TITLE);
    fputs("</text>\n", stream);
    if (drawing->is_crowded)
        fprintf(
            stream,
            "<text x=\"%d\" y=\"47\" text-anchor=\"end\">Boxes up to %.2g%% are left out</text>\n",
            WIDTH - MARGIN, 100 * (double)drawing->least_weight / weight_of(drawing, 0));
    if (drawing->style.is_differential) {
        write_key(stream, 0, "More", "#f5968c");
        write_key(stream, 1, "Less", "#87b9f5");
        write_key(stream, 2, "Within noise", "#e4e5e8");
    }
    for (size_t i = 0; i < CATEGORY_COUNT && !drawing->style.is_differential; i++)
        write_key(stream, i, category_styles[i].name, category_styles[i].colour);
}

void flame_write_svg(FILE *stream, const struct flame *flame, struct flame_style style)
{
    AUTO_FREE double *next_x = memory_zeroed(flame->nodes.count, sizeof *next_x);
    struct drawing drawing = {stream, flame, .style = style};
    drawing.scale = (WIDTH - 2 * MARGIN) / MAX(weight_of(&drawing, 0), 1);
    choose_least_weight(&drawing);
    box_list boxes = {0};
    list_boxes(&drawing, &boxes);
    unsigned bottom = HEADER + (boxes.count ? vec_last(&boxes)->depth : 0) * ROW;
    write_header(&drawing, bottom + ROW + MARGIN);
    vec_each (box, &boxes) {
        double x = next_x[box->parent];
        next_x[box->parent] += weight_of(&drawing, box->node) * drawing.scale;
        next_x[box->node] = x;
        write_box(&drawing, box, MARGIN + x, bottom - box->depth * ROW);
    }
    fputs("</svg>\n", stream);
    vec_deinit(&boxes);
}
