// These functions write the agent's samples to the ring that agent_protocol.h describes. Any thread
// may call them.
#pragma once

#include "runtimes/hotspot/agent_protocol.h"

#include <jvmti.h>

// Replaces the last ring, unless a recorder is still reading that.
enum agent_status sample_ring_open(vm_event_set events);
void sample_ring_refuse(enum vm_event event);
// Adds a sample with the calling thread's stack. False once no recorder wants any.
bool sample_ring_add(jvmtiEnv *jvmti, JNIEnv *jni, enum vm_event event, uint64_t amount,
                     jclass class);
