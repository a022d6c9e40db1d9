#include "profile/series.h"

#include "base/buffer.h"
#include "base/clock.h"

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
    glob_t found = {0};
    glob(buffer_text(&pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = memory_format("%s", found.gl_pathv[i]);
        if (path && !vec_push(paths, path))
            free(path);
    }
    globfree(&found);
}

void series_trim(const char *base, size_t kept)
{
    CLEANUP(path_list_deinit) path_list paths = {0};
    series_list(base, &paths);
    for (size_t i = 0; i + kept < paths.count; i++)
        unlink(paths.items[i]);
}
