#include "capture.h"

#include "formats/eh_frame_writer.h"

enum { EH_FRAME_DISTANCE = 1 << 28 }; // from the code, and so beyond the file's constants

// What was read of a file. The program is linked so that those reads come through here.
struct file_piece {
    const struct elf_file *file;
    struct piece piece;
};

static struct {
    bool is_on;
    VEC(struct file_piece) of_files;
    struct replay_case of_memory;
    struct remote_memory real_memory;
} reads;

static void note_file_piece(const struct elf_file *file, struct piece piece, struct span bytes)
{
    buffer_append(&piece.bytes, bytes.data, bytes.size);
    vec_push(&reads.of_files, (struct file_piece){file, piece});
}

bool real_read(const struct elf_file *file, uint64_t address, size_t size,
               struct buffer *bytes) __asm__("__real_elf_file_read");
bool noted_read(const struct elf_file *file, uint64_t address, size_t size,
                struct buffer *bytes) __asm__("__wrap_elf_file_read");
uint64_t real_find(const struct module *module,
                   const char *name) __asm__("__real_module_find_export");
uint64_t noted_find(const struct module *module,
                    const char *name) __asm__("__wrap_module_find_export");
uint64_t real_find_variable(const struct module *module,
                            const char *name) __asm__("__real_module_find_variable");
uint64_t noted_find_variable(const struct module *module,
                             const char *name) __asm__("__wrap_module_find_variable");
uint64_t real_search(const struct module *module, const char *name,
                     struct variable_search *search) __asm__("__real_module_search_for_variable");
uint64_t noted_search(const struct module *module, const char *name,
                      struct variable_search *search) __asm__("__wrap_module_search_for_variable");

bool noted_read(const struct elf_file *file, uint64_t address, size_t size, struct buffer *bytes)
{
    bool is_read = real_read(file, address, size, bytes);
    if (is_read && reads.is_on && size <= LARGEST_PIECE)
        note_file_piece(file, (struct piece){PIECE_CODE, .address = address}, buffer_span(bytes));
    return is_read;
}

static uint64_t note_export(const struct module *module, const char *name, uint64_t address)
{
    if (address && reads.is_on)
        note_file_piece(module->file, (struct piece){PIECE_EXPORT, .address = address},
                        span_of(name));
    return address;
}

uint64_t noted_find(const struct module *module, const char *name)
{
    return note_export(module, name, real_find(module, name));
}

uint64_t noted_find_variable(const struct module *module, const char *name)
{
    return note_export(module, name, real_find_variable(module, name));
}

uint64_t noted_search(const struct module *module, const char *name, struct variable_search *search)
{
    return note_export(module, name, real_search(module, name, search));
}

static enum read_status read_memory(struct remote_memory *memory, uint64_t address, void *to,
                                    size_t *size)
{
    enum read_status status = reads.real_memory.read(memory, address, to, size);
    if (status == READ_DONE && reads.is_on && *size <= LARGEST_PIECE)
        case_add(&reads.of_memory, (struct piece){PIECE_MEMORY, .address = address},
                 (struct span){to, *size});
    return status;
}

static void add_symbols(struct replay_case *saved, const struct process_sites *sites,
                        struct binary *binary)
{
    site_table_each (site, &sites->table) {
        // A signal's return address is named by itself, and any other by the byte before it.
        for (uint64_t before = 0; site->binary == binary && before <= 1; before++) {
            const struct symbol *symbol = binary_find_symbol(binary, site->file_pc - before);
            if (symbol)
                case_add(saved, (struct piece){PIECE_SYMBOL, symbol->address, .size = symbol->size},
                         span_of(symbol->name));
        }
    }
}

// Of the functions whose rules were asked for.
static void add_eh_frame(struct replay_case *saved, struct module_tables *tables, uint64_t address)
{
    AUTO_BUFFER section = {0};
    struct eh_frame_writer writer;
    eh_frame_writer_init(&writer, &section, address);
    vec_each (fde, &tables->functions) {
        if (map_get(&tables->made, (uint64_t)(fde - tables->functions.items)))
            eh_frame_writer_copy(&writer, &tables->reader, fde, 0, fde->start + fde->size);
    }
    case_add(saved, (struct piece){PIECE_EH_FRAME, .address = address}, buffer_span(&section));
}

static void add_mapping(struct replay_case *saved, const struct process_sites *sites,
                        const struct mapping *mapping)
{
    struct piece piece = {PIECE_MAPPING, mapping->start, .size = mapping->end - mapping->start};
    const struct module *module = mapping->binary ? mapping->binary->module : NULL;
    if (!module) {
        case_add(saved, piece, span_of(""));
        return;
    }
    piece.kind = PIECE_MODULE;
    piece.bias = mapping_bias(mapping);
    piece.entry = module->file->header.e_entry;
    case_add(saved, piece, span_base_name(span_of(module->path)));
    add_symbols(saved, sites, mapping->binary);
    add_eh_frame(saved, &mapping->binary->unwind, mapping->end - piece.bias + EH_FRAME_DISTANCE);
    vec_each (read, &reads.of_files) {
        if (read->file == module->file)
            case_add(saved, (struct piece){read->piece.kind, .address = read->piece.address},
                     buffer_span(&read->piece.bytes));
    }
}

static void add_announced(struct replay_case *saved, const struct process *process,
                          const struct site *site)
{
    struct announcement code = timeline_at(process->feed.code, site_address(site), UINT64_MAX);
    struct jit_description function = {0};
    if (!code.source || !code.source->kind->describe(code.source, code.item, false, &function))
        return;
    case_add(saved,
             (struct piece){code.is_from_map ? PIECE_MAP_FUNCTION : PIECE_DUMP_FUNCTION,
                            function.address, .size = function.size},
             function.name);
    if (function.lines)
        case_add(saved, (struct piece){.kind = PIECE_TIER}, function.lines->tier);
    case_add(saved, (struct piece){PIECE_CODE, .address = function.address}, function.bytes);
    case_add(saved, (struct piece){PIECE_EH_FRAME, .address = function.eh_frame.address},
             function.eh_frame.bytes);
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct piece *)left)->address, ((const struct piece *)right)->address);
}

// This also forgets what was read of files.
static void add_memory(struct replay_case *saved)
{
    vec_sort(&reads.of_memory.pieces, by_address);
    vec_each (piece, &reads.of_memory.pieces)
        vec_push(&saved->pieces, *piece);
    vec_deinit(&reads.of_memory.pieces);
    vec_each (read, &reads.of_files)
        buffer_deinit(&read->piece.bytes);
    vec_deinit(&reads.of_files);
}

// The readers were attached before their reads could be noted.
static void repeat_attaching(struct process *process)
{
    vec_each (vm, &process->vms) {
        const struct runtime_reader *reader = vm->runtime->reader;
        struct vm_access access = {process->target.memory, &process->vm_files,       vm->bias, 0,
                                   &process->vm_announcer, &process->thread_ended_at};
        void *again = reader->attach(vm->layout, access);
        if (again)
            reader->detach(again);
    }
}

void capture_case(const struct thread_state *state, struct replay_case *saved, struct outcome *live)
{
    CLEANUP(recorder_deinit) struct recorder recorder;
    recorder_init(&recorder);
    reads.is_on = true;
    struct process *process = tasks_adopt(&recorder.pipeline.tasks, state->pid);
    reads.real_memory = process->handle.memory;
    process->handle.memory.read = read_memory;
    repeat_attaching(process);
    struct profile_sample sample = recorder_walk_copy(&recorder, state);
    live->end = recorder_describe_end(sample);
    recorder_describe_stack(&recorder, sample, false, &live->names);
    recorder_describe_sites(&recorder, state->pid, &live->sites);
    // The BPF walker follows some pointers itself, once a copy has taught it the code.
    for (int walk = 0; walk < 2; walk++)
        recorder_walk_in_bpf(&recorder, state, &sample);
    reads.is_on = false;

    case_add(saved, (struct piece){.kind = PIECE_REGISTERS},
             (struct span){(const char *)state->registers.values, sizeof state->registers.values});
    case_add(saved, (struct piece){PIECE_STACK, .address = state->registers.values[REGISTER_SP]},
             state->stack);
    const struct process_sites *sites = stacks_sites_of(&recorder.pipeline.stacks, process);
    vec_each (mapping, &process->mappings.sorted)
        add_mapping(saved, sites, mapping);
    site_table_each (site, &sites->table) {
        if (site->function)
            add_announced(saved, process, site);
    }
    add_memory(saved);
}
