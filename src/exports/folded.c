#include "exports/folded.h"

#include "base/text.h"
#include "views/labels.h"

#include <inttypes.h>

struct folded_line {
    const char *stack;
    uint64_t count;
};

struct folder {
    const struct selection *selection;
    struct label_text text;
    struct interner names; // made safe
    struct map name_by_label;
    struct buffer line;
};

static void append_label(struct folder *folder, struct label label)
{
    uint32_t id = (uint32_t)map_get(&folder->name_by_label, label_key(label));
    if (!id) {
        label_describe(folder->selection, label, &folder->text);
        vec_each (byte, &folder->text.name) {
            if (*byte == ';')
                *byte = ':';
            else if (*byte == '\n' || *byte == '\r' || *byte == '\t')
                *byte = ' ';
        }
        AUTO_BUFFER safe = {0};
        text_append_printable(&safe, buffer_span(&folder->text.name));
        id = interner_add(&folder->names, buffer_span(&safe));
        map_set(&folder->name_by_label, label_key(label), id);
    }
    if (folder->line.count)
        buffer_u8(&folder->line, ';');
    struct span name = interner_get(&folder->names, id);
    buffer_append(&folder->line, name.data, name.size);
}

static int by_stack(const void *left, const void *right)
{
    const struct folded_line *a = left, *b = right;
    return strcmp(a->stack, b->stack);
}

void folded_write(FILE *stream, const struct selection *selection, bool marks_inlines)
{
    struct folder folder = {.selection = selection};
    CLEANUP(interner_deinit) struct interner stacks = {0};
    VEC(struct folded_line) lines = {0};
    label_list labels = {0};
    vec_each (trace, &selection->traces) {
        folder.line.count = 0;
        append_label(&folder, label_of_task(selection, trace, LABEL_THREAD));
        if (stack_status_of(trace->end) != STACK_COMPLETE)
            append_label(&folder, (struct label){LABEL_STATUS, stack_status_of(trace->end), false});
        labels_of_frames(selection, trace, &labels);
        vec_each (label, &labels) {
            append_label(&folder, *label);
            if (marks_inlines && label->is_inlined)
                buffer_format(&folder.line, "_[i]");
        }

        uint32_t id = interner_add(&stacks, buffer_span(&folder.line));
        if (id > lines.count)
            vec_push(&lines, (struct folded_line){interner_get(&stacks, id).data, 0});
        if (id) // the empty line, which no trace gives, has no entry
            lines.items[id - 1].count += trace->amount.samples;
    }
    vec_sort(&lines, by_stack);
    vec_each (line, &lines)
        fprintf(stream, "%s %" PRIu64 "\n", line->stack, line->count);

    vec_deinit(&lines);
    vec_deinit(&labels);
    label_text_deinit(&folder.text);
    interner_deinit(&folder.names);
    map_deinit(&folder.name_by_label);
    buffer_deinit(&folder.line);
}
