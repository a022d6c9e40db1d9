// The walk that runs in the kernel. It compiles as ordinary C too, for the tests.
//
// Its includer defines the two functions that are declared below. All state is in one struct, which
// in the kernel is in a map: the verifier then has nothing to track from one frame to the next.
#pragma once

#include "arch/register_numbers.h"
#include "formats/kernel_sample.h"
#include "unwind/kernel_tables.h"

enum {
    STACK_PAGE = 4096,
    RULE_CACHE_SIZE = 2048,
    REGISTER_ROOM = 32,
    QUICK_STEPS = 16,
    FAR_FRAME = 1 << 16
};

struct cached_rule {
    uint64_t word; // an address and its rule, as they are sent
    uint32_t epoch;
    // A plain rule again, in words. The first is 0 for any other, and the next if rbp is unchanged.
    uint16_t cfa_words;
    uint8_t fp_words;
    bool is_from_fp;
};

struct kernel_walk {
    struct kernel_process_slot process;
    uint64_t pc, sp, fp;
    uint64_t first_sp;
    bool is_leaf, is_return_address, has_left_stack;

    // Reading a word of user memory costs as much as reading a page.
    uint64_t window_start, window_size;
    uint64_t registers[REGISTER_ROOM]; // the leaf's
    uint64_t window[STACK_PAGE / WORD_SIZE];
    struct cached_rule cache[RULE_CACHE_SIZE];
    struct kernel_sample sample;
};

static bool kernel_walk_read(void *to, uint32_t size, uint64_t address);
// kernel_find_rule() for the walk's process.
static uint32_t kernel_walk_look_up(const struct kernel_tables *shared, struct kernel_walk *walk,
                                    uint64_t address);

KERNEL_INLINE uint64_t kernel_walk_window_word(const struct kernel_walk *walk, uint64_t offset)
{
    return walk->window[kernel_index(offset / WORD_SIZE, STACK_PAGE / WORD_SIZE)];
}

// 0 if it is unreadable, which no caller's address or stack pointer is.
KERNEL_INLINE uint64_t kernel_walk_word(struct kernel_walk *walk, uint64_t address)
{
    if (address - walk->window_start >= walk->window_size) {
        // The saved rbp lies just below the return address, and is read after it.
        uint64_t start = address - (address % STACK_PAGE < 64 ? address % STACK_PAGE : 64);
        uint64_t size = STACK_PAGE - kernel_index(start, STACK_PAGE);
        walk->window_start = start;
        walk->window_size = 0;
        if (!kernel_walk_read(walk->window, (uint32_t)size, start))
            return 0;
        walk->window_size = size;
    }
    return kernel_walk_window_word(walk, address - walk->window_start);
}

// 0 if it is unknown.
KERNEL_INLINE uint64_t kernel_walk_register(const struct kernel_walk *walk, uint8_t number)
{
    if (number == REGISTER_SP)
        return walk->sp;
    if (number == REGISTER_FP)
        return walk->fp;
    return walk->is_leaf ? walk->registers[kernel_index(number, REGISTER_ROOM)] : 0;
}

static uint64_t kernel_walk_recover(struct kernel_walk *walk, const struct saved_register *saved,
                                    uint64_t cfa, uint64_t unchanged)
{
    if (saved->how == SAVED_UNCHANGED)
        return unchanged;
    if (saved->how != SAVED_AT_CFA && saved->how != SAVED_AT_REGISTER &&
        saved->how != SAVED_IN_REGISTER)
        return 0;
    uint64_t base = saved->how == SAVED_AT_CFA ? cfa : kernel_walk_register(walk, saved->base);
    if (saved->how == SAVED_IN_REGISTER)
        return base;
    uint64_t address = base + (uint64_t)(int64_t)saved->offset;
    // An epilogue may describe a register that it has already popped.
    if (saved->how == SAVED_AT_CFA && walk->first_sp - 1 - address < RED_ZONE)
        return unchanged;
    return kernel_walk_word(walk, address);
}

KERNEL_INLINE void kernel_walk_emit(struct kernel_walk *walk, uint64_t word)
{
    uint64_t count = walk->sample.word_count;
    __asm__("" : "+r"(count));
    if (count < MOST_WALKED_WORDS + 1 + KERNEL_RULE_WORDS) {
        walk->sample.words[count] = word;
        walk->sample.word_count = (uint16_t)(count + 1);
    }
}

KERNEL_INLINE void kernel_walk_emit_words(struct kernel_walk *walk, const struct kernel_rule *rule)
{
    for (int i = 0; i < KERNEL_RULE_WORDS; i++) {
        if (rule->words[i].how != SAVED_NOWHERE)
            kernel_walk_emit(walk, kernel_walk_recover(walk, &rule->words[i], 0, 0));
    }
}

KERNEL_INLINE bool kernel_walk_apply(struct kernel_walk *walk, const struct kernel_rule *rule)
{
    uint64_t cfa = kernel_walk_register(walk, rule->cfa_base) + (uint64_t)(int64_t)rule->cfa_offset;
    if (rule->cfa_how == CFA_PLT && (walk->pc & 15) >= rule->cfa_extra)
        cfa += WORD_SIZE;
    if (rule->cfa_how == CFA_LOADED)
        cfa = kernel_walk_word(walk, cfa) + rule->cfa_extra;
    if (rule->flags & KERNEL_RULE_MAY_LEAVE_STACK && cfa - walk->sp > FAR_FRAME)
        walk->has_left_stack = true;
    else if (!(rule->flags & KERNEL_RULE_IS_SIGNAL) &&
             (cfa < walk->sp || (cfa == walk->sp && rule->pc.how != SAVED_IN_REGISTER)))
        return false;
    walk->pc = kernel_walk_recover(walk, &rule->pc, cfa, 0);
    walk->fp = kernel_walk_recover(walk, &rule->fp, cfa, walk->fp);
    walk->sp = cfa;
    return true;
}

KERNEL_INLINE struct cached_rule *kernel_walk_cache_entry(struct kernel_walk *walk,
                                                          uint64_t address)
{
    return &walk->cache[kernel_index(address ^ address >> 11, RULE_CACHE_SIZE)];
}

KERNEL_INLINE bool kernel_walk_is_cached(const struct cached_rule *cached, uint64_t address,
                                         uint32_t epoch)
{
    return !((cached->word ^ address) << (64 - KERNEL_RULE_SHIFT) | (cached->epoch ^ epoch));
}

KERNEL_INLINE uint64_t kernel_walk_find_rule(const struct kernel_tables *tables,
                                             struct kernel_walk *walk)
{
    uint64_t address = walk->pc - walk->is_return_address;
    struct cached_rule *cached = kernel_walk_cache_entry(walk, address);
    if (kernel_walk_is_cached(cached, address, walk->process.epoch))
        return cached->word >> KERNEL_RULE_SHIFT;
    uint64_t id = kernel_index(kernel_walk_look_up(tables, walk, address), KERNEL_RULES);
    const struct kernel_rule *rule = &tables->rules[id];
    if (id)
        *cached =
            (struct cached_rule){id << KERNEL_RULE_SHIFT | address, walk->process.epoch,
                                 rule->cfa_words, rule->fp_words, rule->cfa_base == REGISTER_FP};
    return id;
}

// Passes callers for as long as they have plain, cached rules and their frames have been read. That
// is most frames.
KERNEL_INLINE void kernel_walk_step_quickly(struct kernel_walk *walk)
{
    uint64_t pc = walk->pc, sp = walk->sp, fp = walk->fp, count = walk->sample.word_count;
    if (!walk->is_return_address || count >= MOST_WALKED_WORDS - QUICK_STEPS)
        return;
    uint64_t *next = &walk->sample.words[count], *end = next + QUICK_STEPS;
    for (; next < end; next++) {
        const struct cached_rule *cached = kernel_walk_cache_entry(walk, pc - 1);
        uint64_t from_fp = -(uint64_t)cached->is_from_fp;
        uint64_t cfa = (sp ^ ((sp ^ fp) & from_fp)) + (uint64_t)cached->cfa_words * WORD_SIZE;
        uint64_t pc_offset = cfa - WORD_SIZE - walk->window_start;
        uint64_t fp_offset = cfa - (uint64_t)cached->fp_words * WORD_SIZE - walk->window_start;
        if (!kernel_walk_is_cached(cached, pc - 1, walk->process.epoch) || !cached->cfa_words ||
            pc >> KERNEL_RULE_SHIFT || cfa <= sp || pc_offset >= walk->window_size ||
            fp_offset > STACK_PAGE)
            break;
        *next = cached->word + 1;
        count++;
        pc = kernel_walk_window_word(walk, pc_offset);
        fp ^= (fp ^ kernel_walk_window_word(walk, fp_offset)) &
              kernel_mask_if_at_most(1, cached->fp_words);
        sp = cfa;
    }
    walk->pc = pc;
    walk->sp = sp;
    walk->fp = fp;
    walk->sample.word_count = (uint16_t)count;
}

// The caller has set the registers and the process key. False if the process is unknown.
KERNEL_INLINE bool kernel_walk_begin(const struct kernel_tables *tables, struct kernel_walk *walk)
{
    walk->pc = walk->registers[REGISTER_PC];
    walk->sp = walk->first_sp = walk->registers[REGISTER_SP];
    walk->fp = walk->registers[REGISTER_FP];
    walk->is_leaf = true;
    walk->is_return_address = walk->has_left_stack = false;
    walk->window_size = 0;
    walk->sample.word_count = 0;
    walk->sample.kernel_count = 0;
    walk->sample.outcome = KERNEL_WALK_STUCK;
    uint32_t key = walk->sample.process_key;
    const struct kernel_process_slot *bucket =
        tables->processes[kernel_index(key, PROCESS_BUCKETS)];
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        walk->process = bucket[i];
        if (walk->process.key == key)
            return true;
    }
    return false;
}

// Emits one frame and moves to its caller. False when the walk is over.
KERNEL_INLINE bool kernel_walk_step(const struct kernel_tables *tables, struct kernel_walk *walk)
{
    if (!walk->pc || walk->pc >> KERNEL_RULE_SHIFT)
        return false;
    if (walk->sample.word_count >= MOST_WALKED_WORDS) {
        walk->sample.outcome = KERNEL_WALK_TOO_DEEP;
        return false;
    }
    uint64_t id = kernel_index(kernel_walk_find_rule(tables, walk), KERNEL_RULES);
    const struct kernel_rule *rule = &tables->rules[id];
    if (rule->flags & KERNEL_RULE_IS_PRESUMED && !walk->is_return_address)
        id = 0;
    kernel_walk_emit(walk, id << KERNEL_RULE_SHIFT | walk->pc);
    if (!id)
        return false;
    if (rule->flags & KERNEL_RULE_HAS_WORDS)
        kernel_walk_emit_words(walk, rule);
    if (rule->flags & KERNEL_RULE_IS_OUTERMOST) {
        walk->sample.outcome = KERNEL_WALK_COMPLETE;
        return false;
    }
    bool has_moved = kernel_walk_apply(walk, rule);
    walk->is_leaf = false;
    walk->is_return_address = !(rule->flags & KERNEL_RULE_IS_SIGNAL);
    return has_moved;
}

// Returns whether the sample is better taken from a copy. What is to be sent is then a hint.
KERNEL_INLINE bool kernel_walk_end(const struct kernel_tables *tables, struct kernel_walk *walk)
{
    bool is_beyond_copy = walk->sp - walk->first_sp > tables->copy_size &&
                          walk->sp - walk->first_sp < LARGEST_STACK && walk->pc;
    if (walk->sample.outcome != KERNEL_WALK_STUCK || is_beyond_copy || walk->has_left_stack)
        return false;
    walk->sample.outcome = KERNEL_WALK_HINT;
    walk->sample.word_count = 1;
    walk->sample.words[0] = walk->pc >> KERNEL_RULE_SHIFT
                                ? 0
                                : (uint64_t)walk->is_return_address << KERNEL_RULE_SHIFT | walk->pc;
    return true;
}
