// What is read from a process's memory. The first byte says whether the rest is machine code, to
// infer rules from, trace and disassemble, or the memory of a JVM from address 0.
#include "arch/aarch64/aarch64.h"
#include "arch/aarch64/uniform_frames.h"
#include "arch/disassembly.h"
#include "arch/x86_64/x86_64.h"
#include "fuzz.h"
#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/compiled_frames.h"
#include "runtimes/hotspot/interpreter.h"
#include "runtimes/hotspot/interpreter_frames.h"
#include "runtimes/hotspot/scopes.h"
#include "runtimes/hotspot/stubs.h"
#include "unwind/code_rules.h"

enum { CODE_ADDRESS = 0x10000, EXPORTS_SIZE = VM_EXPORT_COUNT * sizeof(uint64_t) };

struct memory {
    struct code_reader reader;
    struct hotspot_access access;
    struct span bytes;
    uint64_t export_count;
};

static bool read_at(struct span memory, uint64_t offset, size_t size, struct buffer *bytes)
{
    struct cursor cursor = cursor_over(memory);
    cursor_seek(&cursor, offset);
    struct span part = cursor_bytes(&cursor, MIN(size, cursor_left(&cursor)));
    bytes->count = 0;
    buffer_append(bytes, part.data, part.size);
    return part.size;
}

static bool read_code(struct code_reader *reader, uint64_t address, size_t size,
                      struct buffer *bytes)
{
    struct span code = CONTAINER_OF(reader, struct memory, reader)->bytes;
    return read_at(code, address - CODE_ADDRESS, size, bytes);
}

static bool read_jvm(struct hotspot_access *access, uint64_t address, size_t size,
                     struct buffer *bytes)
{
    return read_at(CONTAINER_OF(access, struct memory, access)->bytes, address, size, bytes);
}

// The exported variables are the words after the first, in the order in which they are asked for.
static uint64_t find_export(struct hotspot_access *access, const char *symbol)
{
    (void)symbol;
    return ++CONTAINER_OF(access, struct memory, access)->export_count * sizeof(uint64_t);
}

static void disassemble(const struct arch *arch, struct span code, uint32_t known_start)
{
    code_offsets starts = {&known_start, 1, 1};
    code_pieces pieces = {0};
    disassembly_split(arch, code, CODE_ADDRESS, &starts, &pieces);
    AUTO_BUFFER text = {0};
    size_t covered = 0;
    vec_each (piece, &pieces) {
        REQUIRE(piece->offset == covered && piece->size);
        covered += piece->size;
        disassembly_format(arch, code, CODE_ADDRESS, piece,
                           known_start % 2 ? SYNTAX_ATT : SYNTAX_INTEL,
                           known_start % 3 ? "target" : NULL, &text);
        arch->append_shape((struct span){code.data + piece->offset, piece->size}, &text);
    }
    REQUIRE(covered == code.size);
    vec_deinit(&pieces);
    address_list targets = {0};
    arch->guess_targets(code, CODE_ADDRESS, &targets);
    vec_deinit(&targets);
}

static void check_row(void *context, uint64_t offset, const struct frame_rule *rule)
{
    (void)context, (void)offset;
    REQUIRE(rule->cfa_how == CFA_REGISTER && rule->cfa_offset >= 0);
}

static void examine_code(struct memory *memory, uint8_t choice)
{
    const struct arch *arch = choice & 0x40 ? &aarch64_arch : &x86_64_arch;
    struct span code = memory->bytes;
    uint32_t offset = code.size ? (uint32_t)(choice % code.size) : 0;
    infer_rule(arch, &(struct code_site){0}, &memory->reader, CODE_ADDRESS, false);
    infer_rule(arch, &(struct code_site){0}, &memory->reader, CODE_ADDRESS + offset, choice & 1);
    CLEANUP(unwind_table_deinit) struct unwind_table table;
    trace_function(arch, &table, code, CODE_ADDRESS, choice & 2);
    arch->ends_with_call(code);
    disassemble(arch, code, offset);
    arch->data_operand(code, CODE_ADDRESS, offset);
    arch->slot_of_stub(code, CODE_ADDRESS);
    arch->frame_depth(code, &(uint64_t){0});
    a64_describe_uniform_frame(code, (choice & 7U) * 16, check_row, NULL);

    AUTO_BUFFER section = {0};
    compiled_frames_describe(code, CODE_ADDRESS, choice * sizeof(uint64_t), &section);
    compiled_frames_is_deopt_handler(code);
    compiled_frames_is_return_barrier(code);
    interpreter_leaf_frame(choice & 8 ? 8 : 17, code, offset, choice & 4);
}

// After the exports come an address of code, that of a method, and each field that the tables lack.
static void examine_jvm(struct memory *memory)
{
    CLEANUP(hotspot_deinit) struct hotspot vm;
    hotspot_init(&vm, &memory->access);
    struct cursor values = cursor_over(memory->bytes);
    cursor_skip(&values, sizeof(uint64_t) + EXPORTS_SIZE);
    uint64_t code_address = cursor_u16(&values), method_address = cursor_u16(&values);
    for (size_t i = 0; i < VM_FIELD_COUNT; i++) {
        uint64_t value = (uint64_t)(int8_t)cursor_u8(&values);
        vm.fields[i] = vm.fields[i] == VM_ABSENT ? value : vm.fields[i];
    }
    hotspot_read_flag(&vm, "Flag");
    struct code_cache cache;
    struct code_blob blob = {.header = method_address, .start = code_address};
    if (code_cache_init(&cache, &vm))
        code_cache_find(&cache, &vm, code_address, &blob);
    CLEANUP(scope_reader_deinit) struct scope_reader scopes = {0};
    CLEANUP(line_table_deinit) struct line_table table = {0};
    scope_reader_read(&scopes, &vm, &blob, &table);
    scope_reader_decode(&scopes, &vm, &(struct scope_tables){0, 0, memory->bytes, memory->bytes},
                        &table);
    vec_each (call, &table.calls)
        REQUIRE(call->caller <= (size_t)(call - table.calls.items));
    CLEANUP(stubs_deinit) struct stubs stubs = {0};
    stubs_narrow(&stubs, &vm, method_address, code_address, &blob);
    CLEANUP(interpreter_deinit) struct interpreter interpreter = {0};
    interpreter_init(&interpreter, &vm);
    const struct codelet *codelet = interpreter_find(&interpreter, code_address);
    if (codelet)
        codelet_is_method_entry(codelet, &vm);
    CLEANUP(java_method_deinit) struct java_method method = {0};
    if (java_method_read(&method, &vm, method_address))
        java_method_read_lines(&method, &vm);
    java_method_decode_lines(&method, memory->bytes, code_address & 1 ? 20 : 17);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over((struct span){(const char *)data, size});
    uint8_t choice = cursor_u8(&input);
    struct memory memory = {{read_code}, {read_jvm, find_export}, .bytes = cursor_rest(&input)};
    if (choice < 0x80)
        examine_code(&memory, choice);
    else
        examine_jvm(&memory);
    return 0;
}
