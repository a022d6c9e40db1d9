#include "capture/bpf_walker.h"

#include "base/io.h"
#include "capture/kernel_facts.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef WALKER_TO_EMBED

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#define NATIVE_WALKER "walk_native"
#define FULL_WALKER "walk_all"

__asm__(".pushsection .rodata\n.balign 8\nembedded_walker:\n.incbin \"" WALKER_TO_EMBED
        "\"\nembedded_walker_end:\n.popsection");
extern __attribute__((visibility("hidden"))) const char embedded_walker[], embedded_walker_end[];

static bool explain(int number, const char *step, struct error *error)
{
    if (number == EPERM || number == EACCES)
        return error_set(error, geteuid() == 0
                                    ? "BPF is not permitted here, even to root. A container "
                                      "needs CAP_BPF and CAP_PERFMON"
                                    : "BPF needs root, or CAP_BPF and CAP_PERFMON");
    if (number == ENOMEM)
        return error_set(error, "there was not enough memory to %s", step);
    if (number == ENOSYS)
        return error_set(error, "this kernel has no BPF");
    return error_set(error,
                     "the kernel refused to %s (%s). It takes Linux 5.10 or later, with BTF. On "
                     "such a kernel, JITSCOPE_BPF_LOG=1 shows the verifier's reasons",
                     step, strerror(number));
}

// Returns -1 if the kernel refuses it.
static int load_stub(const struct bpf_walker *walker, uint32_t event)
{
    // *bpf_map_lookup_elem(current_event, &0) = event;
    // bpf_tail_call(context, switch, 0); bpf_get_stack(context, frame, 0, 0); return 1;
    // Linux 6.1 prepares the kernel's call chain only if the attached program itself asks for one.
    // NOLINTBEGIN(misc-redundant-expression): several parts of an opcode are zero
    const struct bpf_insn program[] = {
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_6, BPF_REG_1, 0, 0},
        {BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, -8, 0},
        {BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, walker->current_event_fd},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10, 0, 0},
        {BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_2, 0, 0, -8},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem},
        {BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 1, 0},
        {BPF_ST | BPF_MEM | BPF_W, BPF_REG_0, 0, 0, (int32_t)event},

        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_6, 0, 0},
        {BPF_LD | BPF_DW | BPF_IMM, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, walker->switch_fd},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, 0},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_tail_call},

        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_6, 0, 0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10, 0, 0},
        {BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_2, 0, 0, -8},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, 0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_4, 0, 0, 0},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_get_stack},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    // NOLINTEND(misc-redundant-expression)
    return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "Dual MIT/GPL", program,
                         ARRAY_LENGTH(program), NULL);
}

static int stub_for(struct bpf_walker *walker, uint32_t event)
{
    vec_each (stub, &walker->stubs) {
        if (stub->event == event)
            return stub->fd;
    }
    vec_push(&walker->stubs, (struct bpf_stub){event, -1});
    return vec_last(&walker->stubs)->fd = load_stub(walker, event);
}

// Writing to the same rings keeps walked samples in order with the mappings that they depend on.
static bool open_outputs(struct bpf_walker *walker, struct rings *rings, struct error *error)
{
    struct perf_event_attr attribute = perf_base_attribute();
    attribute.config = PERF_COUNT_SW_BPF_OUTPUT;
    attribute.disabled = 0;
    attribute.sample_period = 1;
    attribute.sample_type = WALKED_SAMPLE_TYPE;
    attribute.read_format = FORMAT_LOST;
    // A loss is reported in the layout of whichever event writes next.
    attribute.sample_id_all = 1;
    struct perf_layout *layout = &rings->layout;
    vec_each (ring, &rings->all) {
        int fd = perf_open(&attribute, -1, ring->cpu);
        if (fd < 0 && errno == EINVAL) {
            attribute.read_format = 0;
            fd = perf_open(&attribute, -1, ring->cpu);
        }
        uint64_t id;
        vec_push(&walker->output_fds, fd);
        if (fd < 0 && errno == ENODEV)
            continue; // it is offline, and its samples will be copies
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
            ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
            return explain(errno, "open an event for BPF's output", error);
        // Ids only grow, and no other event of ours is opened meanwhile.
        layout->first_walked_id = layout->walked_id_count ? layout->first_walked_id : id;
        layout->walked_id_count = id - layout->first_walked_id + 1;
    }
    return true;
}

static bool prepare(struct bpf_walker *walker, const struct rings *rings, uint64_t copy_size,
                    struct error *error)
{
    *walker = (struct bpf_walker){true, -1, -1, .rings = rings, .copy_size = copy_size};
    if (!getenv("JITSCOPE_BPF_LOG"))
        libbpf_set_print(NULL);
    walker->switch_fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, 4, 4, 1, NULL);
    if (walker->switch_fd >= 0)
        walker->current_event_fd = bpf_map_create(BPF_MAP_TYPE_PERCPU_ARRAY, NULL, 4, 4, 1, NULL);
    if (walker->current_event_fd < 0)
        return explain(errno, "create a BPF map", error);
    return stub_for(walker, 1) >= 0 || explain(errno, "load a BPF program", error);
}

bool bpf_walker_init(struct bpf_walker *walker, struct rings *rings, uint64_t copy_size,
                     struct error *error)
{
    return prepare(walker, rings, copy_size, error) && open_outputs(walker, rings, error);
}

static bool set_element(int map_fd, uint32_t key, int value)
{
    return bpf_map_update_elem(map_fd, &key, &value, BPF_ANY) == 0;
}

static uint64_t entry_count_of(const struct bpf_walker *walker)
{
    return walker->is_small ? FEWER_BPF_ENTRIES : BPF_ENTRIES;
}

// `program` is the one of the object's that is going to be loaded.
static struct bpf_object *open_object(const struct bpf_walker *walker, const char *program)
{
    size_t size = (uintptr_t)embedded_walker_end - (uintptr_t)embedded_walker;
    struct bpf_object *object = bpf_object__open_mem(embedded_walker, size, NULL);
    struct bpf_map *constants = object ? bpf_object__find_map_by_name(object, ".rodata") : NULL;
    if (!constants ||
        bpf_map__set_initial_value(constants, &walker->kernel, sizeof walker->kernel) != 0) {
        bpf_object__close(object);
        return NULL;
    }
    struct bpf_program *each;
    bpf_object__for_each_program (each, object)
        bpf_program__set_autoload(each, strcmp(bpf_program__name(each), program) == 0);
    return object;
}

static bool reuse_map(struct bpf_object *object, const char *name, int fd)
{
    return bpf_map__reuse_fd(bpf_object__find_map_by_name(object, name), fd) == 0;
}

static bool switch_to(const struct bpf_walker *walker, const struct bpf_object *object,
                      const char *program)
{
    return set_element(walker->switch_fd, 0,
                       bpf_program__fd(bpf_object__find_program_by_name(object, program)));
}

static bool map_at(const struct bpf_walker *walker, const char *name, char *address, size_t size)
{
    return mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                bpf_object__find_map_fd_by_name(walker->object, name), 0) != MAP_FAILED;
}

// The two maps make one structure.
static struct bpf_tables *map_tables(struct bpf_walker *walker)
{
    size_t entries_size = entry_count_of(walker) * sizeof(uint32_t);
    char *start = mmap(NULL, BPF_TABLES_MAP_SIZE + entries_size, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    walker->mapping = start;
    walker->mapping_size = BPF_TABLES_MAP_SIZE + entries_size;
    return map_at(walker, "tables", start, BPF_TABLES_MAP_SIZE) &&
                   map_at(walker, "entries", start + BPF_TABLES_MAP_SIZE, entries_size)
               ? walker->mapping
               : NULL;
}

static bool load(struct bpf_walker *walker)
{
    const char *program = walker->walks_vm_stacks ? FULL_WALKER : NATIVE_WALKER;
    if (!kernel_facts_find(&walker->kernel))
        return explain(errno, "describe its types", &walker->error);
    struct bpf_object *object = walker->object = open_object(walker, program);
    if (!object)
        return explain(errno, "take the BPF walker", &walker->error);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "entries"),
                             (uint32_t)entry_count_of(walker) / 2);
    struct bpf_map *outputs = bpf_object__find_map_by_name(object, "outputs");
    uint32_t cpu_limit = (uint32_t)vec_last(&walker->rings->all)->cpu + 1;
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "walks"), cpu_limit);
    bpf_map__set_max_entries(outputs, cpu_limit);
    // The verifier says EACCES too, and the right to use BPF has been shown by now.
    if (!reuse_map(object, "current_event", walker->current_event_fd) ||
        bpf_object__load(object) != 0)
        return explain(errno == EACCES ? EINVAL : errno, "load the BPF walker", &walker->error);

    struct bpf_tables *tables = map_tables(walker);
    bool is_connected = tables;
    for (size_t i = 0; i < walker->output_fds.count && is_connected; i++)
        is_connected = walker->output_fds.items[i] < 0 ||
                       set_element(bpf_map__fd(outputs), (uint32_t)walker->rings->all.items[i].cpu,
                                   walker->output_fds.items[i]);
    if (is_connected) {
        tables->copy_size = walker->copy_size;
        tables->entry_count = entry_count_of(walker);
        is_connected = switch_to(walker, object, program);
    }
    if (is_connected)
        walker->tables = tables;
    else
        explain(errno, "connect the BPF walker", &walker->error);
    return is_connected;
}

// If this fails, the samples of a VM with a stack of its own go on being copies.
static bool replace_with_full_walker(struct bpf_walker *walker)
{
    struct bpf_object *object = walker->replacement = open_object(walker, FULL_WALKER);
    static const char *const shared[] = {"tables", "entries", "walks", "outputs"};
    bool is_ready = object && reuse_map(object, "current_event", walker->current_event_fd);
    for (size_t i = 0; i < ARRAY_LENGTH(shared) && is_ready; i++)
        is_ready = reuse_map(object, shared[i],
                             bpf_object__find_map_fd_by_name(walker->object, shared[i]));
    return is_ready && bpf_object__load(object) == 0 && switch_to(walker, object, FULL_WALKER);
}

static void unload(struct bpf_walker *walker)
{
    bpf_object__close(walker->replacement);
    bpf_object__close(walker->object);
}

#else

static bool prepare(struct bpf_walker *walker, const struct rings *rings, uint64_t copy_size,
                    struct error *error)
{
    (void)walker, (void)rings, (void)copy_size;
    return error_set(error, "this jitscope was built without clang or libbpf");
}

bool bpf_walker_init(struct bpf_walker *walker, struct rings *rings, uint64_t copy_size,
                     struct error *error)
{
    return prepare(walker, rings, copy_size, error);
}

static int stub_for(struct bpf_walker *walker, uint32_t event)
{
    (void)walker, (void)event;
    return -1;
}

static bool load(struct bpf_walker *walker)
{
    return !walker;
}

static bool replace_with_full_walker(struct bpf_walker *walker)
{
    return !walker;
}

static void unload(struct bpf_walker *walker)
{
    (void)walker;
}

#endif

static void *load_and_settle(void *context)
{
    struct bpf_walker *walker = context;
    load(walker);
    __atomic_store_n(&walker->is_settled, true, __ATOMIC_RELEASE);
    return NULL;
}

bool bpf_walker_is_settled(struct bpf_walker *walker)
{
    if (__atomic_load_n(&walker->is_settled, __ATOMIC_ACQUIRE))
        return true;
    if (!walker->is_loading)
        walker->is_loading = pthread_create(&walker->loader, NULL, load_and_settle, walker) == 0;
    return !walker->is_loading;
}

static void join_loader(struct bpf_walker *walker)
{
    if (walker->is_loading)
        pthread_join(walker->loader, NULL);
    walker->is_loading = false;
}

bool bpf_walker_wait(struct bpf_walker *walker, struct error *error)
{
    join_loader(walker);
    if (!walker->is_settled)
        load_and_settle(walker);
    if (!walker->tables)
        *error = walker->error;
    return walker->tables;
}

static void *replace(void *walker)
{
    replace_with_full_walker(walker);
    return NULL;
}

void bpf_walker_add_vm_stacks(struct bpf_walker *walker)
{
    if (walker->walks_vm_stacks || walker->is_loading)
        return;
    walker->walks_vm_stacks = true;
    walker->is_replacing =
        walker->tables && pthread_create(&walker->replacer, NULL, replace, walker) == 0;
}

void bpf_walker_deinit(struct bpf_walker *walker)
{
    if (!walker->is_initialised)
        return;
    join_loader(walker);
    if (walker->is_replacing)
        pthread_join(walker->replacer, NULL);
    if (walker->mapping)
        munmap(walker->mapping, walker->mapping_size);
    unload(walker);
    vec_each (fd, &walker->output_fds)
        io_close(fd);
    vec_deinit(&walker->output_fds);
    vec_each (stub, &walker->stubs)
        io_close(&stub->fd);
    vec_deinit(&walker->stubs);
    io_close(&walker->current_event_fd);
    io_close(&walker->switch_fd);
    *walker = (struct bpf_walker){0};
}

bool bpf_walker_can_load(const struct rings *rings, struct error *error)
{
    CLEANUP(bpf_walker_deinit) struct bpf_walker walker = {0};
    if (!prepare(&walker, rings, 0, error))
        return false;
    bpf_walker_add_vm_stacks(&walker);
    return bpf_walker_wait(&walker, error);
}

void bpf_walker_attach(struct bpf_walker *walker, int event_fd, uint32_t event)
{
    ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, stub_for(walker, event));
}

uint64_t bpf_walker_count_lost(const struct bpf_walker *walker)
{
    uint64_t lost = 0;
    vec_each (fd, &walker->output_fds) {
        uint64_t values[2] = {0};
        lost += read(*fd, values, sizeof values) > 0 ? values[1] : 0;
    }
    return lost;
}
