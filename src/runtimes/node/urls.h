// Scripts and source maps refer to each other by URL. These functions turn those into paths and
// bytes, and never reach for the network.
#pragma once

#include "base/buffer.h"

// Whether it begins like `https:` or `webpack:`.
bool url_has_scheme(struct span url);
// Replaces `path` with what the URL means in the file at `base`. One that names no file is kept as
// it is.
void url_resolve(struct span url, struct span base, struct buffer *path);
// Replaces `bytes` with what a `data:` URL holds. False if it is damaged.
bool url_decode_data(struct span url, struct buffer *bytes);
