#include "runtimes/hotspot/code_cache.h"

enum {
    WORD = sizeof(uint64_t),
    FREE_SEGMENT = 0xff,
    MAP_WINDOW = 1024,
    MOST_WINDOWS = 256,
    LARGEST_HEADERS = 512, // of a block and its blob
    LARGEST_BLOB = 64 << 20,
    LARGEST_FRAME_WORDS = 1 << 20,
};

bool code_cache_init(struct code_cache *cache, struct hotspot *vm)
{
    bool has_one = hotspot_has(vm, VM_ONLY_HEAP);
    uint64_t array = has_one ? 0 : hotspot_read(vm, 0, VM_HEAPS, WORD);
    uint64_t count = array ? hotspot_read(vm, array, VM_ARRAY_LENGTH, sizeof(uint32_t)) : has_one;
    uint64_t heaps =
        array ? hotspot_read(vm, array, VM_ARRAY_DATA, WORD) : vm->fields[VM_ONLY_HEAP];
    cache->heap_count = 0;
    for (size_t i = 0; i < MIN(count, MOST_CODE_HEAPS); i++) {
        uint64_t heap = hotspot_read_at(vm, heaps + i * WORD, WORD);
        uint64_t memory = heap + vm->fields[VM_HEAP_MEMORY];
        struct code_heap found = {
            .start = hotspot_read(vm, memory, VM_SPACE_START, WORD),
            .end = hotspot_read(vm, memory, VM_SPACE_END, WORD),
            .segment_map =
                hotspot_read(vm, heap + vm->fields[VM_HEAP_SEGMENT_MAP], VM_SPACE_START, WORD),
            .segment_bits = (unsigned)hotspot_read(vm, heap, VM_HEAP_SEGMENT_BITS, 1),
        };
        if (!found.start || !found.segment_map || found.segment_bits > 16)
            return false;
        cache->heaps[cache->heap_count++] = found;
    }
    return cache->heap_count;
}

// The map has a byte for each segment, which says how many to step back towards its block's first.
static uint64_t find_block(const struct code_heap *heap, struct hotspot *vm, uint64_t address)
{
    uint64_t segment = (address - heap->start) >> heap->segment_bits;
    for (int windows = 0; windows < MOST_WINDOWS; windows++) {
        uint64_t first = segment - MIN(segment, MAP_WINDOW - 1);
        vm->access->read(vm->access, heap->segment_map + first, segment - first + 1, &vm->scratch);
        struct cursor map = cursor_over(buffer_span(&vm->scratch));
        while (segment >= first) {
            cursor_seek(&map, segment - first);
            uint8_t step = cursor_u8(&map);
            if (map.failed || step == FREE_SEGMENT || step > segment)
                return 0;
            if (!step)
                return heap->start + (segment << heap->segment_bits);
            segment -= step;
        }
    }
    return 0;
}

static const char *tier_of(unsigned level, bool is_osr)
{
    static const char *const names[][2] = {
        {"native wrapper", "native wrapper"}, {"C1", "C1 OSR"}, {"C1 counting", "C1 counting OSR"},
        {"C1 profiling", "C1 profiling OSR"}, {"C2", "C2 OSR"},
    };
    return level < ARRAY_LENGTH(names) ? names[level][is_osr] : NULL;
}

static void take_compiled_method(struct hotspot *vm, struct cursor object, struct code_blob *blob)
{
    blob->method = hotspot_take(vm, &object, VM_NMETHOD_METHOD, WORD);
    blob->compile_id = (uint32_t)hotspot_take(vm, &object, VM_NMETHOD_ID, sizeof(uint32_t));
    bool is_osr = hotspot_take(vm, &object, VM_NMETHOD_ENTRY_BCI, sizeof(uint32_t)) != UINT32_MAX;
    blob->tier = tier_of((unsigned)hotspot_take(vm, &object, VM_NMETHOD_LEVEL, 1), is_osr);
}

// Nearly all compiled methods have one name, which is a constant in libjvm.
static bool read_kind(struct code_cache *cache, struct hotspot *vm, uint64_t name, bool *is_method)
{
    if ((*is_method = name && name == cache->name_of_methods))
        return true;
    if (!hotspot_read_text(vm, name, &vm->scratch))
        return false;
    if (span_is(buffer_span(&vm->scratch), "nmethod"))
        cache->name_of_methods = name;
    *is_method = span_ends_with(buffer_span(&vm->scratch), span_of("nmethod"));
    return true;
}

bool code_cache_read_block(struct code_cache *cache, struct hotspot *vm, uint64_t block,
                           struct code_blob *blob)
{
    AUTO_BUFFER bytes = {0};
    vm->access->read(vm->access, block, LARGEST_HEADERS, &bytes);
    struct cursor whole = cursor_over(buffer_span(&bytes));
    if (!hotspot_take(vm, &whole, VM_BLOCK_IS_USED, 1))
        return false;
    cursor_seek(&whole, vm->fields[VM_BLOCK_SIZE]);
    struct cursor object = cursor_over(cursor_rest(&whole));
    uint64_t header = block + vm->fields[VM_BLOCK_SIZE];
    uint64_t words = hotspot_take(vm, &object, VM_BLOB_FRAME_WORDS, sizeof(uint32_t));
    *blob = (struct code_blob){
        .block = block,
        .header = header,
        .start = hotspot_has(vm, VM_BLOB_CODE_START)
                     ? hotspot_take(vm, &object, VM_BLOB_CODE_START, WORD)
                     : header + hotspot_take(vm, &object, VM_BLOB_CODE_OFFSET, sizeof(uint32_t)),
        .name = hotspot_take(vm, &object, VM_BLOB_NAME, WORD),
        .frame_size = words <= LARGEST_FRAME_WORDS ? (uint32_t)words * WORD : 0,
    };
    blob->size =
        header + hotspot_take(vm, &object, VM_BLOB_CODE_END_OFFSET, sizeof(uint32_t)) - blob->start;
    bool is_method;
    if (object.failed || blob->start - header > LARGEST_BLOB || blob->size > LARGEST_BLOB ||
        !read_kind(cache, vm, blob->name, &is_method))
        return false;
    if (is_method)
        take_compiled_method(vm, object, blob);
    return true;
}

static const struct code_heap *find_heap(const struct code_cache *cache, uint64_t address)
{
    for (size_t i = 0; i < cache->heap_count; i++) {
        if (address >= cache->heaps[i].start && address < cache->heaps[i].end)
            return &cache->heaps[i];
    }
    return NULL;
}

bool code_cache_holds(const struct code_cache *cache, uint64_t address)
{
    return find_heap(cache, address);
}

bool code_cache_find(struct code_cache *cache, struct hotspot *vm, uint64_t address,
                     struct code_blob *blob)
{
    const struct code_heap *heap = find_heap(cache, address);
    uint64_t block = heap ? find_block(heap, vm, address) : 0;
    return block && code_cache_read_block(cache, vm, block, blob) &&
           address - blob->start < blob->size;
}
