// These functions read a JavaScript function from its SharedFunctionInfo, and find that from what a
// frame holds.
#pragma once

#include "runtimes/node/scripts.h"

// All zeros is an empty one.
struct js_function {
    const struct script *script;
    uint32_t position; // of its parameters
    bool is_top_level;
    utf16_text name;
};

void js_function_deinit(struct js_function *function);
bool js_function_read(struct js_function *function, struct scripts *scripts, uint64_t shared);
// Appends it as V8 would announce it, with the mark of a tier, for v8_parse_name().
void js_function_append_name(const struct js_function *function, struct scripts *scripts,
                             const char *tier_mark, struct buffer *output);

// A program that evaluates code in a loop makes objects of the same sizes in the same order. After
// a collection, a new function can have every address that an old one had. Only its script differs.
struct js_origin {
    uint32_t script_id;
    uint64_t found_at; // the script
};

struct js_origin js_origin_of(const struct js_function *function);
bool js_has_origin(struct scripts *scripts, const struct v8_object *shared,
                   struct js_origin origin);
// Whether the script has been running for too long to be one of those, and the sample is recent.
bool js_origin_is_settled(struct js_origin origin, uint64_t time);

// The bytecode that a SharedFunctionInfo, a baseline Code or their likes lead to, or 0.
uint64_t js_bytecode_of(struct v8_heap *heap, const struct v8_object *holder);

enum { GUESS_AS_GIVEN, GUESS_BY_FEEDBACK, GUESS_BY_CLOSURE, FRAME_OWNER_GUESSES };

// Reads the SharedFunctionInfo that a frame's values lead to by one of several ways. It may be the
// wrong one, since the collector has had time to put another object in a closure's place.
bool js_guess_frame_owner(struct v8_heap *heap, const struct vm_frame *frame, int guess,
                          struct v8_object *shared);
// The first of those that has this bytecode.
bool js_find_frame_owner(struct v8_heap *heap, const struct vm_frame *frame, uint64_t bytecode,
                         struct v8_object *shared);
// Whether all of the frame's ways lead to this function. After a full collection one is not enough,
// since a function's objects are freed together, and the next function's take their places.
bool js_frame_shows_owner(struct v8_heap *heap, const struct vm_frame *frame, uint64_t shared);
