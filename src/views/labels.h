// A label is something that views count time against, such as a function or a thread. Each trace
// passes through a list of them.
#pragma once

#include "base/buffer.h"
#include "views/selection.h"

enum label_kind {
    LABEL_FUNCTION,
    LABEL_LINE, // the id is a location
    LABEL_TIER, // the id is a code
    LABEL_MODULE,
    LABEL_THREAD,
    LABEL_PROCESS,
    LABEL_ACTIVITY,
    LABEL_CLASS, // the id is a function
    LABEL_ORIGIN,
    LABEL_STATUS, // heads a stack that is not complete; the id is an enum stack_status
};

struct label {
    enum label_kind kind;
    uint32_t id;
    bool is_inlined;
};

typedef VEC(struct label) label_list;

// What to show for a label. The buffers are reused from one label to the next.
struct label_text {
    struct buffer name;
    struct buffer place; // short: the file and line, the module, or the ids
    enum code_kind kind;
    bool is_users_jit_code; // as against the runtime's, so a package's too
    bool is_dependency;     // in a language, and a dependency's
};

// The labels of each of the profile's frames, innermost first. Where a frame has no line, its
// function stands in.
struct frame_labels {
    const struct profile *profile;
    label_list labels;
    uint32_t *starts; // by frame, and then the end
};

struct label_range {
    uint32_t start, end;
};

void frame_labels_init(struct frame_labels *frames, const struct selection *selection,
                       enum label_kind kind);
void frame_labels_deinit(struct frame_labels *frames);

// Those of a stack's innermost frame.
static inline struct label_range frame_labels_of(const struct frame_labels *frames, uint32_t stack)
{
    const uint32_t *start = &frames->starts[frames->profile->stacks.items[stack].frame];
    return (struct label_range){start[0], start[1]};
}

// Replaces `labels` with the trace's functions, outermost first.
void labels_of_frames(const struct selection *selection, const struct trace *trace,
                      label_list *labels);
// The trace's thread, process, activity, class or origin.
struct label label_of_task(const struct selection *selection, const struct trace *trace,
                           enum label_kind kind);
void label_describe(const struct selection *selection, struct label label, struct label_text *text);
void label_text_deinit(struct label_text *text);

// Whether a trace as a whole has one such label.
static inline bool label_kind_is_task(enum label_kind kind)
{
    return kind >= LABEL_THREAD && kind <= LABEL_ORIGIN;
}

static inline uint64_t label_key(struct label label)
{
    return map_pair_key(label.kind, label.id);
}

// Calls within one module or tier are one step.
static inline bool labels_merge(struct label a, struct label b)
{
    return (a.kind == LABEL_MODULE || a.kind == LABEL_TIER) && a.kind == b.kind && a.id == b.id;
}
