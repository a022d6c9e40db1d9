#include "capture/kernel_lookup.h"

#include "base/cursor.h"
#include "base/io.h"

#ifdef WALKER_TO_EMBED

#include <bpf/bpf.h>

enum { LONGEST_ANSWER = 640 };

// The kernel takes a format only from a map that can no longer change.
static int make_format(void)
{
    static const char format[8] = "%pS";
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_RDONLY_PROG);
    AUTO_CLOSE int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, sizeof format, 1, &options);
    return fd >= 0 && bpf_map_update_elem(fd, &(uint32_t){0}, format, BPF_ANY) == 0 &&
                   bpf_map_freeze(fd) == 0
               ? io_take(&fd)
               : -1;
}

bool kernel_lookup_open(struct kernel_lookup *lookup)
{
    AUTO_CLOSE int format = make_format();
    int answer =
        format < 0 ? -1 : bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, LONGEST_ANSWER, 1, NULL);
    // uint64_t address = arguments[0];
    // return bpf_snprintf(answer, LONGEST_ANSWER, format, &address, sizeof address);
    // NOLINTBEGIN(misc-redundant-expression): several parts of an opcode are zero
    const struct bpf_insn program[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1, 0, 0},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, -8, 0},
        {BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, answer},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, LONGEST_ANSWER},
        {BPF_LD | BPF_DW | BPF_IMM, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, format},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0},
        {BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_4, 0, 0, -8},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_5, 0, 0, 8},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    // NOLINTEND(misc-redundant-expression)
    *lookup = (struct kernel_lookup){true, -1, answer};
    if (answer >= 0)
        lookup->program_fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL",
                                           program, ARRAY_LENGTH(program), NULL);
    if (lookup->program_fd < 0)
        kernel_lookup_close(lookup);
    return lookup->is_open;
}

static bool ask(const struct kernel_lookup *lookup, uint64_t address, struct buffer *answer)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof address);
    vec_reserve(answer, LONGEST_ANSWER);
    if (bpf_prog_test_run_opts(lookup->program_fd, &run) != 0 || (int32_t)run.retval <= 0 ||
        bpf_map_lookup_elem(lookup->answer_fd, &(uint32_t){0}, answer->items) != 0)
        return false;
    answer->count = strnlen(answer->items, LONGEST_ANSWER);
    return true;
}

#else

bool kernel_lookup_open(struct kernel_lookup *lookup)
{
    return lookup->is_open;
}

static bool ask(const struct kernel_lookup *lookup, uint64_t address, struct buffer *answer)
{
    (void)address, (void)answer;
    return lookup->is_open;
}

#endif

void kernel_lookup_close(struct kernel_lookup *lookup)
{
    if (lookup->is_open) {
        io_close(&lookup->program_fd);
        io_close(&lookup->answer_fd);
    }
    lookup->is_open = false;
}

// The answer is `name+0x10/0x80`, perhaps with ` [module]` after it, or else only the address.
bool kernel_lookup_find(const struct kernel_lookup *lookup, uint64_t address,
                        struct buffer *storage, struct kernel_function *function)
{
    if (!ask(lookup, address, storage))
        return false;
    struct cursor text = cursor_over(buffer_span(storage));
    function->name = cursor_until(&text, '+');
    function->start = address - cursor_hex(&text);
    cursor_accept(&text, "/");
    function->size = cursor_hex(&text);
    cursor_blanks(&text);
    function->module = cursor_rest(&text);
    return !text.failed;
}
