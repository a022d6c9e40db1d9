#include "stackwalk/compiled_frames.h"

#include "stackwalk/jit_details.h"
#include "stackwalk/regions.h"

// A late read may find another function than the one that was sampled. So a site is surely one
// function's only if it has this many samples, of which at most this share disagree.
enum { FEWEST_LATE_SAMPLES = 8, DISAGREEING_PERCENT = 10 };

static string_id find_tier(struct site_finder *finder, const struct site *site)
{
    struct profile *profile = finder->profile;
    string_id announced = site->function ? profile->codes.items[site->function->code].tier : 0;
    if (announced)
        return announced;
    uint8_t tag;
    process_vm_stack(finder->process, &tag);
    const struct vm *vm = process_vm(finder->process, tag);
    const struct runtime_reader *reader = vm->runtime->reader;
    return profile_string(
        profile, span_of(reader->compiled_tier ? reader->compiled_tier(vm->state) : "jit"));
}

static struct compiled_use *add_use(struct site_finder *finder, const struct site *site,
                                    uint32_t interpreted, uint32_t line)
{
    struct profile *profile = finder->profile;
    struct process_sites *sites = finder->sites;
    struct profile_code code = profile->codes.items[interpreted];
    code.kind = CODE_JIT;
    code.tier = find_tier(finder, site);
    const char *problem =
        "the samples could not be tied to any for certain, as happens without BPF";
    struct compiled_use use = {site, vm_frames_source_code(profile, sites, code, problem),
                               .line = line};
    vm_frames_at(profile, sites, use.code, line);
    use.frame = profile_add_frame(profile, use.code, line, false);
    use.snapshot = site->snapshot.size ? site->snapshot : site_finder_take_snapshot(finder, site);
    jit_details_keep_pages(sites, site->pc, &use.snapshot);
    vec_push(&sites->compiled_uses, use);
    return vec_last(&sites->compiled_uses);
}

void compiled_frames_substitute(struct site_finder *finder, const struct walked_frame *walked,
                                bool is_late, frame_rows *rows)
{
    const struct profile *profile = finder->profile;
    struct process_sites *sites = finder->sites;
    const struct site *site = site_of(walked->site);
    size_t count = rows->count;
    while (count && profile->codes.items[profile->frames.items[rows->items[count - 1]].code].kind ==
                        CODE_JIT)
        count--;
    struct profile_frame frame = profile->frames.items[count ? rows->items[count - 1] : 0];
    if (!count || profile->codes.items[frame.code].kind != CODE_INTERPRETED)
        return;
    // Generated code is sure to have saved its position only if it has called another function of
    // the VM's.
    if (!site->is_return_address)
        rows->count = count;
    uint32_t line = count < rows->count || walked->has_called_back ? (uint32_t)frame.offset : 0;
    const uint64_t words[] = {(uintptr_t)site, frame.code, line};
    uint64_t key = hash_bytes((struct span){(const char *)words, sizeof words});
    size_t number = map_get(&sites->compiled_use_numbers, key);
    struct compiled_use *use =
        number ? &sites->compiled_uses.items[number - 1] : add_use(finder, site, frame.code, line);
    if (!number)
        map_set(&sites->compiled_use_numbers, key, sites->compiled_uses.count);
    use->count++;
    use->is_exact |= !is_late;
    rows->items[count - 1] = use->frame;
}

static int by_code(const void *left, const void *right)
{
    return COMPARE(((const struct compiled_use *)left)->code,
                   ((const struct compiled_use *)right)->code);
}

static bool is_sure(const struct compiled_use *use, const struct map *counts_by_site)
{
    uint64_t all = map_get(counts_by_site, (uintptr_t)use->site);
    return use->is_exact ||
           (all >= FEWEST_LATE_SAMPLES && (all - use->count) * 100 <= all * DISAGREEING_PERCENT);
}

// A JIT patches its jumps as it goes, and the code is still the same.
static void accept_patches(const struct process_sites *sites, struct compiled_use *use)
{
    struct code_snapshot *snapshot = &use->snapshot;
    AUTO_BUFFER kept = {0};
    if (!jit_details_read_kept(sites, use->site->pc - snapshot->before, snapshot->size, &kept))
        return;
    size_t changed = 0;
    for (size_t i = 0; i < kept.count; i++)
        changed += kept.items[i] != snapshot->bytes[i];
    if (changed && changed <= kept.count / 3)
        memcpy(snapshot->bytes, kept.items, kept.count);
}

static void move_to_region(struct profile *profile, const struct compiled_use *use,
                           uint64_t instruction, const struct region *region)
{
    const struct site *site = use->site;
    uint32_t offset = (uint32_t)(site->pc - region->start);
    if (use->line) {
        vm_frames_add_line(profile, region->code, (uint32_t)(instruction - region->start),
                           use->line);
        vm_frames_add_line(profile, region->code, offset, 0);
    }
    uint32_t frame = profile_add_frame(profile, region->code, offset, site->is_return_address);
    vec_push(&profile->renames, (struct profile_rename){0, use->frame, frame});
}

// All of the uses from `first` up to `end` are of one function and tier.
static void list_function(struct profile *profile, struct process_sites *sites,
                          const struct compiled_use *first, const struct compiled_use *end,
                          const struct map *counts_by_site)
{
    address_list instructions = {0};
    for (const struct compiled_use *use = first; use < end; use++) {
        uint64_t address = regions_instruction_at(sites, use->site, &use->snapshot);
        if (address && is_sure(use, counts_by_site))
            vec_push(&instructions, address);
    }
    region_list regions = {0};
    regions_find(profile, sites, &instructions, first->code, &regions);
    for (const struct compiled_use *use = first; use < end; use++) {
        uint64_t address = regions_instruction_at(sites, use->site, &use->snapshot);
        const struct region *region = regions_at(&regions, address);
        if (region && (!use->line || is_sure(use, counts_by_site)))
            move_to_region(profile, use, address, region);
    }
    vec_deinit(&regions);
    vec_deinit(&instructions);
}

void compiled_frames_add_machine_code(struct profile *profile, struct process_sites *sites)
{
    struct map counts_by_site = {0};
    vec_each (use, &sites->compiled_uses) {
        accept_patches(sites, use);
        uint64_t key = (uintptr_t)use->site;
        map_set(&counts_by_site, key, map_get(&counts_by_site, key) + use->count);
    }
    vec_sort(&sites->compiled_uses, by_code);
    const struct compiled_use *first = sites->compiled_uses.items;
    vec_each (use, &sites->compiled_uses) {
        if (use == vec_last(&sites->compiled_uses) || use[1].code != use->code) {
            list_function(profile, sites, first, use + 1, &counts_by_site);
            first = use + 1;
        }
    }
    map_deinit(&counts_by_site);
    map_deinit(&sites->compiled_use_numbers);
    vec_deinit(&sites->compiled_uses);
}
