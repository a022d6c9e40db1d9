#include "unwind/call_chain.h"

static bool returns_by(const struct code_site *site, struct sampled_link link)
{
    const struct saved_register *pc = &site->rule.saved[SAVED_PC];
    return link.value && !site->has_frame && pc->how == SAVED_IN_REGISTER &&
           pc->base == link.number;
}

static enum walk_end follow(struct walk *walk, struct site_resolver *resolver, struct cursor chain,
                            bool at_limit, struct sampled_link link)
{
    bool has_gap = false, skips_next = false, link_is_next = false;
    while (link_is_next || cursor_left(&chain)) {
        bool is_leaf = walk->frames.count == 0;
        uint64_t pc = link_is_next ? link.value : cursor_u64(&chain);
        struct code_site *site = resolver->find(resolver, strip_return_address(pc), !is_leaf);
        if (!is_leaf && (!site->is_code || (site->is_planted && skips_next)))
            return WALK_NO_FRAME_POINTER;
        if (skips_next)
            vec_push(&walk->frames, (struct walked_frame){0});
        has_gap |= skips_next;
        vec_push(&walk->frames, (struct walked_frame){.site = site});
        if (site->is_root || site_is_outermost(site))
            return has_gap ? WALK_NO_FRAME_POINTER : WALK_COMPLETE;
        // The frame pointer is then an ancestor's, whose own return address comes next.
        link_is_next = is_leaf && returns_by(site, link);
        skips_next = !site->has_frame && !link_is_next;
    }
    return at_limit ? WALK_FRAME_LIMIT : WALK_NO_FRAME_POINTER;
}

void walk_call_chain(struct walk *walk, struct site_resolver *resolver, struct span chain,
                     bool at_limit, struct sampled_link link)
{
    walk_clear(walk, WALK_NO_FRAME_POINTER);
    walk->end = follow(walk, resolver, cursor_over(chain), at_limit, link);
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
    if (!stack.failed && follow(walk, resolver, rest, false, NO_LINK) == WALK_COMPLETE)
        walk->end = WALK_COMPLETE;
    else
        walk->frames.count = count;
}
