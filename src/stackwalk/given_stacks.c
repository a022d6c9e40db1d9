#include "stackwalk/given_stacks.h"

#include "jitcode/vm_source.h"
#include "stackwalk/jit_details.h"
#include "stackwalk/vm_frames.h"

#define NO_CODE_IN_SAMPLE "the runtime's own samples say only which line was running"

static uint32_t function_row(struct profile *profile, runtime_set runtimes, struct span announced,
                             struct span file)
{
    struct code_name name;
    runtimes_parse_name(runtimes, announced, &name);
    name.file = name.file.size ? name.file : file;
    uint32_t row = jit_function_row(profile, &name);
    buffer_deinit(&name.function);
    return row;
}

uint32_t given_stacks_add_function(struct profile *profile, struct process_sites *sites,
                                   const struct runtime *runtime, struct span name,
                                   struct span file)
{
    struct profile_code code = {
        .function = function_row(profile, runtime_set_of(runtime), name, file), .kind = CODE_JIT};
    code.symbol = profile_string(profile, name);
    code.tier = profile_string(profile, span_of("unknown"));
    if (file.size)
        process_note_source(sites->process, profile_string(profile, file));
    return vm_frames_source_code(profile, sites, code, NO_CODE_IN_SAMPLE);
}

static uint32_t class_frame(struct profile *profile, struct process_sites *sites, struct span name)
{
    struct profile_function function = {.name = profile_string(profile, name)};
    function.module = profile_module(profile, span_of(MODULE_CLASS), span_of(""));
    struct profile_code code = {.function = profile_function(profile, function),
                                .kind = CODE_NATIVE};
    return vm_frames_at(profile, sites,
                        vm_frames_source_code(profile, sites, code, "it is a class"), 0);
}

uint32_t given_stacks_intern(struct profile *profile, struct process_sites *sites,
                             const struct vm_sample *sample)
{
    uint32_t stack = 0;
    for (size_t i = sample->frame_count; i-- > 0;)
        stack = profile_stack(
            profile, stack,
            vm_frames_at(profile, sites, sample->frames[i].function, sample->frames[i].line));
    return profile_stack(profile, stack, class_frame(profile, sites, sample->object_class));
}

static struct jit_function *find_in_vm(struct profile *profile, const struct vm *vm,
                                       const struct vm_deoptimization *given, uint64_t time)
{
    const struct runtime_reader *reader = vm->runtime->reader;
    // The first turn may only show that what was known of the address is out of date.
    for (int turn = 0; turn < 2; turn++) {
        struct vm_code code;
        struct jit_function *function;
        if (!vm_source_find(vm->functions, given->address, false, profile, &code, &function))
            return NULL;
        enum code_check check =
            reader->check_code ? reader->check_code(vm->state, code.identity, &given->frame, time)
                               : CODE_CONFIRMED;
        if (check != CODE_CHANGED)
            return check == CODE_CONFIRMED ? function : NULL;
    }
    return NULL;
}

// It chooses between the VM's tables and an announcement as a sample's frame would.
static struct jit_function *find_function(struct profile *profile, struct process *process,
                                          const struct vm *vm,
                                          const struct vm_deoptimization *given, uint64_t time,
                                          uint64_t *start)
{
    struct announcement announced = timeline_at(process->feed.code, given->address, time);
    bool asks_vm =
        vm && (!announced.source || announced.is_from_map || vm->runtime->reader->check_code);
    struct jit_function *function = asks_vm ? find_in_vm(profile, vm, given, time) : NULL;
    *start = function ? function->address : announced.start;
    return function || !announced.source ? function : jit_source_function(&announced, profile);
}

void given_stacks_place(struct profile *profile, struct process *process, const struct vm *vm,
                        const struct vm_deoptimization *given, struct profile_deoptimization *row)
{
    uint64_t start;
    struct jit_function *function = find_function(profile, process, vm, given, row->time, &start);
    if (!function)
        return;
    jit_details_add_lines(profile, process, function);
    row->code = function->code;
    row->offset = (uint32_t)(given->address - start);
    size_t count = vec_count_up_to(&function->lines, offset, row->offset);
    row->location = count ? function->lines.items[count - 1].location : 0;
    if (!given->line)
        return;
    struct profile_location place = {.file = profile_string(profile, given->file),
                                     .line = given->line};
    place.function = given->function.size
                         ? function_row(profile, process->runtimes, given->function, given->file)
                         : profile->codes.items[row->code].function;
    process_note_source(process, place.file);
    row->location = profile_location(profile, place);
}
