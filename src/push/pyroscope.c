#include "push/pyroscope.h"

#include "base/clock.h"
#include "push/http.h"

#include <inttypes.h>

// The server refuses a profile that began more than an hour ago.
#define LONGEST_PERIOD (1800 * SECOND)
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool consists_of(const char *text, const char *allowed)
{
    return *text && !text[strspn(text, allowed)];
}

// The server splits `service{key=value,...}` and has no way to quote.
static bool is_label(const char *text)
{
    size_t key_size = strspn(text, WORD_CHARACTERS ".");
    return key_size && (*text < '0' || *text > '9') && strncmp(text, "__", 2) != 0 &&
           text[key_size] == '=' && text[key_size + 1] && !strpbrk(text, ",{}\r\n");
}

bool pyroscope_check(const struct pyroscope_target *target, struct error *error)
{
    struct span rest = span_of(target->url);
    if ((!span_take_prefix(&rest, "http://") && !span_take_prefix(&rest, "https://")) ||
        !rest.size || *rest.data == '/' || strpbrk(rest.data, "?# \t\r\n"))
        return error_set(
            error,
            "--push takes a server's URL with no query, such as https://pyroscope.example.com.");
    if (memchr(rest.data, '@', strcspn(rest.data, "/")))
        return error_set(error, "the URL of --push has a password in it, which any user here can "
                                "read. Use --push-credentials.");
    if (!target->service)
        return error_set(error, "--push needs the name of the service. Add --service NAME.");
    if (!consists_of(target->service, WORD_CHARACTERS ".-/"))
        return error_set(error, "--service takes letters, digits and _ . - /, not '%s'.",
                         target->service);
    if (target->tenant && !consists_of(target->tenant, WORD_CHARACTERS ".-!*'()"))
        return error_set(error, "--tenant takes letters, digits and _ . - ! * ' ( ), not '%s'.",
                         target->tenant);
    vec_each (label, &target->labels) {
        if (!is_label(*label))
            return error_set(error,
                             "--label takes KEY=VALUE, with letters, digits, _ and . in the key, "
                             "and no , { or } "
                             "in the value, not '%s'.",
                             *label);
    }
    return true;
}

static uint64_t length_of(const struct profile *profile)
{
    return profile_fact(profile, FACT_END)->number - profile_fact(profile, FACT_START)->number;
}

static uint64_t end_of(const struct profile *profile)
{
    return profile_fact(profile, FACT_WALL_START)->number + length_of(profile);
}

uint64_t pyroscope_start_of(const struct profile *profile)
{
    return end_of(profile) - MIN(length_of(profile), LONGEST_PERIOD);
}

void pyroscope_append_url(struct buffer *url, const struct pyroscope_target *target,
                          const struct profile *profile)
{
    struct span server = span_of(target->url);
    while (span_ends_with(server, span_of("/")))
        server.size--;
    buffer_format(url, "%.*s%s?name=", SPAN_ARGS(server),
                  span_ends_with(server, span_of("/ingest")) ? "" : "/ingest");
    AUTO_BUFFER name = {0};
    buffer_format(&name, "%s{", target->service);
    vec_each (label, &target->labels)
        buffer_format(&name, "%s%s", label == target->labels.items ? "" : ",", *label);
    buffer_u8(&name, '}');
    http_append_escaped(url, buffer_span(&name));
    buffer_format(url, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=jitscope",
                  pyroscope_start_of(profile) / SECOND, end_of(profile) / SECOND);
    uint64_t frequency = profile_fact(profile, FACT_FREQUENCY)->number;
    if (frequency)
        buffer_format(url, "&sampleRate=%" PRIu64, frequency);
}

char *pyroscope_tenant_header(const struct pyroscope_target *target)
{
    return target->tenant ? memory_format("X-Scope-OrgID: %s", target->tenant) : NULL;
}
