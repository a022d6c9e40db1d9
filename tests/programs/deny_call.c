// Runs a command with one system call failing, as in a container.
// Usage: deny_call perf_event_open|process_vm_readv|bpf ERRNO COMMAND [ARG...]
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    if (count < 4)
        return 2;
    unsigned number = (unsigned)strtoul(arguments[2], NULL, 10);
    unsigned call = strcmp(arguments[1], "bpf") == 0 ? SYS_bpf : SYS_perf_event_open;
    if (strcmp(arguments[1], "process_vm_readv") == 0)
        call = SYS_process_vm_readv;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | number),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        execvp(arguments[3], arguments + 3);
    perror("deny_call");
    return 2;
}
