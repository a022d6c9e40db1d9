#include "unwind/call_chain.h"

static enum walk_end follow(struct walk *walk, struct site_resolver *resolver, struct cursor chain,
                            bool at_limit)
{
    bool has_gap = false, skips_next = false;
    while (cursor_left(&chain)) {
        bool is_leaf = walk->frames.count == 0;
        struct code_site *site = resolver->find(resolver, cursor_u64(&chain), !is_leaf);
        if (!is_leaf && (!site->is_code || (site->is_planted && skips_next)))
            return WALK_NO_FRAME_POINTER;
        if (skips_next)
            vec_push(&walk->frames, (struct walked_frame){0});
        has_gap |= skips_next;
        vec_push(&walk->frames, (struct walked_frame){.site = site});
        if (site->is_root || site_is_outermost(site))
            return has_gap ? WALK_NO_FRAME_POINTER : WALK_COMPLETE;
        // The frame pointer is then an ancestor's, whose own return address comes next.
        skips_next = !site->has_frame;
    }
    return at_limit ? WALK_FRAME_LIMIT : WALK_NO_FRAME_POINTER;
}

void walk_call_chain(struct walk *walk, struct site_resolver *resolver, struct span chain,
                     bool at_limit)
{
    walk_clear(walk, WALK_NO_FRAME_POINTER);
    walk->end = follow(walk, resolver, cursor_over(chain), at_limit);
}

void walk_on_along_chain(struct walk *walk, struct site_resolver *resolver,
                         const struct registers *registers, struct span copy, struct span chain)
{
    struct cursor rest = cursor_over(chain), stack = cursor_over(copy);
    cursor_u64(&rest); // the sampled address
    // The kernel took one address for each frame pointer that it passed.
    for (uint64_t fp = registers->values[REGISTER_FP]; fp != walk->last_fp && cursor_left(&rest);) {
        cursor_seek(&stack, fp - registers->values[REGISTER_SP]);
        fp = cursor_u64(&stack);
        cursor_u64(&rest);
    }
    size_t count = walk->frames.count;
    if (!stack.failed && follow(walk, resolver, rest, false) == WALK_COMPLETE)
        walk->end = WALK_COMPLETE;
    else
        walk->frames.count = count;
}
