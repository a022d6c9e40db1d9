#include "capture/kernel_facts.h"

#ifdef WALKER_TO_EMBED

#include "base/memory.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

// A kernel with sanitisers has larger ones. The walker notices that, and leaves all samples to
// copies.
enum { KERNEL_STACK_SIZE = 16 << 10 };

// NULL if there is none.
static const struct btf_type *find_struct(const struct btf *types, const char *name)
{
    int id = btf__find_by_name_kind(types, name, BTF_KIND_STRUCT);
    return id > 0 ? btf__type_by_id(types, (uint32_t)id) : NULL;
}

bool kernel_facts_find(struct bpf_kernel_facts *facts)
{
    *facts = (struct bpf_kernel_facts){0};
    if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_task_pt_regs, NULL) == 1)
        return true;
    struct btf *types = btf__load_vmlinux_btf();
    const struct btf_type *task = types ? find_struct(types, "task_struct") : NULL;
    const struct btf_type *registers = task ? find_struct(types, "pt_regs") : NULL;
    for (uint32_t i = 0; registers && i < btf_vlen(task); i++) {
        // The registers are at the top of the thread's stack in the kernel.
        if (strcmp(btf__name_by_offset(types, btf_members(task)[i].name_off), "stack") == 0)
            *facts = (struct bpf_kernel_facts){btf_member_bit_offset(task, i) / 8,
                                               (uint32_t)MAX(KERNEL_STACK_SIZE, getpagesize()) -
                                                   registers->size};
    }
    btf__free(types);
    errno = ENOENT;
    return facts->registers_offset;
}

#endif
