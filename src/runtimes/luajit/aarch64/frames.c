#include "runtimes/luajit/frames.h"

const struct luajit_frames *const luajit_frames = NULL;
