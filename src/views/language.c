#include "views/language.h"

#include "views/short_paths.h"

const char *const activity_names[] = {
    "program", "garbage collection", "compiler", "runtime", "kernel", "waiting"};
const char *const origin_names[] = {"system", "runtime", "dependency", "own"};
const char *const placeholder_names[] = {
    "", "[garbage collection]", "[compiler]", "[runtime]", "[native]", "[dependencies]"};

// What a function, and all that it calls, is for. Of those after ROLE_PROGRAM the greatest holds.
enum role { ROLE_NONE, ROLE_PROGRAM, ROLE_SERVICE, ROLE_COMPILER, ROLE_COLLECTOR };

// Whether the list `field` of any of the runtimes has a pattern for the name.
#define IS_LISTED(set, field, name)                                                                \
    ({                                                                                             \
        bool is_listed_ = false;                                                                   \
        each_runtime (runtime_, set)                                                               \
            is_listed_ |= name_patterns_match(runtime_->vocabulary.field, name);                   \
        is_listed_;                                                                                \
    })

static struct span module_path(const struct profile *profile, uint32_t module)
{
    return profile_text(profile, profile->modules.items[module].path);
}

// Gives each module's runtimes.
static runtime_set *find_runtimes(struct language *language)
{
    const struct profile *profile = language->profile;
    runtime_set *owners = memory_zeroed(profile->modules.count, sizeof *owners);
    each_runtime (runtime, all_runtimes) {
        const struct vocabulary *vocabulary = &runtime->vocabulary;
        runtime_set self = runtime_set_of(runtime);
        for (uint32_t row = 1; row < profile->modules.count; row++) {
            if (name_patterns_match(vocabulary->modules, span_base_name(module_path(profile, row))))
                owners[row] |= self;
        }
        profile_each (function, &profile->functions) {
            if (name_patterns_match(vocabulary->interpreter, profile_text(profile, function->name)))
                owners[function->module] |= self;
        }
    }
    for (size_t row = 1; row < profile->modules.count; row++)
        language->runtimes |= owners[row];
    return owners;
}

struct language_function language_function_of(const struct language *language, uint32_t function)
{
    size_t count = language->profile->functions.count;
    if (function < count)
        return language->functions[function];
    size_t placeholder = function - count + PLACEHOLDER_COLLECTION;
    if (placeholder == PLACEHOLDER_DEPENDENCIES)
        return (struct language_function){.origin = ORIGIN_DEPENDENCY};
    return (struct language_function){.origin = placeholder == PLACEHOLDER_NATIVE ? ORIGIN_SYSTEM
                                                                                  : ORIGIN_RUNTIME};
}

bool language_has_code(const struct language *language, uint32_t code)
{
    const struct profile *profile = language->profile;
    return code < profile->codes.count &&
           language->functions[profile->codes.items[code].function].is_language;
}

static bool is_in_language(const struct language *language, const struct profile_code *code)
{
    const struct profile *profile = language->profile;
    const struct profile_function *function = &profile->functions.items[code->function];
    // A runtime's library has source files or tiers, and its stubs have neither.
    if (code_is_generated(code->kind))
        return !(function->flags & FUNCTION_IS_RUNTIME) || function->file || code->tier;
    return code->kind == CODE_NATIVE &&
           (IS_LISTED(language->runtimes, precompiled, profile_text(profile, code->symbol)) ||
            IS_LISTED(language->runtimes, precompiled, module_path(profile, function->module)));
}

static void find_language_functions(struct language *language)
{
    const struct profile *profile = language->profile;
    struct language_function *functions = language->functions;
    profile_each (code, &profile->codes)
        functions[code->function].is_language |= code->function && is_in_language(language, code);
    profile_each (location, &profile->locations) {
        uint32_t host = profile->locations.items[location->caller].function;
        functions[location->function].is_language |=
            location->function && functions[host].is_language;
    }
}

static enum origin origin_in_language(const struct language *language,
                                      const struct profile_function *function)
{
    const struct profile *profile = language->profile;
    struct span file = profile_text(profile, function->file);
    bool is_library =
        function->flags & FUNCTION_IS_RUNTIME || path_in_package(language->runtimes, file).size ||
        !span_is(module_path(profile, function->module), MODULE_JIT) ||
        IS_LISTED(language->runtimes, library_files, file) ||
        IS_LISTED(language->runtimes, library_functions, profile_text(profile, function->name));
    return is_library ? ORIGIN_DEPENDENCY : ORIGIN_OWN;
}

static enum origin origin_of_module(const struct language *language, struct span path)
{
    if (span_is(path, MODULE_JIT))
        return ORIGIN_RUNTIME;
    if (!span_starts_with(path, "/"))
        return ORIGIN_SYSTEM;
    bool is_library = name_patterns_match(STRINGS("/lib*.so*", "/usr/lib*.so*"), path) ||
                      path_in_package(language->runtimes, path).size ||
                      IS_LISTED(language->runtimes, library_files, path);
    return is_library ? ORIGIN_DEPENDENCY : ORIGIN_OWN;
}

static enum role role_of_name(runtime_set owners, struct span name)
{
    if (IS_LISTED(owners, collector, name))
        return ROLE_COLLECTOR;
    if (IS_LISTED(owners, compiler, name))
        return ROLE_COMPILER;
    if (IS_LISTED(owners, services, name))
        return ROLE_SERVICE;
    return IS_LISTED(owners, interpreter, name) ? ROLE_PROGRAM : ROLE_NONE;
}

static void classify_functions(struct language *language, const runtime_set *owners)
{
    const struct profile *profile = language->profile;
    AUTO_FREE struct language_function *modules =
        memory_zeroed(profile->modules.count, sizeof *modules);
    for (uint32_t row = 1; row < profile->modules.count; row++) {
        struct span path = module_path(profile, row);
        modules[row].origin =
            (uint8_t)(owners[row] ? ORIGIN_RUNTIME : origin_of_module(language, path));
        modules[row].role = (uint8_t)role_of_name(owners[row], span_base_name(path));
    }
    for (size_t row = 1; row < profile->functions.count; row++) {
        const struct profile_function *function = &profile->functions.items[row];
        struct language_function *facts = &language->functions[row];
        if (facts->is_language) {
            facts->origin = (uint8_t)origin_in_language(language, function);
            facts->role = ROLE_PROGRAM;
            continue;
        }
        *facts = modules[function->module];
        if (!facts->role)
            facts->role = (uint8_t)role_of_name(owners[function->module],
                                                profile_text(profile, function->name));
    }
}

static void enter_function(const struct language *language, struct language_stack *stack,
                           uint32_t function)
{
    const struct language_function *facts = &language->functions[function];
    // The program runs again in a finaliser or a class loader, but never inside a compiler.
    if (facts->role == ROLE_PROGRAM && stack->role != ROLE_COMPILER)
        stack->role = ROLE_PROGRAM;
    stack->role = MAX(stack->role, facts->role);
    stack->has_runtime |= facts->origin == ORIGIN_RUNTIME;
    stack->has_program |= stack->role == ROLE_PROGRAM;
}

static void classify_stacks(struct language *language)
{
    const struct profile *profile = language->profile;
    const struct profile_location *locations = profile->locations.items;
    for (uint32_t row = 1; row < profile->stacks.count; row++) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[row].frame];
        struct language_stack *stack = &language->stacks[row];
        *stack = language->stacks[profile->stacks.items[row].caller];
        enter_function(language, stack, profile->codes.items[frame->code].function);
        if (language_has_code(language, frame->code)) {
            stack->innermost = stack->role == ROLE_PROGRAM ? row : stack->innermost;
            language->has_frames |= stack->innermost != 0;
            continue;
        }
        for (uint32_t id = frame->location; locations[id].caller; id = locations[id].caller)
            stack->role = MAX(stack->role, language->functions[locations[id].function].role);
    }
}

static void classify_threads(struct language *language)
{
    const struct profile *profile = language->profile;
    for (size_t row = 1; row < profile->threads.count; row++) {
        struct span name = profile_text(profile, profile->threads.items[row].name);
        if (IS_LISTED(language->runtimes, collector_threads, name))
            language->thread_roles[row] = ROLE_COLLECTOR;
        else if (IS_LISTED(language->runtimes, compiler_threads, name))
            language->thread_roles[row] = ROLE_COMPILER;
    }
}

void language_init(struct language *language, const struct profile *profile)
{
    *language = (struct language){.profile = profile};
    language->functions = memory_zeroed(profile->functions.count, sizeof *language->functions);
    language->stacks = memory_zeroed(profile->stacks.count, sizeof *language->stacks);
    language->thread_roles = memory_zeroed(profile->threads.count, sizeof *language->thread_roles);
    language->owners = find_runtimes(language);
    find_language_functions(language);
    classify_functions(language, language->owners);
    classify_stacks(language);
    classify_threads(language);
    short_paths_measure(&language->path_sizes, profile, language->runtimes);
}

void language_deinit(struct language *language)
{
    free(language->owners);
    free(language->functions);
    free(language->stacks);
    free(language->thread_roles);
    map_deinit(&language->path_sizes);
}

static enum role role_of_sample(const struct language *language, uint32_t row, uint32_t thread,
                                unsigned state)
{
    const struct language_stack *stack = &language->stacks[row];
    if (stack->has_program)
        return stack->role;
    // A collector's or a compiler's thread that waits is only idle.
    if (state == SAMPLE_OFF_CPU)
        return MIN(stack->role, ROLE_SERVICE);
    return MAX(stack->role, language->thread_roles[thread]);
}

static bool ends_in_kernel(const struct profile *profile, uint32_t stack)
{
    const struct profile_code *code = profile_code_of(profile, stack);
    return code->kind == CODE_KERNEL ||
           span_is(module_path(profile, profile->functions.items[code->function].module),
                   MODULE_KERNEL);
}

enum activity language_activity(const struct language *language, uint32_t stack, uint32_t thread,
                                unsigned state)
{
    if (state == SAMPLE_OFF_CPU)
        return ACTIVITY_WAITING;
    enum role role = role_of_sample(language, stack, thread, state);
    if (role >= ROLE_COMPILER)
        return role == ROLE_COMPILER ? ACTIVITY_COMPILER : ACTIVITY_COLLECTION;
    if (ends_in_kernel(language->profile, stack))
        return ACTIVITY_KERNEL;
    return role == ROLE_PROGRAM || !language->stacks[stack].has_runtime ? ACTIVITY_PROGRAM
                                                                        : ACTIVITY_RUNTIME;
}

enum placeholder language_placeholder(const struct language *language, uint32_t stack,
                                      uint32_t thread, unsigned state)
{
    enum role role = role_of_sample(language, stack, thread, state);
    if (role == ROLE_COLLECTOR)
        return PLACEHOLDER_COLLECTION;
    if (language->stacks[stack].innermost)
        return PLACEHOLDER_NONE;
    if (role == ROLE_COMPILER)
        return PLACEHOLDER_COMPILER;
    return language->stacks[stack].has_runtime ? PLACEHOLDER_RUNTIME : PLACEHOLDER_NATIVE;
}

struct span language_short_path(const struct language *language, string_id file)
{
    struct span path = profile_text(language->profile, file);
    size_t size = map_get(&language->path_sizes, file);
    return size ? (struct span){path.data + path.size - size, size} : span_base_name(path);
}
