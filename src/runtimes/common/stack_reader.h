// This is what the readers of VMs with a stack of their own have in common: reading memory,
// checking that a function is still the one that was sampled, and remembering those that were
// named.
//
// A reader's state begins with a `struct stack_reader`, so the functions here that take a `vm` can
// be its hooks.
#pragma once

#include "base/cursor.h"
#include "runtimes/common/reader.h"

struct stack_reader {
    struct vm_stack stack; // its evaluator is 0 if the build is unknown
    struct remote_memory *memory;
    bool is_denied;
    struct map functions; // what was learned of each, by a key of the reader's
    size_t named_count, unnamed_count;
};

// Returns zeroed state of `size` bytes. The addresses in `stack` are the binary's own.
void *stack_reader_create(size_t size, const struct vm_stack *stack, struct vm_access access);
void stack_reader_destroy(void *vm);
const struct vm_stack *stack_reader_stack(void *vm);
void stack_reader_forget_functions(void *vm);

// Replaces `bytes`. False unless all could be read.
bool stack_reader_read(struct stack_reader *reader, uint64_t address, size_t size,
                       struct buffer *bytes);
// 0 if it fails.
uint64_t stack_reader_word(struct stack_reader *reader, uint64_t address);
// Whether the frame's function has the identity now that it had in the sample.
bool stack_reader_is_unchanged(struct stack_reader *reader, const struct vm_frame *frame);

// Learns about a frame's function. The result is freed with free(). NULL if it cannot be read.
typedef void *function_learner(void *vm, const struct vm_frame *frame, struct frame_sink *sink);
// What `learn` gave for the first frame with this key. If that is NULL, the sink has been given an
// unknown frame.
void *stack_reader_find(struct stack_reader *reader, uint64_t key, const struct vm_frame *frame,
                        struct frame_sink *sink, function_learner *learn);
// A key for the function's address and identity, and for the frame's owner.
uint64_t stack_reader_key(const struct vm_frame *frame);

// `build` says which one this is, and `known` ends the sentence "It knows the usual builds of".
void stack_reader_report(struct stack_reader *reader, struct vm_host *host, const char *runtime,
                         const char *build, const char *known);

static inline uint64_t field_at(const struct buffer *object, size_t offset)
{
    struct cursor fields = cursor_over(buffer_span(object));
    cursor_seek(&fields, offset);
    return cursor_u64(&fields);
}
