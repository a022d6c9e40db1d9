#include "stackwalk/regions.h"

#include "stackwalk/jit_details.h"

#include <inttypes.h>

// A farther jump is more likely to leave for a shared stub, or to be a tail call.
enum { FARTHEST_JUMP = 1024 };

struct scanner {
    const struct process_sites *sites;
    struct buffer bytes;
};

static bool decode(struct scanner *scanner, uint64_t address, struct instruction *instruction)
{
    const struct arch *arch = target_arch(&scanner->sites->process->target);
    jit_details_read_kept(scanner->sites, address, LONGEST_INSTRUCTION, &scanner->bytes);
    return arch && arch->decode(buffer_span(&scanner->bytes), address, instruction);
}

uint64_t regions_instruction_at(const struct process_sites *sites, const struct site *site,
                                const struct code_snapshot *snapshot)
{
    struct scanner scanner = {.sites = sites};
    bool is_kept =
        snapshot->size &&
        jit_details_read_kept(sites, site->pc - snapshot->before, snapshot->size, &scanner.bytes) &&
        !code_snapshot_differs(snapshot, buffer_span(&scanner.bytes), snapshot->before);
    uint64_t found = is_kept && !site->is_return_address ? site->pc : 0;
    for (uint64_t size = LONGEST_CALL; is_kept && !found && size; size--) {
        struct instruction call;
        if (decode(&scanner, site->pc - size, &call) && call.kind == INSTRUCTION_CALL &&
            call.size == size)
            found = site->pc - size;
    }
    buffer_deinit(&scanner.bytes);
    return found;
}

// Reads on from `address` until `limit`, or until nothing that was read leads further.
static void widen(struct scanner *scanner, struct region *region, uint64_t address, uint64_t limit)
{
    struct instruction instruction;
    for (uint64_t reach = address;
         address <= reach && address < limit && decode(scanner, address, &instruction);) {
        bool is_jump =
            instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_BRANCH;
        uint64_t target = instruction.target;
        if (is_jump && target - address + FARTHEST_JUMP <= 2 * (uint64_t)FARTHEST_JUMP &&
            decode(scanner, target, &(struct instruction){0})) {
            region->start = MIN(region->start, target);
            reach = MAX(reach, target);
        }
        address += instruction.size;
        region->end = MAX(region->end, address);
        reach = MAX(reach, instruction_ends_block(&instruction) ? 0 : address);
    }
}

static void add_region(struct scanner *scanner, uint64_t address, region_list *regions)
{
    uint64_t previous_end = regions->count ? vec_last(regions)->end : 0;
    struct region region = {.start = address, .end = address};
    widen(scanner, &region, address, UINT64_MAX);
    // A loop's first part may jump further back still.
    for (uint64_t read_from = address; region.start < read_from && region.start >= previous_end;) {
        uint64_t start = region.start;
        widen(scanner, &region, start, read_from);
        read_from = start;
    }
    for (; regions->count && region.start < vec_last(regions)->end; regions->count--)
        region.start = MIN(region.start, vec_last(regions)->start);
    if (region.end > region.start)
        vec_push(regions, region);
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint32_t add_code(struct profile *profile, const struct region *region, uint32_t model)
{
    if (model) {
        struct profile_code code = profile->codes.items[model];
        code.address = region->start;
        code.size = region->end - region->start;
        return profile_append(&profile->codes, code);
    }
    AUTO_FREE char *name = memory_format("[unknown 0x%" PRIx64 "]", region->start);
    struct profile_function function = {.name = profile_string(profile, span_of(name))};
    function.module = profile_module(profile, span_of(MODULE_ANONYMOUS), span_of(""));
    struct profile_code code = {.address = region->start,
                                .size = region->end - region->start,
                                .function = profile_function(profile, function)};
    return profile_append(&profile->codes, code);
}

void regions_find(struct profile *profile, struct process_sites *sites, address_list *instructions,
                  uint32_t model, region_list *regions)
{
    struct scanner scanner = {.sites = sites};
    vec_sort(instructions, by_address);
    vec_each (address, instructions) {
        if (!regions->count || *address >= vec_last(regions)->end)
            add_region(&scanner, *address, regions);
    }
    buffer_deinit(&scanner.bytes);
    vec_each (region, regions) {
        region->code = add_code(profile, region, model);
        jit_details_list_kept(profile, sites, region->code);
    }
}

const struct region *regions_at(const region_list *regions, uint64_t address)
{
    size_t count = vec_count_up_to(regions, start, address);
    return count && address < regions->items[count - 1].end ? &regions->items[count - 1] : NULL;
}
