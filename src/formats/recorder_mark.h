// `jitscope record` and libjitscope find each other by these names. Programs keep old copies of the
// library, so none of this may change.
#pragma once

// Holds PID@INODE: the recorder, and its pid namespace. With those, a program that outlives the
// recording can tell that nobody would remove its dump.
#define RECORDER_VARIABLE "JITSCOPE_RECORDER"
// How the name of a dump in /tmp starts that only the recorder wants. The recorder takes a shared
// flock() on such a dump and then unlinks it, so its writer can tell when nobody is reading.
#define RECORDER_DUMP_PREFIX "jitscope-recording-"
