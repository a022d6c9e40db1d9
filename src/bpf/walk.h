// This header is the walk that runs in the kernel. It compiles as ordinary C too, for the tests.
//
// Its includer defines bpf_walk_read() and bpf_walk_look_up(). All state is in one struct, which
// in the kernel is in a map: the verifier then has nothing to track from one frame to the next.
#pragma once

#include "arch/host.h"
#include "bpf/vm_stack_walk.h"
#include "formats/bpf_sample.h"

enum {
    STACK_PAGE = 4096,
    RULE_CACHE_SIZE = 2048,
    REGISTER_ROOM = 64,
    QUICK_STEPS = 16,
    FAR_FRAME = 1 << 16
};

struct cached_rule {
    uint64_t word; // as it is sent in a native frame
    uint32_t epoch;
    // The numbers of a plain rule, as in struct bpf_rule.
    uint8_t cfa_words, pc_words, fp_words;
    bool is_from_fp;
};

struct bpf_walk {
    struct bpf_process_slot process;
    uint64_t pc, sp, fp;
    uint64_t first_sp;
    uint64_t link; // that register in a frame that a signal interrupted, or else 0
    bool has_registers, is_return_address, has_left_stack;
    bool has_guessed; // that a sampled function had made its frame

    // Reading a word of user memory costs as much as reading a page.
    uint64_t window_start, window_size;
    uint64_t registers[REGISTER_ROOM]; // the leaf's
    uint64_t window[STACK_PAGE / WORD_SIZE];
    struct cached_rule cache[RULE_CACHE_SIZE];
    struct vm_stack_walk vm;
    struct bpf_sample sample;
};

// bpf_find_rule() for the walk's process.
static uint32_t bpf_walk_look_up(const struct bpf_tables *shared, struct bpf_walk *walk,
                                 uint64_t address);

BPF_INLINE uint64_t bpf_walk_window_word(const struct bpf_walk *walk, uint64_t offset)
{
    return walk->window[bpf_index(offset / WORD_SIZE, STACK_PAGE / WORD_SIZE)];
}

// 0 if it is unreadable, which no caller's address or stack pointer is.
BPF_INLINE uint64_t bpf_walk_word(struct bpf_walk *walk, uint64_t address)
{
    if (address - walk->window_start >= walk->window_size) {
        // The saved frame pointer lies just below the return address, and is read after it.
        uint64_t start = address - (address % STACK_PAGE < 64 ? address % STACK_PAGE : 64);
        uint64_t size = STACK_PAGE - bpf_index(start, STACK_PAGE);
        walk->window_start = start;
        walk->window_size = 0;
        if (!bpf_walk_read(walk->window, (uint32_t)size, start))
            return 0;
        walk->window_size = size;
    }
    return bpf_walk_window_word(walk, address - walk->window_start);
}

// 0 if it is unknown.
BPF_INLINE uint64_t bpf_walk_register(const struct bpf_walk *walk, uint8_t number)
{
    if (number == REGISTER_SP)
        return walk->sp;
    if (number == REGISTER_FP)
        return walk->fp;
    return walk->has_registers ? walk->registers[bpf_index(number, REGISTER_ROOM)] : 0;
}

static uint64_t bpf_walk_recover(struct bpf_walk *walk, const struct saved_register *saved,
                                 uint64_t cfa, uint64_t unchanged)
{
    if (saved->how == SAVED_UNCHANGED)
        return unchanged;
    if (saved->how != SAVED_AT_CFA && saved->how != SAVED_AT_REGISTER &&
        saved->how != SAVED_IN_REGISTER)
        return 0;
    uint64_t base = saved->how == SAVED_AT_CFA ? cfa : bpf_walk_register(walk, saved->base);
    if (saved->how == SAVED_IN_REGISTER)
        return base;
    uint64_t address = base + (uint64_t)(int64_t)saved->offset;
    // An epilogue may describe a register that it has already popped.
    if (saved->how == SAVED_AT_CFA && address < walk->first_sp &&
        walk->first_sp - address <= RED_ZONE)
        return unchanged;
    return bpf_walk_word(walk, address);
}

BPF_INLINE void bpf_walk_emit(struct bpf_walk *walk, uint64_t word)
{
    uint64_t count = walk->sample.word_count;
    __asm__("" : "+r"(count));
    if (count < MOST_BPF_WORDS + 1 + MOST_VM_VALUES) {
        walk->sample.words[count] = word;
        walk->sample.word_count = (uint16_t)(count + 1);
    }
}

BPF_INLINE void bpf_walk_emit_vm_frame(struct bpf_walk *walk, const struct bpf_rule *rule)
{
    const struct saved_register *places = rule->vm_slots.places;
    uint64_t count = vm_slot_count(&rule->vm_slots);
    uint16_t offset = rule->vm_slots.followed_offset;
    // That value alone only vouches for the code. In a deep stack, the room is better spent on
    // frames.
    if (offset && count == 1 && walk->sample.word_count > MOST_BPF_WORDS / 4)
        return;
    uint64_t first = bpf_walk_recover(walk, places, 0, 0);
    if (offset && !bpf_walk_read(&first, sizeof first, first + offset))
        first = 0;
    bpf_walk_emit(walk, bpf_vm_frame_start(rule->vm_tag, count, first));
    for (uint64_t i = 1; i < MOST_VM_VALUES && i < count; i++)
        bpf_walk_emit(walk, bpf_walk_recover(walk, &places[i], 0, 0));
}

BPF_INLINE bool bpf_walk_apply(struct bpf_walk *walk, const struct bpf_rule *rule)
{
    uint64_t cfa = bpf_walk_register(walk, rule->cfa_base) + (uint64_t)(int64_t)rule->cfa_offset;
    if (rule->cfa_how == CFA_PLT && (walk->pc & 15) >= rule->cfa_extra)
        cfa += WORD_SIZE;
    if (rule->cfa_how == CFA_LOADED)
        cfa = bpf_walk_word(walk, cfa) + rule->cfa_extra;
    if (rule->flags & BPF_RULE_MAY_LEAVE_STACK && cfa - walk->sp > FAR_FRAME)
        walk->has_left_stack = true;
    else if (!(rule->flags & BPF_RULE_IS_SIGNAL) &&
             (cfa < walk->sp || (cfa == walk->sp && rule->pc.how != SAVED_IN_REGISTER)))
        return false;
    // 0 would pass for the end of the stack.
    bool is_in_lost_register = rule->pc.how == SAVED_IN_REGISTER && !walk->has_registers;
    if (is_in_lost_register && !(walk->link && rule->pc.base == REGISTER_RETURN))
        return false;
    walk->pc = strip_return_address(
        is_in_lost_register ? walk->link : bpf_walk_recover(walk, &rule->pc, cfa, 0));
    // The kernel saves it just after the frame pointer.
    if (HAS_LINK_REGISTER)
        walk->link = rule->flags & BPF_RULE_IS_SIGNAL
                         ? bpf_walk_word(walk, walk->sp + (uint64_t)rule->fp.offset + WORD_SIZE)
                         : 0;
    walk->fp = bpf_walk_recover(walk, &rule->fp, cfa, walk->fp);
    walk->sp = cfa;
    return true;
}

BPF_INLINE struct cached_rule *bpf_walk_cache_entry(struct bpf_walk *walk, uint64_t address)
{
    return &walk->cache[bpf_index(address ^ address >> 11, RULE_CACHE_SIZE)];
}

BPF_INLINE bool bpf_walk_is_cached(const struct cached_rule *cached, uint64_t address,
                                   uint32_t epoch)
{
    return !((cached->word ^ address) << (64 - BPF_ADDRESS_BITS) | (cached->epoch ^ epoch));
}

BPF_INLINE uint64_t bpf_walk_find_rule(const struct bpf_tables *tables, struct bpf_walk *walk)
{
    uint64_t address = walk->pc - walk->is_return_address;
    struct cached_rule *cached = bpf_walk_cache_entry(walk, address);
    if (bpf_walk_is_cached(cached, address, walk->process.epoch))
        return cached->word >> BPF_ADDRESS_BITS;
    uint64_t id = bpf_index(bpf_walk_look_up(tables, walk, address), BPF_RULES);
    const struct bpf_rule *rule = &tables->rules[id];
    // A sampled address is about to get a row of its own, and that will not change the epoch.
    if (id && (walk->is_return_address || !(rule->flags & BPF_RULE_IS_ASSUMED)))
        *cached = (struct cached_rule){bpf_native_frame(id, address),
                                       walk->process.epoch,
                                       rule->cfa_words,
                                       rule->pc_words,
                                       rule->fp_words,
                                       rule->cfa_base == REGISTER_FP};
    return id;
}

// Passes callers for as long as they have plain, cached rules and their frames have been read. That
// is most frames.
BPF_INLINE void bpf_walk_step_quickly(struct bpf_walk *walk)
{
    uint64_t pc = walk->pc, sp = walk->sp, fp = walk->fp, count = walk->sample.word_count;
    if (!walk->is_return_address || walk->has_registers || count >= MOST_BPF_WORDS - QUICK_STEPS)
        return;
    uint64_t *next = &walk->sample.words[count], *end = next + QUICK_STEPS;
    for (; next < end; next++) {
        const struct cached_rule *cached = bpf_walk_cache_entry(walk, pc - 1);
        uint64_t from_fp = -(uint64_t)cached->is_from_fp;
        uint64_t cfa = (sp ^ ((sp ^ fp) & from_fp)) + (uint64_t)cached->cfa_words * WORD_SIZE;
        uint64_t pc_offset = cfa - (uint64_t)cached->pc_words * WORD_SIZE - walk->window_start;
        uint64_t fp_offset = cfa - (uint64_t)cached->fp_words * WORD_SIZE - walk->window_start;
        if (!bpf_walk_is_cached(cached, pc - 1, walk->process.epoch) || !cached->cfa_words ||
            pc >> BPF_ADDRESS_BITS || cfa <= sp || pc_offset >= walk->window_size ||
            fp_offset > STACK_PAGE)
            break;
        *next = cached->word + 1;
        count++;
        pc = strip_return_address(bpf_walk_window_word(walk, pc_offset));
        fp ^=
            (fp ^ bpf_walk_window_word(walk, fp_offset)) & bpf_mask_if_at_most(1, cached->fp_words);
        sp = cfa;
    }
    walk->pc = pc;
    walk->sp = sp;
    walk->fp = fp;
    walk->sample.word_count = (uint16_t)count;
}

// The caller has set the registers and the process key. False if the process is unknown.
BPF_INLINE bool bpf_walk_begin(const struct bpf_tables *tables, struct bpf_walk *walk)
{
    walk->pc = walk->registers[REGISTER_PC];
    walk->sp = walk->first_sp = walk->registers[REGISTER_SP];
    walk->fp = walk->registers[REGISTER_FP];
    walk->has_registers = true;
    walk->is_return_address = walk->has_left_stack = walk->has_guessed = false;
    walk->window_size = walk->link = 0;
    walk->sample.word_count = walk->sample.vm_word_count = 0;
    walk->sample.kernel_count = 0;
    walk->sample.outcome = BPF_WALK_STUCK;
    uint32_t key = walk->sample.process_key;
    const struct bpf_process_slot *bucket = tables->processes[bpf_index(key, PROCESS_BUCKETS)];
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        walk->process = bucket[i];
        if (walk->process.key == key)
            return true;
    }
    return false;
}

BPF_INLINE const struct vm_stack_layout *bpf_walk_vm_layout(const struct bpf_tables *tables,
                                                            const struct bpf_walk *walk)
{
    return &tables->vm_layouts[bpf_index(walk->process.vm_layout, BPF_VM_LAYOUTS)];
}

// If the process has a `vm_root`, its VM's stack comes before the native steps. This returns
// whether the thread has to be searched for.
BPF_INLINE bool bpf_walk_begin_vm_stack(const struct bpf_tables *tables, struct bpf_walk *walk,
                                        bool is_main_thread)
{
    const struct vm_stack_layout *layout = bpf_walk_vm_layout(tables, walk);
    walk->vm.root = walk->process.vm_root;
    walk->vm.sp = walk->sp;
    walk->vm.process = walk->process.space;
    walk->vm.is_main_thread = is_main_thread;
    for (int i = 0; i < VM_REGISTER_COUNT; i++)
        walk->vm.registers[i] = walk->registers[bpf_index(layout->registers[i], REGISTER_ROOM)];
    return vm_stack_begin(layout, &walk->vm);
}

BPF_INLINE void bpf_walk_emit_resolved(const struct bpf_tables *tables, struct bpf_walk *walk)
{
    const uint64_t *values = walk->vm.values;
    unsigned count = vm_stack_value_count(bpf_walk_vm_layout(tables, walk));
    bpf_walk_emit(walk, bpf_vm_frame_start(walk->process.vm_tag, count, values[VM_FUNCTION]));
    for (unsigned i = 1; i < MOST_VM_STACK_VALUES && i < count; i++)
        bpf_walk_emit(walk, values[i]);
}

BPF_INLINE void bpf_walk_end_vm_stack(const struct bpf_tables *tables, struct bpf_walk *walk)
{
    uint64_t ending = vm_stack_ending(bpf_walk_vm_layout(tables, walk), &walk->vm);
    bpf_walk_emit(walk, bpf_vm_frame_start(walk->process.vm_tag, 1, ending));
    walk->sample.vm_word_count = walk->sample.word_count;
}

// Emits one frame and moves to its caller. False when the walk is over.
BPF_INLINE bool bpf_walk_step(const struct bpf_tables *tables, struct bpf_walk *walk)
{
    if (!walk->pc || walk->pc >> BPF_ADDRESS_BITS)
        return false;
    if (walk->sample.word_count >= MOST_BPF_WORDS) {
        walk->sample.outcome = BPF_WALK_TOO_DEEP;
        return false;
    }
    uint64_t id = bpf_index(bpf_walk_find_rule(tables, walk), BPF_RULES);
    const struct bpf_rule *rule = &tables->rules[id];
    walk->has_guessed |= rule->flags & BPF_RULE_IS_ASSUMED && !walk->is_return_address;
    bpf_walk_emit(walk, bpf_native_frame(id, walk->pc));
    if (!id)
        return false;
    if (rule->flags & BPF_RULE_HAS_VM_FRAME)
        bpf_walk_emit_vm_frame(walk, rule);
    if (rule->flags & BPF_RULE_IS_OUTERMOST) {
        walk->sample.outcome = BPF_WALK_COMPLETE;
        return false;
    }
    bool has_moved = bpf_walk_apply(walk, rule);
    walk->has_registers =
        !walk->is_return_address && walk->has_registers && rule->flags & BPF_RULE_LENDS_REGISTERS;
    walk->is_return_address = !(rule->flags & BPF_RULE_IS_SIGNAL);
    return has_moved;
}

// A coroutine's stack may end with a return address of 0. Only a module's rules are sure enough to
// tell that from a wrong turn.
BPF_INLINE bool bpf_walk_is_at_null(const struct bpf_tables *tables, const struct bpf_walk *walk)
{
    uint64_t last = walk->sample.word_count - 1U;
    __asm__("" : "+r"(last));
    if (walk->pc || !walk->window_size || last <= walk->sample.vm_word_count ||
        last >= MOST_BPF_WORDS)
        return false;
    uint64_t address =
        walk->sample.words[last] << (64 - BPF_ADDRESS_BITS) >> (64 - BPF_ADDRESS_BITS);
    return bpf_find_in_modules(tables, &walk->process, address - 1) - 1 < BPF_RULES;
}

// Returns whether the sample is better taken from a copy. What is to be sent is then a hint.
BPF_INLINE bool bpf_walk_end(const struct bpf_tables *tables, struct bpf_walk *walk)
{
    if (walk->sample.outcome == BPF_WALK_STUCK && bpf_walk_is_at_null(tables, walk))
        walk->sample.outcome = BPF_WALK_COMPLETE;
    bool is_beyond_copy = walk->sp - walk->first_sp > tables->copy_size &&
                          walk->sp - walk->first_sp < LARGEST_STACK && walk->pc;
    bool is_stuck = walk->sample.outcome == BPF_WALK_STUCK;
    // A guess is nearly always right, and so is better than a copy that would be cut short.
    if (is_beyond_copy || (!walk->has_guessed && (!is_stuck || walk->has_left_stack)))
        return false;
    walk->sample.outcome = BPF_WALK_HINT;
    walk->sample.word_count = walk->sample.vm_word_count;
    bpf_walk_emit(walk, walk->pc >> BPF_ADDRESS_BITS || walk->has_guessed
                            ? 0
                            : bpf_native_frame(walk->is_return_address, walk->pc));
    return true;
}
