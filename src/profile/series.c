#include "profile/series.h"

#include "base/buffer.h"
#include "base/clock.h"

#include <errno.h>
#include <glob.h>
#include <unistd.h>

#define DIGITS_3 "[0-9][0-9][0-9]"
#define STAMP_PATTERN ".[0-9][0-9]" DIGITS_3 DIGITS_3 "T" DIGITS_3 DIGITS_3 "." DIGITS_3 "Z"

void path_list_deinit(path_list *paths)
{
    vec_each (path, paths)
        free(*path);
    vec_deinit(paths);
}

void path_list_add(path_list *paths, const char *path)
{
    vec_reserve(paths, paths->count + 1);
    vec_push(paths, memory_format("%s", path));
}

void path_list_add_matches(path_list *paths, const char *pattern)
{
    glob_t found = {0};
    errno = 0;
    if (glob(pattern, 0, NULL, &found) == GLOB_NOSPACE)
        memory_fail();
    memory_check_errno(); // glob() passes over a directory that it had no memory to open
    for (size_t i = 0; i < found.gl_pathc; i++)
        path_list_add(paths, found.gl_pathv[i]);
    globfree(&found);
}

char *series_path(const char *base, uint64_t wall_time)
{
    time_t seconds = (time_t)(wall_time / SECOND);
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &(struct tm){0}));
    return memory_format("%s.%s.%03uZ", base, stamp, (unsigned)(wall_time % SECOND / MILLISECOND));
}

void series_list(const char *base, path_list *paths)
{
    AUTO_BUFFER pattern = {0};
    for (; *base; base++)
        buffer_format(&pattern, "%s%c", strchr("*?[\\", *base) ? "\\" : "", *base);
    buffer_format(&pattern, STAMP_PATTERN);
    path_list_add_matches(paths, buffer_text(&pattern));
}

void series_trim(const char *base, size_t kept)
{
    CLEANUP(path_list_deinit) path_list paths = {0};
    series_list(base, &paths);
    for (size_t i = 0; i + kept < paths.count; i++)
        unlink(paths.items[i]);
}
