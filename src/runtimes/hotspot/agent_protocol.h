// This header holds what the recorder and the JVM agent say to each other.
#pragma once

#include "runtimes/common/events.h"

#define AGENT_FILE_NAME "libjitscope-jvm.so"

// Write what the environment asks for, which may be nothing.
#define AGENT_OPTION_LAUNCHED "launched"
#define AGENT_OPTION_ATTACHED "attached" // write a dump for a recorder
#define AGENT_OPTION_EVENTS "events="    // sample those in the vm_event_set that follows

// What Agent_OnAttach returns.
enum agent_status {
    AGENT_RUNS,
    AGENT_TOO_EARLY,
    AGENT_CANNOT_WRITE,
    AGENT_LACKS_EVENTS,
    AGENT_BAD_OPTIONS,
    AGENT_IS_BUSY, // it is sampling for another recorder
};

// The agent puts its samples in a ring, which is a file in memory. So they take no disk, and the
// last ones outlive the JVM. A recorder finds it among the JVM's descriptors, and holds a lock on
// it. The agent stops sampling when that lock is gone.
#define AGENT_RING_NAME "jitscope-samples"

struct agent_ring_header {
    uint64_t written, dropped; // the bytes so far, and the samples that there was no room for
    uint64_t events;           // those that it was asked for,
    uint64_t refused;          // and those of them that this JVM does not offer in full
    // The recorder writes these.
    uint64_t taken, is_claimed;
};

enum {
    AGENT_RING_START = 4096,
    AGENT_RING_SIZE = 4 << 20,
    AGENT_MOST_METHODS = 1 << 17, // after which their numbers are used again
    AGENT_MOST_FRAMES = 1024,
    AGENT_ALLOCATION_INTERVAL = 512 << 10, // the mean, in bytes
};

// Each record begins with one of these. Its numbers are ULEB128, and its strings end with a NUL.
enum agent_record {
    // A number from 1, a name and a file.
    AGENT_RECORD_METHOD = 1,
    // An enum vm_event, a time, a thread's id, the object's size or the time that it stands for,
    // a class's descriptor, a count of frames, and a method and a line for each, innermost first.
    AGENT_RECORD_SAMPLE,
};
