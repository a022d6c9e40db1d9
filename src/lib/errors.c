#include "jitscope.h"

#include <errno.h>
#include <string.h>

const char *jitscope_strerror(int status)
{
    switch (status) {
    case JITSCOPE_BAD_DEBUG_INFO:
        return "The code was announced without its lines or its remarks, because they are "
               "malformed";
    case JITSCOPE_BAD_UNWIND_INFO:
        return "The code was announced without unwind data, because that is malformed or does not "
               "cover it";
    case JITSCOPE_BAD_OBJECT:
        return "Not an ELF object for this processor that has symbols and has been given its "
               "addresses";
    case JITSCOPE_BAD_ENVIRONMENT:
        return "JITSCOPE_OUTPUT must be jitdump, perf-map, or both with a comma between";
    case -EPIPE:
        return "The recording has ended";
    default:
        return status > 0 || status < -4095 ? "Unknown status" : strerror(-status);
    }
}
