#include "runtimes/node/wasm_code.h"

#include "formats/wasm_names.h"

enum {
    WORD = sizeof(uint64_t),
    MOST_MODULES = 64,
    LARGEST_INSTANCE = 448,
    LARGEST_MODULE = 1024,
    LARGEST_WASM_CODE = 128,
    LARGEST_BINARY = 256 << 20,
    MOST_NEW_CODES = 1 << 20,
    DEEPEST_TREE = 64,

    // The way from a module's object in the heap to its NativeModule.
    MODULE_MANAGED = 24,
    MANAGED_DESTRUCTOR = 8,
    DESTRUCTOR_SHARED_POINTER = 24,

    // A node of libstdc++'s std::map, and the header in the map itself.
    NODE_PARENT = 1 * WORD,
    NODE_LEFT = 2 * WORD,
    NODE_RIGHT = 3 * WORD,
    NODE_KEY = 4 * WORD,
    NODE_VALUE = 5 * WORD,

    TIER_TURBOFAN = 2,
};

// V8 puts new code in a vector, and moves all of it to a map whenever it has to look something up.
struct wasm_module {
    uint64_t address;
    uint64_t vector, tree; // their addresses, or 0 while they have been empty
    VEC(struct wasm_code) in_vector;
    bool has_names;
    struct wasm_names names;
};

static void destroy(struct wasm_module *module)
{
    vec_deinit(&module->in_vector);
    wasm_names_deinit(&module->names);
    free(module);
}

void wasm_modules_clear(struct wasm_modules *modules)
{
    vec_each (module, &modules->known)
        destroy(*module);
    vec_deinit(&modules->known);
}

static struct wasm_module *find_module(const struct wasm_modules *modules, uint64_t address)
{
    vec_each (module, &modules->known) {
        if ((*module)->address == address)
            return *module;
    }
    return NULL;
}

// The first of an object's fields that points to one of this type, or 0.
static uint64_t find_field(struct v8_heap *heap, uint64_t pointer, enum v8_type type)
{
    AUTO_BUFFER bytes = {0};
    struct v8_object field;
    if (is_heap_pointer(pointer))
        remote_memory_read(heap->memory, pointer - 1, LARGEST_INSTANCE, &bytes);
    for (struct cursor words = cursor_over(buffer_span(&bytes)); cursor_left(&words);) {
        if (heap_read_object(heap, cursor_u64(&words), &field) == type)
            return field.pointer;
    }
    return 0;
}

bool wasm_modules_add(struct wasm_modules *modules, uint64_t instance)
{
    struct v8_heap *heap = modules->heap;
    // From Node 22 on, a frame has the instance's trusted data.
    uint64_t inner = heap->version->wasm.has_trusted_data
                         ? find_field(heap, instance, TYPE_WASM_INSTANCE)
                         : instance;
    uint64_t object = find_field(heap, inner, TYPE_WASM_MODULE);
    if (!object)
        return false;
    uint64_t managed = heap_read_word(heap, object - 1 + MODULE_MANAGED);
    uint64_t destructor = heap_read_word(heap, managed - 1 + MANAGED_DESTRUCTOR);
    uint64_t address =
        heap_read_word(heap, heap_read_word(heap, destructor + DESTRUCTOR_SHARED_POINTER));
    if (!address || find_module(modules, address))
        return false;
    if (modules->known.count == MOST_MODULES) {
        destroy(modules->known.items[0]);
        vec_drop_first(&modules->known, 1);
    }
    vec_push(&modules->known, memory_zeroed(1, sizeof(struct wasm_module)));
    (*vec_last(&modules->known))->address = address;
    return true;
}

static bool read_code(struct v8_heap *heap, uint64_t module, uint64_t object,
                      struct wasm_code *code)
{
    AUTO_BUFFER bytes = {0};
    remote_memory_read(heap->memory, object, LARGEST_WASM_CODE, &bytes);
    struct cursor fields = cursor_over(buffer_span(&bytes));
    *code = (struct wasm_code){.object = object, .module = cursor_u64(&fields)};
    code->start = cursor_u64(&fields);
    cursor_seek(&fields, heap->version->wasm.size);
    code->size = cursor_u32(&fields);
    cursor_seek(&fields, heap->version->wasm.index);
    code->index = cursor_u32(&fields);
    cursor_seek(&fields, heap->version->wasm.flags);
    code->flags = cursor_u8(&fields);
    return !fields.failed && code->module == module;
}

static bool is_address(uint64_t word)
{
    return word >> 16 && !(word >> ADDRESS_BITS) && word % WORD == 0;
}

static void find_lists(struct v8_heap *heap, struct wasm_module *module)
{
    AUTO_BUFFER bytes = {0};
    struct wasm_code code;
    remote_memory_read(heap->memory, module->address, LARGEST_MODULE, &bytes);
    for (struct cursor rest = cursor_over(buffer_span(&bytes));
         cursor_left(&rest) && !(module->vector && module->tree); cursor_skip(&rest, WORD)) {
        struct cursor words = rest;
        uint64_t first = cursor_u64(&words), second = cursor_u64(&words),
                 third = cursor_u64(&words);
        uint64_t place = module->address + rest.offset;
        if (!is_address(first))
            continue;
        if (!module->vector && first < second && second <= third &&
            third - first <= (uint64_t)MOST_NEW_CODES * WORD &&
            read_code(heap, module->address, heap_read_word(heap, first), &code))
            module->vector = place;
        else if (!module->tree &&
                 heap_read_word(heap, first + NODE_PARENT) == place - NODE_PARENT &&
                 read_code(heap, module->address, heap_read_word(heap, first + NODE_VALUE), &code))
            module->tree = place;
    }
}

static uint64_t search_tree(struct v8_heap *heap, const struct wasm_module *module,
                            uint64_t address)
{
    uint64_t below = 0, node = module->tree ? heap_read_word(heap, module->tree) : 0;
    for (int depth = 0; node && depth < DEEPEST_TREE; depth++) {
        bool is_below = heap_read_word(heap, node + NODE_KEY) <= address;
        below = is_below ? node : below;
        node = heap_read_word(heap, node + (is_below ? NODE_RIGHT : NODE_LEFT));
    }
    return below ? heap_read_word(heap, below + NODE_VALUE) : 0;
}

// Only the entries that are new since the last time are read.
static uint64_t search_vector(struct v8_heap *heap, struct wasm_module *module, uint64_t address)
{
    uint64_t first = module->vector ? heap_read_word(heap, module->vector) : 0;
    uint64_t size = first ? heap_read_word(heap, module->vector + WORD) - first : 0, found = 0;
    AUTO_BUFFER bytes = {0};
    heap_read_bytes(heap, first, MIN(size, (uint64_t)MOST_NEW_CODES * WORD), &bytes);
    struct cursor objects = cursor_over(buffer_span(&bytes));
    for (size_t i = 0; cursor_left(&objects); i++) {
        uint64_t object = cursor_u64(&objects);
        if (i == module->in_vector.count || module->in_vector.items[i].object != object) {
            module->in_vector.count = i;
            vec_extend(&module->in_vector, i + 1);
            read_code(heap, module->address, object, &module->in_vector.items[i]);
        }
        if (address - module->in_vector.items[i].start < module->in_vector.items[i].size)
            found = object;
    }
    return found;
}

static bool covers(struct v8_heap *heap, const struct wasm_module *module, uint64_t object,
                   uint64_t address, struct wasm_code *code)
{
    return object && read_code(heap, module->address, object, code) &&
           address - code->start < code->size;
}

bool wasm_code_find(struct wasm_modules *modules, uint64_t address, struct wasm_code *code)
{
    struct v8_heap *heap = modules->heap;
    for (size_t i = modules->known.count; i-- > 0;) {
        struct wasm_module *module = modules->known.items[i];
        find_lists(heap, module);
        if (covers(heap, module, search_vector(heap, module, address), address, code) ||
            covers(heap, module, search_tree(heap, module, address), address, code))
            return true;
    }
    return false;
}

bool wasm_code_exists(struct wasm_modules *modules, const struct wasm_code *code)
{
    struct wasm_code now;
    return read_code(modules->heap, code->module, code->object, &now) && now.start == code->start &&
           now.size == code->size && now.index == code->index;
}

// The module points to the address and the size of its binary, which has a known first word.
static void read_names(struct v8_heap *heap, struct wasm_module *module)
{
    AUTO_BUFFER fields = {0}, binary = {0};
    remote_memory_read(heap->memory, module->address, LARGEST_MODULE, &fields);
    for (struct cursor words = cursor_over(buffer_span(&fields)); cursor_left(&words);) {
        uint64_t holder = cursor_u64(&words);
        uint64_t address = is_address(holder) ? heap_read_word(heap, holder) : 0;
        if (!is_address(address) || heap_read_word(heap, address) != WASM_FIRST_WORD)
            continue;
        uint64_t size = heap_read_word(heap, holder + WORD);
        if (size <= LARGEST_BINARY && heap_read_bytes(heap, address, size, &binary))
            wasm_names_parse(&module->names, buffer_span(&binary));
        return;
    }
}

void wasm_code_append_name(struct wasm_modules *modules, const struct wasm_code *code,
                           struct buffer *name)
{
    struct wasm_module *module = find_module(modules, code->module);
    if (code->index > INT32_MAX || !module) {
        buffer_format(name, "Builtin:WasmStub"); // a table of jumps, or a call's wrapper
        return;
    }
    if (!module->has_names)
        read_names(modules->heap, module);
    module->has_names = true;
    struct span own = wasm_names_find(&module->names, code->index);
    if (own.size)
        buffer_format(name, "JS:%.*s", SPAN_ARGS(own));
    else
        buffer_format(name, "JS:wasm-function[%u]", code->index);
    bool is_optimised =
        (code->flags >> modules->heap->version->wasm.tier_shift & 3) == TIER_TURBOFAN;
    buffer_format(name, "-%u-%s", code->index, is_optimised ? "turbofan" : "liftoff");
}
