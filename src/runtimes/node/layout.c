#include "runtimes/node/layout.h"

#include "base/cursor.h"
#include "runtimes/node/frames.h"

enum { FIRST_NON_STRING_TYPE = 128 };

static const struct v8_version versions[] = {
    {10, 2, // Node 18
     .function_code = 48, .function_shared = 24, .shared = {16, 32}, .scope = {12, 2, false},
     .script_url = 104, .code = {96, 0, 48, 40, 2, 16}, .bytecode = {56, 32},
     .deoptimization = {2, 6, false}, .page = {16, false}, .state_before_counter = 40,
     .feedback_slot = -40, .regexp = {24, 40}, .wasm = {32, 48, 16, 2, false},
     .relocations = {8, true, 15, 21, false}},
    {11, 3, // Node 20
     .function_code = 48, .function_shared = 24, .shared = {16, 32}, .scope = {12, 2, false},
     .script_url = 112, .code = {16, 40, 48, 56, 2, 16}, .bytecode = {54, 32},
     .deoptimization = {2, 6, false}, .page = {16, false}, .state_before_counter = 24,
     .feedback_slot = -40, .regexp = {24, 40}, .wasm = {24, 44, 80, 2, false},
     .relocations = {8, true, 14, 20, false}},
    {12, 4, // Node 22
     .function_code = 24, .function_shared = 32, .shared = {16, 32}, .scope = {12, 2, false},
     .script_url = 112, .code = {32, 40, 48, 52, 2, 8}, .bytecode = {64, 24},
     .deoptimization = {2, 6, false}, .page = {24, false}, .state_before_counter = 24,
     .feedback_slot = -48, .regexp = {24, 40}, .wasm = {24, 44, 80, 2, true},
     .relocations = {16, false, 15, 20, false}},
    {13, 6, // Node 24
     .function_code = 24, .function_shared = 32, .shared = {24, 40}, .scope = {8, 4, true},
     .script_url = 112, .code = {32, 40, 52, 56, 2, 8}, .dispatch_handle = 48,
     .has_resume_points = true, .bytecode = {64, 24}, .deoptimization = {3, 7, true},
     .page = {64, true}, .state_before_counter = 24, .feedback_slot = -48, .regexp = {16, 56},
     .wasm = {32, 56, 96, 2, true}, .relocations = {16, false, 17, 22, false}},
    {14, 6, // Node 26
     .function_code = 24, .function_shared = 32, .shared = {24, 40}, .scope = {8, 4, true},
     .script_url = 112, .code = {32, 40, 52, 56, 3, 8}, .dispatch_handle = 48, .bytecode = {64, 24},
     .deoptimization = {3, 7, true}, .has_unsigned_offsets = true, .has_resume_points = true,
     .page = {64, true}, .state_before_counter = 24, .feedback_slot = -48, .regexp = {16, 56},
     .wasm = {32, 56, 120, 3, true}, .relocations = {16, false, 17, 22, true}},
};

// Older versions lack some of these, and have no use for them.
static const struct {
    enum v8_type type;
    const char *symbol;
} type_symbols[] = {
    {TYPE_MAP, "v8dbg_type_Map__MAP_TYPE"},
    {TYPE_SHARED, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"},
    {TYPE_SCOPE, "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE"},
    {TYPE_SCRIPT, "v8dbg_type_Script__SCRIPT_TYPE"},
    {TYPE_DEBUG_INFO, "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE"},
    {TYPE_CODE, "v8dbg_type_Code__CODE_TYPE"},
    {TYPE_INSTRUCTIONS, "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE"},
    {TYPE_BYTECODE, "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE"},
    {TYPE_INTERPRETER_DATA, "v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE"},
    {TYPE_FEEDBACK, "v8dbg_type_FeedbackVector__FEEDBACK_VECTOR_TYPE"},
    {TYPE_BYTES, "v8dbg_type_ByteArray__BYTE_ARRAY_TYPE"},
    {TYPE_BYTES, "v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"},
    {TYPE_WASM_MODULE, "v8dbg_type_WasmModuleObject__WASM_MODULE_OBJECT_TYPE"},
    {TYPE_WASM_INSTANCE, "v8dbg_type_WasmInstanceObject__WASM_INSTANCE_OBJECT_TYPE"},
};

// 0 if there is no such symbol.
static uint32_t read_constant(const struct module *module, const char *symbol)
{
    uint64_t address = module_find_export(module, symbol);
    AUTO_BUFFER bytes = {0};
    if (!address || !elf_file_read(module->file, address, sizeof(uint32_t), &bytes))
        return 0;
    struct cursor value = cursor_over(buffer_span(&bytes));
    return cursor_u32(&value);
}

static const struct v8_version *find_version(const struct v8_layout *layout)
{
    for (size_t i = 0; i < ARRAY_LENGTH(versions); i++) {
        if (versions[i].major == layout->major && versions[i].minor == layout->minor)
            return &versions[i];
    }
    return NULL;
}

bool v8_layout_init(struct v8_layout *layout, const struct module *module)
{
    _Static_assert(ARRAY_LENGTH(type_symbols) <= ARRAY_LENGTH(layout->types), "each has a place");
    layout->major = read_constant(module, "_ZN2v88internal7Version6major_E");
    layout->minor = read_constant(module, "_ZN2v88internal7Version6minor_E");
    vec_each (segment, &module->file->segments) {
        if (segment->p_type == PT_LOAD && !segment->p_offset)
            layout->first_address = segment->p_vaddr;
    }
    // A build that compresses its pointers has other offsets throughout.
    if (read_constant(module, "v8dbg_TaggedSize") == sizeof(uint64_t))
        layout->version = find_version(layout);
    if (!layout->version)
        return layout->major;
    for (size_t i = 0; i < ARRAY_LENGTH(type_symbols); i++) {
        layout->types[i].number = (uint16_t)read_constant(module, type_symbols[i].symbol);
        layout->types[i].type = (uint8_t)type_symbols[i].type;
    }
    layout->baseline_kind = (uint8_t)read_constant(module, "v8dbg_CodeKindBaseline");
    binary_tables_find(&layout->tables, module);
    return true;
}

enum v8_type v8_layout_type(const struct v8_layout *layout, uint16_t number)
{
    if (number < FIRST_NON_STRING_TYPE)
        return TYPE_STRING;
    for (size_t i = 0; i < ARRAY_LENGTH(layout->types); i++) {
        if (layout->types[i].number == number)
            return layout->types[i].type;
    }
    return TYPE_OTHER;
}

// V8 10 pads the header to align the instructions. Later versions move the whole object.
uint32_t v8_code_header_size(const struct v8_version *version)
{
    uint32_t alignment = version->code.start ? 1 : v8_conventions.code_alignment;
    return (version->code.header_size + alignment - 1) / alignment * alignment;
}
