#include "push/http.h"

#include <dlfcn.h>
#include <errno.h>

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#undef curl_easy_setopt
#undef curl_easy_getinfo

enum { CONNECT_SECONDS = 10, REQUEST_SECONDS = 30, LONGEST_REPLY = 200 };

#define CURL_FUNCTIONS(X)                                                                          \
    X(easy_init)                                                                                   \
    X(easy_setopt)                                                                                 \
    X(easy_perform)                                                                                \
    X(easy_getinfo) X(easy_cleanup) X(easy_strerror) X(slist_append) X(slist_free_all)
#define DECLARE(name) __typeof__(&curl_##name) name;
#define LOOK_UP(name) &&(http->name = (__typeof__(http->name))dlsym(library, "curl_" #name))

struct http {
    CURL_FUNCTIONS(DECLARE)
    CURL *handle;
    struct curl_slist *headers;
    struct buffer reply;
    char problem[CURL_ERROR_SIZE];
};

static size_t keep_reply(const char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *reply = context;
    buffer_append(reply, bytes, MIN(size * count, LONGEST_REPLY - reply->count));
    return size * count;
}

static int should_abort(void *gives_up, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    return *(const atomic_bool *)gives_up;
}

static void add_header(struct http *http, const char *prefix, const char *value)
{
    AUTO_FREE char *line = memory_format("%s%s", prefix, value);
    struct curl_slist *longer = http->slist_append(http->headers, line);
    if (!longer)
        memory_fail();
    http->headers = longer;
}

// Redirects are not followed, so the credentials go nowhere else.
static void configure(struct http *http, const struct http_options *options)
{
    CURL *handle = http->handle;
    bool is_token = options->credentials && !strchr(options->credentials, ':');
    add_header(http, "Content-Type: ", "application/octet-stream");
    add_header(http, "Expect:", "");
    if (options->extra_header)
        add_header(http, options->extra_header, "");
    if (is_token)
        add_header(http, "Authorization: Bearer ", options->credentials);
    vec_reserve(&http->reply, LONGEST_REPLY + 1); // so that no callback leaves from inside libcurl
    errno = 0;
    if (options->credentials && !is_token)
        http->easy_setopt(handle, CURLOPT_USERPWD, options->credentials);
    if (options->authorities) {
        http->easy_setopt(handle, CURLOPT_CAINFO, options->authorities);
        http->easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    http->easy_setopt(handle, CURLOPT_HTTPHEADER, http->headers);
    http->easy_setopt(handle, CURLOPT_USERAGENT, "jitscope/" JITSCOPE_VERSION);
    http->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    http->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    http->easy_setopt(handle, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    http->easy_setopt(handle, CURLOPT_ERRORBUFFER, http->problem);
    http->easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_reply);
    http->easy_setopt(handle, CURLOPT_WRITEDATA, &http->reply);
    http->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, should_abort);
    http->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    memory_check_errno(); // it copies the strings
}

struct http *http_create(const struct http_options *options, struct error *error)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    struct http *http = library ? memory_zeroed(1, sizeof *http) : NULL;
    if (http CURL_FUNCTIONS(LOOK_UP) && (http->handle = http->easy_init())) {
        configure(http, options);
        return http;
    }
    const char *reason = dlerror();
    error_set(error,
              "--push needs libcurl, which could not be loaded (%s). On Debian, install libcurl4.",
              reason ? reason : "it failed to start");
    http_destroy(http);
    return NULL;
}

void http_destroy(struct http *http)
{
    if (!http)
        return;
    if (http->handle) {
        http->easy_cleanup(http->handle);
        http->slist_free_all(http->headers);
    }
    buffer_deinit(&http->reply);
    free(http);
}

long http_post(struct http *http, const char *url, struct span body, const atomic_bool *gives_up,
               struct error *error)
{
    http->reply.count = 0;
    http->problem[0] = '\0';
    CURLcode result = http->easy_setopt(http->handle, CURLOPT_URL, url);
    http->easy_setopt(http->handle, CURLOPT_POSTFIELDS, body.data);
    http->easy_setopt(http->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    http->easy_setopt(http->handle, CURLOPT_XFERINFODATA, gives_up);
    if (result == CURLE_OK)
        result = http->easy_perform(http->handle);
    long status = 0;
    if (result != CURLE_OK) {
        error_set(error, "%s", *http->problem ? http->problem : http->easy_strerror(result));
        return 0;
    }
    http->easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &status);
    while (http->reply.count && *vec_last(&http->reply) == '\n')
        http->reply.count--;
    error_set(error, "the server answered %ld%s%s", status, http->reply.count ? ": " : "",
              buffer_text(&http->reply));
    return status;
}

void http_append_escaped(struct buffer *url, struct span text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        bool is_plain = ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') ||
                        (byte >= '0' && byte <= '9') || (byte && strchr("-._~", byte));
        buffer_format(url, is_plain ? "%c" : "%%%02X", byte);
    }
}
