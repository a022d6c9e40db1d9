// The agent and the recorder both spell a Java method and its file through these functions.
#pragma once

#include "base/buffer.h"

// Appends, say, `java.lang.String.indexOf(int, int)`, given `java/lang/String`, `indexOf` and
// `(II)I`. Parameters are spelled as in the JVM's own perf map.
void java_append_method(struct buffer *output, struct span class_name, struct span method,
                        struct span descriptor);
// Appends, say, `java.lang.String[]`, given `[Ljava/lang/String;`.
void java_append_type(struct buffer *output, struct span descriptor);
// Appends, say, `java/lang/String.java`: where it lies under a source root. Nothing if `file` is
// empty.
void java_append_source_path(struct buffer *output, struct span class_name, struct span file);
