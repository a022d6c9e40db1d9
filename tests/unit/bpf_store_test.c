// The room that a module takes in the BPF walker's tables comes back when it is removed.
#include "bpf/store.h"
#include "unit.h"

enum { BASE = 0x400000, ROW_SIZE = 16, LARGE = BPF_ENTRIES / 50, SMALL = 100 };

struct made_module {
    struct unwind_table table;
    struct bpf_module in_bpf;
    uint32_t frame_size;
};

static struct frame_rule rule_of_row(const struct made_module *module, uint32_t row)
{
    return rule_for_fixed_frame(module->frame_size + row % 3 * 16);
}

static void made_module_init(struct made_module *module, uint32_t row_count, uint32_t frame_size)
{
    *module = (struct made_module){.table.base = BASE, .frame_size = frame_size};
    for (uint32_t row = 0; row < row_count; row++) {
        struct frame_rule rule = rule_of_row(module, row);
        unwind_table_add(&module->table, BASE + row * ROW_SIZE, &rule);
    }
}

static void made_module_deinit(struct made_module *module)
{
    unwind_table_deinit(&module->table);
}

// As the recorder does when a copy shows the need.
static void ensure_mapped(struct bpf_store *store, struct made_module *module,
                          struct bpf_process *process, uint32_t key)
{
    if (!bpf_store_was_offered(store, &module->in_bpf))
        bpf_store_add_module(store, &module->table, &module->in_bpf);
    assert_true(bpf_store_has_module(store, &module->in_bpf));
    if (bpf_store_has_process(store, process))
        return;
    bpf_store_add_process(store, process, key);
    bpf_mappings mappings = {0};
    bpf_module_map(&module->in_bpf, BASE, BASE + module->in_bpf.size, 0, &mappings);
    bpf_store_set_mappings(store, process, &mappings);
    vec_deinit(&mappings);
}

static void assert_has_rules(struct bpf_store *store, const struct made_module *module,
                             const struct bpf_process *process)
{
    for (uint32_t row = 0; row < SMALL; row++) {
        struct frame_rule rule = rule_of_row(module, row);
        assert_int_equal(bpf_store_find(store, process, BASE + row * ROW_SIZE),
                         bpf_store_rule(store, &rule, NULL));
    }
}

TEST(a_stream_of_modules_never_fills_the_tables_or_spoils_one_that_stays)
{
    AUTO_FREE struct bpf_tables *tables = memory_zeroed(1, sizeof *tables);
    CLEANUP(bpf_store_deinit) struct bpf_store store = {.tables = tables};
    CLEANUP(made_module_deinit) struct made_module staying, passing;
    made_module_init(&staying, SMALL, 32);
    made_module_init(&passing, LARGE, 320);
    struct bpf_process server = {0};
    unsigned turns = 2 * BPF_ENTRIES / LARGE, drops = 0;
    for (unsigned turn = 0; turn < turns; turn++) {
        struct bpf_process brief = {0};
        passing.in_bpf = (struct bpf_module){0};
        ensure_mapped(&store, &passing, &brief, 2);
        ensure_mapped(&store, &staying, &server, 1);
        assert_has_rules(&store, &passing, &brief);
        assert_has_rules(&store, &staying, &server);
        bpf_store_remove_process(&store, &brief);
        bpf_store_remove_module(&store, &passing.in_bpf);
        drops += !bpf_store_has_module(&store, &staying.in_bpf);
    }
    assert_in_range(drops, 2, turns / 4); // each costs copies of stacks
}

TEST(removing_a_module_that_is_not_in_the_tables_drops_nothing)
{
    AUTO_FREE struct bpf_tables *tables = memory_zeroed(1, sizeof *tables);
    CLEANUP(bpf_store_deinit) struct bpf_store store = {.tables = tables};
    CLEANUP(made_module_deinit) struct made_module staying, huge;
    made_module_init(&staying, SMALL, 32);
    made_module_init(&huge, BPF_ENTRIES / 4, 320);
    bpf_store_add_module(&store, &huge.table, &huge.in_bpf);
    bpf_store_remove_module(&store, &huge.in_bpf);
    assert_false(bpf_store_was_offered(&store, &huge.in_bpf));

    struct bpf_process server = {0};
    ensure_mapped(&store, &staying, &server, 1);
    bpf_store_remove_module(&store, &huge.in_bpf);
    bpf_store_remove_module(&store, &(struct bpf_module){0});
    assert_true(bpf_store_has_module(&store, &staying.in_bpf));
    assert_has_rules(&store, &staying, &server);
}
