#include "lib/settings.h"

#include "base/cursor.h"
#include "formats/recorder_mark.h"
#include "lib/sized.h"

#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

enum { KNOWN_OUTPUTS = JITSCOPE_JITDUMP | JITSCOPE_PERF_MAP | JITSCOPE_RECORDER };

// A set-user-id program's caller does not get to choose what it writes.
static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static bool add_requested_outputs(uint32_t *outputs)
{
    const char *list = variable("JITSCOPE_OUTPUT");
    for (struct cursor words = cursor_over(span_of(list ? list : "")); cursor_left(&words);) {
        struct span word = cursor_until(&words, ',');
        if (span_is(word, "jitdump"))
            *outputs |= JITSCOPE_JITDUMP;
        else if (span_is(word, "perf-map"))
            *outputs |= JITSCOPE_PERF_MAP;
        else
            return false;
    }
    return true;
}

static bool recorder_asks(void)
{
    const char *mark = variable(RECORDER_VARIABLE);
    if (!mark)
        return false;
    struct cursor cursor = cursor_over(span_of(mark));
    uint64_t pid = cursor_decimal(&cursor);
    uint64_t namespace = cursor_accept(&cursor, "@") ? cursor_decimal(&cursor) : 0;
    struct stat ours;
    if (cursor.failed || !namespace || !pid || pid > INT32_MAX)
        return false;
    // From another namespace it cannot be seen.
    return stat("/proc/self/ns/pid", &ours) != 0 || ours.st_ino != namespace ||
           kill((pid_t)pid, 0) == 0 || errno != ESRCH;
}

bool settings_recorder_is_there(const struct settings *settings)
{
    return !settings->obeys_recorder || recorder_asks();
}

int settings_init(struct settings *settings, const struct jitscope_options *given)
{
    struct jitscope_options options = {0};
    int status = given ? sized_copy(&options, sizeof options, given) : 0;
    *settings = (struct settings){.outputs = options.outputs, .other_pid = options.pid};
    if (status)
        return status;
    if (options.outputs & ~(uint32_t)KNOWN_OUTPUTS || options.pid < 0)
        return -EINVAL;
    if (!add_requested_outputs(&settings->outputs))
        return JITSCOPE_BAD_ENVIRONMENT;
    settings->obeys_recorder = !(options.outputs & JITSCOPE_RECORDER) && recorder_asks();
    settings->outputs |= settings->obeys_recorder ? JITSCOPE_RECORDER : 0;
    if (!(settings->outputs & JITSCOPE_JITDUMP))
        return 0;

    settings->outputs &= ~(uint32_t)JITSCOPE_RECORDER; // it reads that dump just as well
    const char *directory = options.directory ? options.directory : variable("JITSCOPE_DIRECTORY");
    directory = directory ? directory : variable("JITDUMPDIR");
    // Made absolute, since a forked child may be elsewhere.
    // The oldest version of realpath(), which the JVM agent may get, allocates nothing.
    char whole[PATH_MAX];
    settings->directory = realpath(directory ? directory : "/tmp", whole) ? strdup(whole) : NULL;
    return settings->directory ? 0 : -errno;
}

void settings_deinit(struct settings *settings)
{
    free(settings->directory);
}
