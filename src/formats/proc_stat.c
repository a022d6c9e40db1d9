#include "formats/proc_stat.h"

#include "base/clock.h"
#include "base/cursor.h"

#include <unistd.h>

enum { FIELD_STATE = 3, FIELD_PARENT = 4, FIELD_THREADS = 20, FIELD_START_TIME = 22 };

// Fields count from 1. The second is the name, which may hold spaces and parentheses.
static struct cursor find_field(struct span stat, int number)
{
    struct cursor cursor = cursor_over(stat);
    const char *name_end = stat.size ? memrchr(stat.data, ')', stat.size) : NULL;
    cursor_seek(&cursor, name_end ? (size_t)(name_end - stat.data) : SIZE_MAX);
    for (int field = 2; field < number; field++)
        cursor_until(&cursor, ' ');
    return cursor;
}

uint64_t proc_stat_start_time(struct span stat)
{
    struct cursor field = find_field(stat, FIELD_START_TIME);
    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    return clock_convert(CLOCK_BOOTTIME, cursor_decimal(&field) * tick);
}

bool proc_stat_is_running(struct span stat)
{
    // The first thread is a zombie from its own exit on, even while others run.
    struct cursor state = find_field(stat, FIELD_STATE), threads = find_field(stat, FIELD_THREADS);
    return (cursor_peek(&state) != 'Z' && cursor_peek(&state) != 'X') ||
           cursor_decimal(&threads) > 1;
}

uint64_t proc_stat_parent(struct span stat)
{
    struct cursor field = find_field(stat, FIELD_PARENT);
    return cursor_decimal(&field);
}
