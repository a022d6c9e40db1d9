#include "stackwalk/listing.h"

#include <inttypes.h>

void listing_add(struct profile *profile, const struct arch *arch, uint32_t code, struct span bytes,
                 struct target_namer *namer)
{
    ON_OUT_OF_MEMORY {
        memory_note_shortage();
        listing_add_problem(profile, code, "the recorder had too little memory to store it");
        return;
    }
    vec_push(&profile->listings, (struct profile_listing){code, profile_string(profile, bytes), 0});
    uint64_t start = profile->codes.items[code].address;
    address_list targets = {0};
    arch->guess_targets(bytes, start, &targets);

    CLEANUP(map_deinit) struct map seen = {0};
    AUTO_BUFFER name = {0};
    vec_each (target, &targets) {
        uint64_t address = *target, offset;
        name.count = 0;
        if (address - start < bytes.size || map_get(&seen, address))
            continue;
        map_set(&seen, address, 1);
        if (!namer->find(namer, address, &name, &offset))
            continue;
        if (offset)
            buffer_format(&name, "+0x%" PRIx64, offset);
        vec_push(
            &profile->targets,
            (struct profile_target){address, code, profile_string(profile, buffer_span(&name))});
    }
    vec_deinit(&targets);
}

void listing_add_problem(struct profile *profile, uint32_t code, const char *problem)
{
    vec_push(&profile->listings,
             (struct profile_listing){code, 0, profile_string(profile, span_of(problem))});
}
