// This header holds what the recorder and the JVM agent say to each other.
#pragma once

#define AGENT_FILE_NAME "libjitscope-jvm.so"

#define AGENT_OPTION_LAUNCHED                                                                      \
    "launched" // write what the environment asks for, which may be nothing
#define AGENT_OPTION_ATTACHED "attached" // write a dump for a recorder

// What Agent_OnAttach returns.
enum agent_status {
    AGENT_RUNS,
    AGENT_TOO_EARLY,
    AGENT_CANNOT_WRITE,
    AGENT_LACKS_EVENTS,
    AGENT_BAD_OPTIONS,
};
