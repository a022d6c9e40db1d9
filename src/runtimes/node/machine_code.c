#include "runtimes/node/machine_code.h"

#include "base/clock.h"
#include "runtimes/node/x86_64/frames.h"

// Within this time, a frame that has the same function at the same address has the same code.
#define AGREEMENT_LIFETIME (100 * MILLISECOND)
#define RECENT_CHECK (5 * MILLISECOND)
// For this long after code has gone, more is expected to.
#define UNREST (2 * SECOND)

enum { FINGERPRINT_SIZE = 256 };

void machine_code_init(struct machine_code *all, struct scripts *scripts, uint64_t bias)
{
    *all = (struct machine_code){
        .scripts = scripts,
        .builtins = {.heap = scripts->heap, .bias = bias},
        .wasm.heap = scripts->heap,
    };
}

void machine_code_deinit(struct machine_code *all)
{
    map_each (slot, &all->by_identity)
        free(slot->pointer);
    map_deinit(&all->by_identity);
    vec_deinit(&all->present);
    builtins_deinit(&all->builtins);
    wasm_modules_clear(&all->wasm);
    description_storage_deinit(&all->storage);
}

// The header points to objects that go with the code.
static uint64_t take_fingerprint(struct v8_heap *heap, const struct heap_code *code)
{
    size_t header = heap->version->code.header_size;
    AUTO_BUFFER bytes = {0};
    return heap_read_bytes(heap, code->start - header, header + MIN(code->size, FINGERPRINT_SIZE),
                           &bytes)
               ? hash_bytes(buffer_span(&bytes))
               : 0;
}

static bool is_same_compilation(const struct heap_code *a, const struct heap_code *b)
{
    return a->start == b->start && a->size == b->size && a->kind == b->kind &&
           (a->object == b->object) + (a->details == b->details) + (a->positions == b->positions) >=
               2;
}

// The collector rewrites pointers in code that stays, so a new fingerprint needs a closer look.
static bool is_still_there(struct machine_code *all, struct known_code *code)
{
    struct v8_heap *heap = all->scripts->heap;
    if (code->family != FAMILY_HEAP)
        return code->family == FAMILY_BUILTIN || wasm_code_exists(&all->wasm, &code->wasm);
    uint64_t fingerprint = take_fingerprint(heap, &code->in_heap);
    struct heap_code now;
    if (fingerprint == code->fingerprint)
        return true;
    if (!heap_code_find(heap, code->range.start, &now) ||
        !is_same_compilation(&now, &code->in_heap))
        return false;
    now.owner = now.owner ? now.owner : code->in_heap.owner;
    code->in_heap = now;
    code->fingerprint = fingerprint;
    return true;
}

static void note_loss(struct machine_code *all, struct known_code *code, uint64_t now)
{
    if (!code->gone_at)
        all->last_loss_at = code->gone_at = now;
}

// The last samples of a process are handled after it has gone. What was known then still holds.
static void check_again(struct machine_code *all, struct known_code *code)
{
    uint64_t now = clock_now();
    if (code->gone_at)
        return;
    if (is_still_there(all, code) || all->scripts->heap->is_gone)
        code->held_until = now;
    else
        note_loss(all, code, clock_now());
}

static struct known_code *find_present(struct machine_code *all, uint64_t address)
{
    size_t count = vec_count_up_to(&all->present, address, address);
    struct known_code *code = count ? all->present.items[count - 1].code : NULL;
    if (!code || address - code->range.start >= code->range.size)
        return NULL;
    if (clock_now() > code->held_until + RECENT_CHECK)
        check_again(all, code);
    return code->gone_at ? NULL : code;
}

// It takes the place of all that it overlaps.
static struct known_code *add(struct machine_code *all, const struct known_code *found)
{
    struct known_code *code = memory_copy(found, sizeof *found);
    code->range.identity = all->by_identity.count + 1;
    code->held_from = code->held_until = clock_now();
    map_set_pointer(&all->by_identity, code->range.identity, code);
    size_t end = vec_count_up_to(&all->present, address, code->range.start + code->range.size - 1);
    size_t first = end;
    for (; first; first--) {
        struct known_code *old = all->present.items[first - 1].code;
        if (old->range.start + old->range.size <= code->range.start)
            break;
        note_loss(all, old, code->held_from);
    }
    if (first < end)
        memmove(all->present.items + first, all->present.items + end,
                (all->present.count - end) * sizeof *all->present.items);
    all->present.count -= end - first;
    vec_insert(&all->present, first, (struct code_start){code->range.start, code});
    return code;
}

static bool find_builtin(struct machine_code *all, uint64_t address, bool may_search,
                         struct known_code *found)
{
    uint64_t start;
    const struct builtin *builtin = builtins_find(&all->builtins, address, may_search, &start);
    if (builtin)
        *found = (struct known_code){.range = {.start = start, .size = builtin->size},
                                     .family = FAMILY_BUILTIN,
                                     .builtin = *builtin};
    return builtin;
}

static bool find_generated(struct machine_code *all, uint64_t address, struct known_code *found)
{
    struct v8_heap *heap = all->scripts->heap;
    if (heap_code_find(heap, address, &found->in_heap)) {
        found->range = (struct vm_code){.start = found->in_heap.start, .size = found->in_heap.size};
        found->fingerprint = take_fingerprint(heap, &found->in_heap);
        return true;
    }
    found->family = FAMILY_WASM;
    if (!wasm_code_find(&all->wasm, address, &found->wasm))
        return false;
    found->range = (struct vm_code){.start = found->wasm.start, .size = found->wasm.size};
    return true;
}

bool machine_code_find(struct machine_code *all, uint64_t address, bool is_in_module,
                       struct vm_code *range)
{
    struct known_code found = {0};
    all->last_found = find_present(all, address);
    if (!all->last_found && (find_builtin(all, address, false, &found) ||
                             (!is_in_module && find_generated(all, address, &found)) ||
                             find_builtin(all, address, true, &found)))
        all->last_found = add(all, &found);
    if (all->last_found)
        *range = all->last_found->range;
    return all->last_found;
}

static bool lacks_owner(const struct known_code *code)
{
    return code->family == FAMILY_HEAP && code->in_heap.kind != KIND_STUB && !code->in_heap.owner;
}

bool machine_code_describe_last(struct machine_code *all, struct jit_description *description)
{
    struct known_code *code = all->last_found;
    struct description_storage *storage = &all->storage;
    if (lacks_owner(code))
        return false;
    description_storage_deinit(storage);
    *storage = (struct description_storage){0};
    if (code->family == FAMILY_WASM)
        wasm_code_append_name(&all->wasm, &code->wasm, &storage->name);
    else if (code->family == FAMILY_BUILTIN
                 ? !builtins_append_name(&all->builtins, &code->builtin, &storage->name)
                 : !heap_code_describe(all->scripts, &code->in_heap, storage))
        return false;
    heap_read_bytes(all->scripts->heap, code->range.start, code->range.size, &storage->bytes);
    // All of that must have been read from one piece of code.
    check_again(all, code);
    if (code->gone_at)
        return false;
    // Stubs and builtins do with the stack as they please.
    if (!span_starts_with(buffer_span(&storage->name), "Builtin:") && storage->bytes.count)
        frames_describe(buffer_span(&storage->bytes), code->range.start, &storage->eh_frame);
    *description = (struct jit_description){code->range.start,
                                            code->range.size,
                                            buffer_span(&storage->name),
                                            buffer_span(&storage->bytes),
                                            {buffer_span(&storage->eh_frame), code->range.start},
                                            &storage->lines};
    return code->is_described = true;
}

// For a sample from before the code was found, or for code that does not point to its function.
static enum code_check ask_frame(struct machine_code *all, struct known_code *code,
                                 const struct vm_frame *frame, uint64_t time)
{
    bool lacked_owner = lacks_owner(code);
    enum owner_evidence evidence =
        heap_code_compare_frame(all->scripts->heap, &code->in_heap, frame);
    if (evidence == OWNER_AGREES) {
        code->held_from = MIN(code->held_from, time);
        return lacked_owner || !code->is_described ? CODE_CHANGED : CODE_CONFIRMED;
    }
    bool is_calm = !all->last_loss_at || time > all->last_loss_at + UNREST;
    return evidence == OWNER_UNKNOWN && is_calm && code->is_described ? CODE_CONFIRMED
                                                                      : CODE_IN_DOUBT;
}

enum code_check machine_code_check(struct machine_code *all, uint64_t identity,
                                   const struct vm_frame *frame, uint64_t time)
{
    struct known_code *code = map_get_pointer(&all->by_identity, identity);
    uint64_t owner = frame->values[FRAME_OWNER];
    if (!code)
        return wasm_modules_add(&all->wasm, owner) ? CODE_CHANGED : CODE_IN_DOUBT;
    if (code->family == FAMILY_BUILTIN)
        return CODE_CONFIRMED;
    // All of a module's functions have one owner.
    bool is_as_before = code->family == FAMILY_HEAP && owner && owner == code->last_owner;
    if (is_as_before && time < code->held_until + AGREEMENT_LIFETIME &&
        (!code->gone_at || time < code->gone_at))
        return CODE_CONFIRMED;
    if (time > code->held_until)
        check_again(all, code);
    if (time > code->held_until && code->gone_at)
        return CODE_CHANGED;
    enum code_check check =
        code->family == FAMILY_HEAP && (time < code->held_from || !code->is_described)
            ? ask_frame(all, code, frame, time)
            : CODE_CONFIRMED;
    if (check == CODE_CONFIRMED && owner)
        code->last_owner = owner;
    return check;
}
