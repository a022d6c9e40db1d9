#include "runtimes/hotspot/attach.h"

#include "base/clock.h"
#include "base/io.h"
#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LONGEST_REPLY = 4096, LARGEST_COUNTER_FILE = 2 << 20 };

#define LONGEST_WAIT (30 * SECOND) // it does not answer during a pause for garbage collection
#define LONGEST_WAIT_AT_END (2 * SECOND)
// With -Xrs it opens its socket by itself, just as it becomes ready.
#define SOCKET_GRACE (300 * MILLISECOND)

static bool has_thread(const struct target *target, const char *name)
{
    thread_ids threads = {0};
    AUTO_BUFFER found = {0};
    int process = target_directory(target);
    procfs_list_threads(process, &threads);
    bool has = false;
    vec_each (tid, &threads)
        has = has || (procfs_read_thread_name(process, *tid, &found) &&
                      span_is(buffer_span(&found), name));
    vec_deinit(&threads);
    return has;
}

// This one starts after the signal handler is in place and an old socket is removed.
bool jvm_attach_is_ready(const struct target *target)
{
    return has_thread(target, "Service Thread");
}

enum attach_setting jvm_attach_read_setting(const struct target *target)
{
    AUTO_BUFFER maps = {0};
    process_handle_read_maps(target->handle, &maps);
    const char *path = strstr(buffer_text(&maps), "/tmp/hsperfdata_");
    AUTO_FREE char *name = path ? memory_copy(path, strcspn(path, "\n")) : NULL;
    AUTO_CLOSE int fd = name ? io_open_regular_in_root(target->root_fd, name) : -1;
    AUTO_BUFFER counters = {0};
    static const char key[] = "sun.rt.jvmCapabilities";
    const char *entry = fd >= 0 && io_read_at(fd, 0, LARGEST_COUNTER_FILE, &counters)
                            ? memmem(counters.items, counters.count, key, sizeof key)
                            : NULL;
    // Its value is a row of digits, of which the first is for attaching.
    struct cursor value = cursor_over(buffer_span(&counters));
    cursor_seek(&value, entry ? (size_t)(entry - counters.items) + sizeof key : SIZE_MAX);
    if (cursor_accept(&value, "1"))
        return ATTACH_ENABLED;
    return cursor_accept(&value, "0") ? ATTACH_DISABLED : ATTACH_UNKNOWN;
}

void jvm_attach_init(struct jvm_attach *attach, const struct target *target)
{
    *attach = (struct jvm_attach){target, clock_now(), .trigger_directory_fd = -1, .socket_fd = -1};
}

struct file_name {
    char text[32];
};

static struct file_name name_for(const char *prefix, const struct target *target)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s%d", prefix, target->inner_pid);
    return name;
}

static void remove_trigger(struct jvm_attach *attach)
{
    if (attach->trigger_directory_fd >= 0)
        unlinkat(attach->trigger_directory_fd, name_for(".attach_pid", attach->target).text, 0);
    io_close(&attach->trigger_directory_fd);
}

void jvm_attach_deinit(struct jvm_attach *attach)
{
    for (uint64_t end = clock_now() + LONGEST_WAIT_AT_END;
         attach->trigger_directory_fd >= 0 && clock_now() < end &&
         !has_thread(attach->target, "Attach Listener") &&
         procfs_is_running(target_directory(attach->target));)
        usleep(5000);
    remove_trigger(attach);
    io_close(&attach->socket_fd);
    buffer_deinit(&attach->reply);
}

// The JVM looks in both places, and JDK 8 believes only a file of its own user's.
static bool create_trigger(struct jvm_attach *attach)
{
    const struct target *target = attach->target;
    for (int place = 0; place < 2; place++) {
        AUTO_CLOSE int directory =
            place ? openat(target_directory(target), "cwd", O_PATH | O_DIRECTORY | O_CLOEXEC)
                  : io_open_in_root(target->root_fd, "/tmp", O_PATH | O_DIRECTORY);
        AUTO_CLOSE int fd = openat(directory, name_for(".attach_pid", target).text,
                                   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0 && geteuid() == 0 &&
            fchown(fd, target->credentials.user, target->credentials.group) != 0) {
            unlinkat(directory, name_for(".attach_pid", target).text, 0);
        } else if (fd >= 0) {
            attach->trigger_directory_fd = io_take(&directory);
            return true;
        }
    }
    return false;
}

// A JVM that is killed leaves its socket, and in /tmp only the owner may replace a file.
static bool is_socket_taken(const struct target *target, uid_t user)
{
    AUTO_CLOSE int fd = io_open_in_root(target->root_fd, name_for("/tmp/.java_pid", target).text,
                                        O_PATH | O_NOFOLLOW);
    struct stat status;
    return user != 0 && fd >= 0 && fstat(fd, &status) == 0 && status.st_uid != user;
}

// False with a reason if it never will listen.
static bool ask_to_listen(struct jvm_attach *attach, enum attach_setting setting,
                          struct error *error)
{
    const struct target *target = attach->target;
    struct process_status status;
    if (setting == ATTACH_DISABLED)
        return error_set(error, "it runs with -XX:+DisableAttachMechanism");
    if (!procfs_read_status(target_directory(target), &status))
        return error_set(error, "it has exited");
    if (geteuid() != 0 && geteuid() != status.credentials.user)
        return error_set(error, "it belongs to another user, and jitscope is not root");
    if (status.is_stopped)
        return error_set(error, "it is stopped");
    if (is_socket_taken(target, status.credentials.user))
        return error_set(error, "another user's file is in the place of its socket. Remove %s",
                         name_for("/tmp/.java_pid", target).text);
    if (!(status.caught_signals >> (SIGQUIT - 1) & 1) || !has_thread(target, "Signal Dispatch"))
        return clock_now() - attach->started_at < SOCKET_GRACE ||
               error_set(error, "it runs with -Xrs, and its socket %s is gone",
                         name_for("/tmp/.java_pid", target).text);
    if (setting == ATTACH_UNKNOWN)
        return error_set(error, "neither its memory nor its counters show whether it allows that");
    if (!create_trigger(attach))
        return error_set(error, "%s could not be created in its /tmp or its working directory",
                         name_for(".attach_pid", target).text);
    attach->signalled_at = clock_now();
    return process_handle_signal(target->handle, SIGQUIT) ||
           error_set(error, "it could not be signalled: %s", strerror(errno));
}

static bool send_request(struct jvm_attach *attach, const char *agent_path, const char *options)
{
    AUTO_BUFFER request = {0};
    const char *const words[] = {"1", "load", agent_path, "true", options};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        buffer_string(&request, words[i]);
    attach->reply.count = 0;
    return send(attach->socket_fd, request.items, request.count, MSG_NOSIGNAL) ==
           (ssize_t)request.count;
}

// A refusal may begin with 0 too, so only the agent's own code counts as an answer.
static enum attach_progress read_reply(struct jvm_attach *attach, int *status, struct error *error)
{
    char bytes[512];
    ssize_t got;
    while ((got = read(attach->socket_fd, bytes, sizeof bytes)) > 0 &&
           attach->reply.count < LONGEST_REPLY)
        buffer_append(&attach->reply, bytes, (size_t)got);
    if (got < 0 && errno == EAGAIN)
        return ATTACH_PENDING;
    io_close(&attach->socket_fd);
    struct cursor reply = cursor_over(buffer_span(&attach->reply));
    cursor_until(&reply, '\n');
    // JDK 8 gives the bare number.
    struct cursor code = reply;
    cursor_accept(&code, "return code: ");
    *status = (int)cursor_decimal(&code);
    if (!code.failed)
        return ATTACH_ANSWERED;
    struct span text = cursor_rest(&reply);
    while (text.size && strchr(".\n ", text.data[text.size - 1]))
        text.size--;
    if (text.size)
        error_set(error, "it answered \"%.*s\"", (int)MIN(text.size, 400), text.data);
    else
        error_set(error, "it hung up without an answer");
    for (char *line_break; (line_break = strchr(error->message, '\n'));)
        *line_break = ' ';
    return ATTACH_FAILED;
}

enum attach_progress jvm_attach_load(struct jvm_attach *attach, enum attach_setting setting,
                                     const char *agent_path, const char *options, int *status,
                                     struct error *error)
{
    if (clock_now() - attach->started_at > LONGEST_WAIT) {
        error_set(error, "it did not answer within 30 s");
        return ATTACH_FAILED;
    }
    if (attach->socket_fd >= 0)
        return read_reply(attach, status, error);
    attach->socket_fd =
        target_connect(attach->target, name_for("/tmp/.java_pid", attach->target).text);
    if (attach->socket_fd < 0)
        return attach->signalled_at || ask_to_listen(attach, setting, error) ? ATTACH_PENDING
                                                                             : ATTACH_FAILED;
    remove_trigger(attach);
    attach->signalled_at = clock_now(); // it listens, so a signal would now print its threads
    if (send_request(attach, agent_path, options))
        return ATTACH_PENDING;
    error_set(error, "it hung up without an answer");
    return ATTACH_FAILED;
}
