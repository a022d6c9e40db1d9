// A handle holds one program in one live process. Its memory, its files in /proc and its signals
// are reached only through this.
//
// Events are handled some time after they happen. By then the pid may belong to another process,
// or the process may have run another program. A handle reaches neither: it checks the process's
// start time and the program's vdso when it first opens them, and descriptors then pin both.
#pragma once

#include "target/remote_memory.h"

#include <sys/types.h>

struct process_handle {
    struct remote_memory memory;
    pid_t pid;
    uint64_t seen_at;      // when the pid is known to have been this process's
    uint64_t vdso_start;   // which every exec chooses anew; 0 until its mapping is known
    uint64_t confirmed_at; // when that program was last seen to be there
    bool has_ended;
    // They are opened when they are needed, since most processes are never sampled.
    int directory_fd, maps_fd;
    // The first thread may exit before the others, and its entries in /proc are empty from then on.
    // `directory_fd` is then that of another thread, and `leader_fd` the process's own.
    pid_t tid;
    int leader_fd;
};

void process_handle_init(struct process_handle *handle, pid_t pid, uint64_t seen_at);
// Gives up its descriptors. It stays usable, and checks the process again when it is next used.
void process_handle_close(struct process_handle *handle);
// The same, for a program that is known to be over. Nothing is reached after this.
void process_handle_end(struct process_handle *handle);

// The process's directory in /proc, which stays the handle's. -1 if it has gone.
int process_handle_directory(struct process_handle *handle);
// Call when one of its threads has exited, and others remain.
void process_handle_note_exit(struct process_handle *handle, pid_t tid);
// False only if the process is certainly gone. This opens nothing.
bool process_handle_exists(const struct process_handle *handle);
// True for a zombie too. A lack of descriptors is not taken for an exit.
bool process_handle_has_exited(struct process_handle *handle);
bool process_handle_read_start_time(struct process_handle *handle, uint64_t *time);
bool process_handle_read_maps(struct process_handle *handle, struct buffer *maps);
bool process_handle_write_byte(struct process_handle *handle, uint64_t address, uint8_t value);
// These two fail with errno set. The second is for ending a process, whatever it runs by now.
bool process_handle_signal(struct process_handle *handle, int number);
bool process_handle_signal_any_program(struct process_handle *handle, int number);
// Whether the kernel has what those two need.
bool process_handle_can_signal(void);
