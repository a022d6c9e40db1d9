// This function walks a stopped thread's stack with a new recorder, and notes in a case all that
// the recorder reads meanwhile.
#pragma once

#include "play.h"
#include "recorder.h"

// `live` gets what the recorder made of the real process.
void capture_case(const struct thread_state *state, struct replay_case *saved,
                  struct outcome *live);
