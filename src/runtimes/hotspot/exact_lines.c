#include "runtimes/hotspot/exact_lines.h"

void exact_lines_ask(struct exact_lines *lines, struct jvm *jvm, const struct target *target)
{
    if (lines->is_settled || !target->handle)
        return;
    jvm_seek_tables(jvm);
    if (!jvm->has_code_cache)
        return;
    lines->is_settled = true;
    lines->handle = target->handle;
    struct hotspot_flag flag = hotspot_read_flag(&jvm->vm, "DebugNonSafepoints");
    lines->is_refused = flag.was_chosen && !flag.is_on;
    if (flag.address && !flag.is_on && !flag.was_chosen &&
        process_handle_write_byte(target->handle, flag.address, true))
        lines->flag = flag.address;
}

void exact_lines_restore(struct exact_lines *lines)
{
    if (lines->flag)
        process_handle_write_byte(lines->handle, lines->flag, false);
    lines->flag = 0;
    lines->is_settled = true;
}
