// A layout says where one build of V8 keeps what the reader needs. The numbers of its types come
// from the `v8dbg_` constants that Node exports. Few offsets have such a constant, so they come
// from a table of the versions that were tried. Offsets are in bytes.
#pragma once

#include "runtimes/node/binary_tables.h"

enum v8_type {
    TYPE_OTHER,
    TYPE_STRING,
    TYPE_MAP,
    TYPE_SHARED, // a SharedFunctionInfo: what all closures of one function share
    TYPE_SCOPE,
    TYPE_SCRIPT,
    TYPE_DEBUG_INFO,
    TYPE_CODE,
    TYPE_INSTRUCTIONS, // an InstructionStream
    TYPE_BYTECODE,
    TYPE_INTERPRETER_DATA,
    TYPE_FEEDBACK,
    TYPE_BYTES, // any kind of byte array
    TYPE_WASM_MODULE,
    TYPE_WASM_INSTANCE,
    TYPE_COUNT,
};

struct v8_version {
    uint8_t major, minor;
    uint8_t function_shared, function_code; // in a JSFunction
    uint8_t dispatch_handle; // in a Code, where the two share that number and not a pointer
    struct {
        uint8_t name, script;
    } shared;
    struct {
        uint8_t flags, function_type;
        bool starts_with_positions;
    } scope;
    uint8_t script_url; // the URL of its source map follows
    struct {
        uint8_t header_size; // ahead of the instructions; see v8_code_header_size()
        uint8_t start;       // 0 where the header is the Code itself
        uint8_t flags, size;
        uint8_t builtin_kind; // that of regular expressions follows
        uint8_t details;      // deoptimisation data, or bytecode. The table of positions follows.
    } code;
    struct {
        uint8_t header_size, positions;
    } bytecode;
    struct {
        uint8_t literals, shared; // as indexes
        bool wraps_shared;
    } deoptimization;
    struct {
        uint8_t field; // in the header of the instructions, or in the Code
        bool is_in_code;
        uint8_t first_of_exit, jump; // the numbers of two kinds of entry; see exits.c
        bool follows_exit;           // an exit's entries are at its end, and not at its start
    } relocations;
    struct {
        uint8_t heap;      // in a page's header,
        bool has_metadata; // or in the object that the header points to
    } page;
    uint8_t state_before_counter; // see collections.c
    bool has_unsigned_offsets;    // in tables of positions
    bool has_resume_points;       // in the form that resume_points.c reads
    int8_t feedback_slot;         // from a frame pointer
    struct {
        uint8_t source, codes; // in a regular expression's data
    } regexp;
    struct {
        uint8_t size, index, flags, tier_shift; // in a WasmCode
        bool has_trusted_data;
    } wasm;
};

struct v8_layout {
    uint32_t major, minor;
    const struct v8_version *version; // NULL for one that the reader does not know
    struct {
        uint16_t number;
        uint8_t type;
    } types[TYPE_COUNT + 1];
    uint8_t baseline_kind;  // of code. Maglev's and TurboFan's follow.
    uint64_t first_address; // of the file's header
    struct binary_tables tables;
};

#define KNOWN_NODE_VERSIONS "18, 20, 22, 24 and 26"

// False if the module holds no V8.
bool v8_layout_init(struct v8_layout *layout, const struct module *module);
enum v8_type v8_layout_type(const struct v8_layout *layout, uint16_t number);
uint32_t v8_code_header_size(const struct v8_version *version);
