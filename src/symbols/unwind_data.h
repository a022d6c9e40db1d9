// A module may describe its frames in .eh_frame, in .debug_frame or in a Go table. This puts them
// all in one .eh_frame, which is then the only kind that the unwinder has to know.
#pragma once

#include "symbols/module.h"

// `storage` receives the bytes that `section` then points to.
void unwind_data_read(struct module *module, struct buffer *storage, struct eh_frame *section);
