// These functions load the BPF walker, and connect it to the sampling events and the rings.
//
// Verifying it takes longer than many commands run. But an event passes its program on only to the
// threads that start later. So each event gets a tiny stub at once, which notes the event's number
// and jumps to the walker when that has been loaded, on a thread. Until then every sample is a
// copy.
#pragma once

#include "bpf/tables.h"
#include "capture/rings.h"

struct bpf_stub {
    uint32_t event;
    int fd;
};

// All zeros is one that was never initialised.
struct bpf_walker {
    bool is_initialised;
    int switch_fd, current_event_fd; // maps
    VEC(struct bpf_stub) stubs;
    VEC(int) output_fds; // in step with the rings
    const struct rings *rings;
    uint64_t copy_size;
    bool is_small; // may be set until it is loaded
    struct bpf_kernel_facts kernel;
    void *mapping; // of the tables
    size_t mapping_size;

    pthread_t loader, replacer;
    bool is_loading, is_settled, walks_vm_stacks, is_replacing;
    struct bpf_object *object, *replacement;
    struct bpf_tables *tables; // NULL if loading failed,
    struct error error;        // for this reason
};

// Errors are reasons that follow "since". Call it before the rings' helper starts.
bool bpf_walker_init(struct bpf_walker *walker, struct rings *rings, uint64_t copy_size,
                     struct error *error);
void bpf_walker_deinit(struct bpf_walker *walker);
// Whether the kernel takes the walker. It is attached to nothing.
bool bpf_walker_can_load(const struct rings *rings, struct error *error);
// Starts loading, if that has not begun, and says whether it has ended.
bool bpf_walker_is_settled(struct bpf_walker *walker);
bool bpf_walker_wait(struct bpf_walker *walker, struct error *error);
// Call often while a VM with a stack of its own is being sampled. The part for those is left out
// until then, and a walker that was loaded without it is replaced.
void bpf_walker_add_vm_stacks(struct bpf_walker *walker);
// The walker's samples of that event will carry the number `event`.
void bpf_walker_attach(struct bpf_walker *walker, int event_fd, uint32_t event);
uint64_t bpf_walker_count_lost(const struct bpf_walker *walker);
