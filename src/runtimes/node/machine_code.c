#include "runtimes/node/machine_code.h"

#include "base/clock.h"
#include "runtimes/node/frames.h"

// A worker thread's heap goes without a collection, and another may take its place.
#define AGREEMENT_LIFETIME (100 * MILLISECOND)
#define MODULE_NEWS (250 * MILLISECOND)
#define RECENT_RUN (20 * MILLISECOND)
#define RECENT_CHECK (5 * MILLISECOND)

enum { LONGEST_SEARCH = 1 << 19 };

void machine_code_init(struct machine_code *all, struct scripts *scripts,
                       struct collections *collections, uint64_t bias)
{
    *all = (struct machine_code){
        .scripts = scripts,
        .collections = collections,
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

static bool is_same_compilation(const struct heap_code *a, const struct heap_code *b)
{
    return a->start == b->start && a->size == b->size && a->kind == b->kind &&
           (a->object == b->object) + (a->details == b->details) + (a->positions == b->positions) >=
               2;
}

static bool has_same_origin(struct machine_code *all, const struct heap_code *code)
{
    struct v8_object shared;
    heap_read_object(all->scripts->heap, code->owner, &shared);
    return !code->origin.found_at || js_has_origin(all->scripts, &shared, code->origin);
}

static bool is_still_there(struct machine_code *all, struct known_code *code)
{
    struct v8_heap *heap = all->scripts->heap;
    if (code->family != FAMILY_HEAP)
        return code->family == FAMILY_BUILTIN || wasm_code_exists(&all->wasm, &code->wasm);
    // New code may lie within dead code, and leave its header as it was.
    bool may_be_dead = collections_came_between(all->collections, code->ran_at, clock_now());
    uint64_t searched = may_be_dead ? MIN(code->range.size - 1, LONGEST_SEARCH) : 0;
    struct heap_code now;
    if (!heap_code_find(heap, code->range.start + searched, &now) ||
        !is_same_compilation(&now, &code->in_heap))
        return false;
    now.origin = code->in_heap.origin;
    if (now.owner && !has_same_origin(all, &now))
        return false;
    // Code that does not point to its owner looks the same for every function of one shape.
    bool may_be_another = !now.owner && now.kind != KIND_STUB;
    if (!code->is_described && now.kind != KIND_STUB &&
        collections_came_between(all->collections, code->held_from, clock_now()))
        code->held_from = clock_now();
    if (may_be_another && code->is_described && may_be_dead)
        code->unproven_from = MIN(code->unproven_from, code->held_until);
    now.owner = now.owner ? now.owner : code->in_heap.owner;
    code->in_heap = now;
    return true;
}

static void note_loss(struct known_code *code)
{
    code->gone_at = code->gone_at ? code->gone_at : clock_now();
}

// The last samples of a process are handled after it has gone. Code that was alive then still is.
static bool lasted_until_exit(struct machine_code *all, const struct known_code *code, uint64_t now)
{
    return all->scripts->heap->is_gone &&
           (code->family != FAMILY_HEAP ||
            !collections_came_between(all->collections, MAX(code->ran_at, code->held_from), now));
}

// Code that has run since the last collection is alive, and stays in its place until the next.
static void note_calm(struct machine_code *all, struct known_code *code, uint64_t until)
{
    if (code->family == FAMILY_HEAP && code->is_described && code->in_heap.owner &&
        !code->gone_at && until > code->held_until + AGREEMENT_LIFETIME / 2 &&
        collections_were_calm(all->collections, MIN(code->ran_at, code->held_until), until))
        code->held_until = until;
}

static void check_again(struct machine_code *all, struct known_code *code)
{
    uint64_t now = clock_now();
    if (code->gone_at)
        return;
    if (is_still_there(all, code) || lasted_until_exit(all, code, now))
        code->held_until = now;
    else
        note_loss(code);
}

// It may be gone, if nothing has been found in its place.
static struct known_code *find_present(struct machine_code *all, uint64_t address)
{
    size_t count = vec_count_up_to(&all->present, address, address);
    struct known_code *code = count ? all->present.items[count - 1].code : NULL;
    if (!code || address - code->range.start >= code->range.size)
        return NULL;
    note_calm(all, code, clock_now() - RECENT_CHECK);
    if (code->family != FAMILY_HEAP || clock_now() > code->held_until + AGREEMENT_LIFETIME ||
        (clock_now() > code->held_until + RECENT_CHECK &&
         collections_came_between(all->collections, code->ran_at, clock_now() - RECENT_CHECK)))
        check_again(all, code);
    return code;
}

// It takes the place of all that it overlaps.
static struct known_code *add(struct machine_code *all, const struct known_code *found)
{
    struct known_code *code = memory_copy(found, sizeof *found);
    code->range.identity = all->by_identity.count + 1;
    code->held_from = code->held_until = clock_now();
    code->unproven_from = UINT64_MAX;
    map_set_pointer(&all->by_identity, code->range.identity, code);
    size_t end = vec_count_up_to(&all->present, address, code->range.start + code->range.size - 1);
    size_t first = end;
    for (; first; first--) {
        struct known_code *old = all->present.items[first - 1].code;
        if (old->range.start + old->range.size <= code->range.start)
            break;
        note_loss(old);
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
    if ((!all->last_found || all->last_found->gone_at) &&
        (find_builtin(all, address, false, &found) ||
         (!is_in_module && find_generated(all, address, &found)) ||
         find_builtin(all, address, true, &found)))
        all->last_found = add(all, &found);
    // Samples from just before it went may still come.
    if (all->last_found && all->last_found->gone_at &&
        clock_now() > all->last_found->gone_at + AGREEMENT_LIFETIME)
        all->last_found = NULL;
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
    if (lacks_owner(code) || code->gone_at)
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
    if (code->family == FAMILY_HEAP && code->in_heap.owner)
        collections_watch(all->collections, code->in_heap.owner);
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

static bool is_settled(const struct known_code *code, uint64_t time)
{
    return js_origin_is_settled(code->in_heap.origin, time);
}

// Any one of its pointers leads a frame to baseline code, which is too little after a collection.
static bool is_shown_by_frame(struct machine_code *all, const struct known_code *code,
                              const struct vm_frame *frame)
{
    return code->in_heap.kind != KIND_BASELINE ||
           js_frame_shows_owner(all->scripts->heap, frame, code->in_heap.owner);
}

// For a sample from before the code was found, or for code that is not described yet.
static enum code_check check_new_code(struct machine_code *all, struct known_code *code,
                                      const struct vm_frame *frame, uint64_t time)
{
    struct v8_heap *heap = all->scripts->heap;
    if (!code->is_described)
        return heap_code_is_in_frame(heap, &code->in_heap, frame) ? CODE_CHANGED : CODE_IN_DOUBT;
    if (collections_came_between(all->collections, time, code->held_until) &&
        !(is_settled(code, time) && heap_code_is_in_frame(heap, &code->in_heap, frame) &&
          is_shown_by_frame(all, code, frame)))
        return CODE_IN_DOUBT;
    code->held_from = time;
    return CODE_CONFIRMED;
}

static enum code_check prove_owner(struct machine_code *all, struct known_code *code,
                                   const struct vm_frame *frame, uint64_t time)
{
    struct heap_code *in_heap = &code->in_heap;
    uint64_t owner = in_heap->owner;
    if (!heap_code_is_in_frame(all->scripts->heap, in_heap, frame))
        return CODE_IN_DOUBT;
    if (in_heap->kind == KIND_REGEXP ? in_heap->owner != owner : !has_same_origin(all, in_heap)) {
        code->held_until = code->unproven_from;
        note_loss(code);
        return CODE_CHANGED;
    }
    // If the function has died since, it still points here, and so this says nothing of later
    // frames.
    if (collections_came_between(all->collections, time, clock_now()))
        return is_shown_by_frame(all, code, frame) ? CODE_CONFIRMED : CODE_IN_DOUBT;
    code->unproven_from = UINT64_MAX;
    return CODE_CONFIRMED;
}

enum code_check machine_code_check(struct machine_code *all, uint64_t identity,
                                   const struct vm_frame *frame, uint64_t time)
{
    struct known_code *code = map_get_pointer(&all->by_identity, identity);
    uint64_t owner = frame->values[FRAME_OWNER];
    if (!code && wasm_modules_add(&all->wasm, owner))
        all->module_added_at = clock_now();
    // Any of the addresses that were not found until then may be in that module.
    if (!code)
        return all->module_added_at && time < all->module_added_at + MODULE_NEWS ? CODE_CHANGED
                                                                                 : CODE_IN_DOUBT;
    if (code->family == FAMILY_BUILTIN)
        return CODE_CONFIRMED;
    note_calm(all, code, time);
    // WebAssembly is freed without a collection, and a module's functions all have one owner.
    bool is_in_heap = code->family == FAMILY_HEAP;
    bool is_recent = is_in_heap && code->is_described && time >= code->held_from &&
                     time < code->held_until + AGREEMENT_LIFETIME;
    if (time > code->held_until &&
        !(is_recent && !code->gone_at &&
          !collections_came_between(all->collections, code->ran_at, time)))
        check_again(all, code);
    if (time > code->held_until && code->gone_at) {
        bool has_just_moved = is_recent && time < MIN(code->gone_at, code->ran_at + RECENT_RUN) &&
                              owner && owner == code->last_owner && is_settled(code, time);
        return has_just_moved ? CODE_CONFIRMED : CODE_CHANGED;
    }
    enum code_check check = CODE_CONFIRMED;
    if (time > code->unproven_from)
        check = prove_owner(all, code, frame, time);
    else if (is_in_heap && (time < code->held_from || !code->is_described))
        check = check_new_code(all, code, frame, time);
    if (check == CODE_CONFIRMED) {
        code->ran_at = MAX(code->ran_at, time);
        code->last_owner = owner ? owner : code->last_owner;
    }
    return check;
}
