// This header escapes a target's text for the HTML and SVG exports.
#pragma once

#include "base/span.h"

#include <stdio.h>

// Writes text for HTML or XML, with control characters and markup made harmless.
void markup_write_text(FILE *stream, struct span text);
