// This is the part of the agent that samples allocations, and waits for locks. It has an
// environment of its own, so it does not turn on the events that announce code.
#pragma once

#include "runtimes/hotspot/agent_protocol.h"

#include <jvmti.h>

// `is_live` is false while the JVM is starting.
enum agent_status sampling_start(JavaVM *vm, vm_event_set events, bool is_live);
