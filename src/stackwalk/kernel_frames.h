// These functions name the frames in the kernel. Unless it can be asked, they read its symbols.
// That takes about 50 ms, in which short-lived processes would come and go unseen. So a thread
// reads them, and frames are named just before they are written.
#pragma once

#include "capture/kernel_lookup.h"
#include "profile/profile.h"
#include "symbols/kernel_symbols.h"

#include <pthread.h>
#include <stdatomic.h>

struct kernel_frames {
    // For a past recording: the listing, if not this machine's, and where the symbols' anchor was.
    const char *listing_path;
    uint64_t recorded_anchor;

    bool may_look_up; // the addresses are those of the running kernel
    struct kernel_lookup lookup;
    bool has_begun, is_loading;
    atomic_bool has_loaded;
    pthread_t loader;
    struct kernel_symbols symbols;
    struct map frames, codes; // rows in the profile, by address
    VEC(uint32_t) unnamed;
};

void kernel_frames_deinit(struct kernel_frames *kernel);
uint32_t kernel_frames_get(struct kernel_frames *kernel, struct profile *profile, uint64_t pc,
                           bool is_return_address);
// Whether naming would have to wait for the symbols.
bool kernel_frames_are_loading(const struct kernel_frames *kernel);
void kernel_frames_name(struct kernel_frames *kernel, struct profile *profile);
// Forgets the rows of a profile that is finished.
void kernel_frames_start_over(struct kernel_frames *kernel);
