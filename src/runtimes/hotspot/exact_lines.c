#include "runtimes/hotspot/exact_lines.h"

#define FLAG "DebugNonSafepoints"

// It does not wait for the JVM to parse its arguments, since those then simply take precedence.
void exact_lines_ask(struct exact_lines *lines, struct jvm *jvm, const struct target *target)
{
    if (lines->is_settled || !target->handle)
        return;
    jvm_seek_tables(jvm);
    struct hotspot_flag flag =
        jvm->has_tables ? hotspot_read_flag(&jvm->vm, FLAG) : (struct hotspot_flag){0};
    lines->is_settled = jvm->has_code_cache;
    lines->is_refused = flag.was_chosen && !flag.is_on;
    if (flag.was_chosen)
        lines->flag = 0;
    else if (flag.address && !flag.is_on &&
             process_handle_write_byte(target->handle, flag.address, true))
        lines->flag = flag.address;
    lines->handle = target->handle;
}

void exact_lines_restore(struct exact_lines *lines)
{
    if (lines->flag)
        process_handle_write_byte(lines->handle, lines->flag, false);
    lines->flag = 0;
    lines->is_settled = true;
}
