// These functions cut an announced name from either end. One that returns false has changed
// nothing.
#pragma once

#include "base/buffer.h"

bool name_take_suffix(struct span *text, const char *suffix);
// Each gives what lies beyond the separator, and leaves the rest in `text`.
bool name_take_before(struct span *text, const char *separator, struct span *before);
bool name_take_after_last(struct span *text, char separator, struct span *after);
// Takes a separator and a number, such as ":123", off the end. `number` may be NULL.
bool name_take_number(struct span *text, char separator, uint32_t *number);

void name_append(struct buffer *name, struct span text);
void name_append_top_level(struct buffer *name, struct span file);
