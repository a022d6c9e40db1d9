#include "runtimes/dotnet/diagnostics.h"

#include "base/cursor.h"
#include "base/io.h"
#include "runtimes/common/command.h"
#include "target/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/socket.h>

#define MAGIC "DOTNET_IPC_V1"
#define PROVIDER u"Microsoft-Windows-DotNETRuntime"

enum {
    HEADER_SIZE = 20,
    SET_OF_EVENT_COMMANDS = 2,
    COMMAND_STOP = 1,
    COMMAND_START_WITH_STACKS = 3,
    COMMAND_START = 4,
    ANSWER_IS_SUCCESS = 0x00ff,

    BUFFER_MEGABYTES = 64, // which the runtime takes only if the events are not read
    FORMAT_NETTRACE = 1,
    LEVEL_VERBOSE = 5,
    KEYWORD_LOADER = 0x8,
    KEYWORD_JIT = 0x10,
    KEYWORD_IL_MAPS = 0x20000,
};

// The name ends with a start time as the process saw it, which may not be how /proc shows it here.
char *diagnostics_find_socket(const struct target *target)
{
    AUTO_BUFFER environment = {0};
    procfs_read(target_directory(target), "environ", &environment);
    CLEANUP(command_deinit) struct command command;
    command_init_from_proc(&command, span_of(""), buffer_span(&environment));
    const char *chosen = command_get_variable(&command, "TMPDIR"),
               *path = *chosen ? chosen : "/tmp";
    AUTO_CLOSE int fd = io_open_in_root(target->root_fd, path, O_RDONLY | O_DIRECTORY);
    DIR *directory = fd >= 0 ? fdopendir(io_take(&fd)) : NULL;
    AUTO_FREE char *start = memory_format("dotnet-diagnostic-%d-", target->inner_pid);
    char *found = NULL;
    for (struct dirent *entry; directory && !found && (entry = readdir(directory));) {
        if (!span_starts_with(span_of(entry->d_name), start))
            continue;
        AUTO_FREE char *candidate = memory_format("%s/%s", path, entry->d_name);
        AUTO_CLOSE int connection = target_connect(target, candidate);
        found = connection >= 0 ? memory_format("%s", candidate) : NULL;
    }
    if (directory)
        closedir(directory);
    return found;
}

static int send_command(const struct target *target, const char *path, uint8_t command,
                        const struct buffer *payload)
{
    AUTO_BUFFER message = {0};
    buffer_string(&message, MAGIC);
    buffer_u16(&message, (uint16_t)(HEADER_SIZE + payload->count));
    buffer_u8(&message, SET_OF_EVENT_COMMANDS);
    buffer_u8(&message, command);
    buffer_u16(&message, 0);
    buffer_append(&message, payload->items, payload->count);
    AUTO_CLOSE int fd = target_connect(target, path);
    return fd >= 0 && send(fd, message.items, message.count, MSG_NOSIGNAL) == (ssize_t)message.count
               ? io_take(&fd)
               : -1;
}

int diagnostics_start_session(const struct target *target, const char *path,
                              struct session_request request)
{
    AUTO_BUFFER payload = {0};
    buffer_u32(&payload, BUFFER_MEGABYTES);
    buffer_u32(&payload, FORMAT_NETTRACE);
    buffer_u8(&payload, true); // a rundown
    if (!request.is_for_old_runtime)
        buffer_u8(&payload, false); // stacks
    buffer_u32(&payload, 1);
    buffer_u64(&payload,
               KEYWORD_LOADER | (request.follows_loads ? KEYWORD_JIT | KEYWORD_IL_MAPS : 0));
    buffer_u32(&payload, LEVEL_VERBOSE);
    buffer_u32(&payload, sizeof PROVIDER / sizeof *PROVIDER);
    buffer_append(&payload, PROVIDER, sizeof PROVIDER);
    buffer_u32(&payload, 0); // no arguments
    return send_command(target, path,
                        request.is_for_old_runtime ? COMMAND_START_WITH_STACKS : COMMAND_START,
                        &payload);
}

int diagnostics_stop_session(const struct target *target, const char *path, uint64_t id)
{
    AUTO_BUFFER payload = {0};
    buffer_u64(&payload, id);
    return send_command(target, path, COMMAND_STOP, &payload);
}

bool diagnostics_parse_answer(struct span answer, uint64_t *id)
{
    struct cursor fields = cursor_over(answer);
    bool has_magic = span_is(cursor_string(&fields), MAGIC);
    cursor_u16(&fields);
    uint16_t outcome = cursor_u16(&fields);
    cursor_u16(&fields);
    *id = cursor_u64(&fields);
    return has_magic && outcome == ANSWER_IS_SUCCESS && !fields.failed;
}
