// Ruby. It is read from outside: see reader.h. With --setup, YJIT and ZJIT are also asked for a
// perf map. Their flags depend on what each process has on: see ruby_hook.rb.
#include "runtimes/common/hook_directory.h"
#include "runtimes/common/name_parts.h"
#include "runtimes/common/runtime.h"
#include "runtimes/ruby/reader.h"

__asm__(".pushsection .rodata\nruby_hook:\n.incbin \"runtimes/ruby/ruby_hook.rb\"\n.byte "
        "0\n.popsection");
extern __attribute__((visibility("hidden"))) const char ruby_hook[];

// Unlike with -r, Ruby starts all the same once the file is gone.
static void point_to_hook(struct command *command, const char *directory)
{
    command_prepend(command, "RUBYLIB", directory, ':');
}

static void expect_leftovers(const struct command *started_as, pid_t pid,
                             struct leftovers *leftovers)
{
    size_t count = strstr(command_get_variable(started_as, "RUBYOPT"), "jit-perf") != NULL;
    count += command_count_arguments_with(started_as, "jit-perf");
    // The hook gives its flag twice.
    if (count != 1 && hook_directory_is_in(command_get_variable(started_as, "RUBYLIB")))
        leftovers_expect(leftovers, LEFTOVER_IN_TMP, "perf-%d.map", pid);
}

// A build that has the flag lists it in its help.
static bool is_outdated(const struct module *module)
{
    GElf_Shdr header;
    Elf_Scn *constants = elf_file_find_section(module->file, ".rodata", &header);
    return constants && !span_contains(elf_file_section_bytes(constants), "jit-perf");
}

// `[JIT] hot@app.rb:3` or `zjit::hot@app.rb:4`. Stubs have no place.
static bool parse_name(struct span announced, struct code_name *name)
{
    struct span text = announced, label;
    bool is_yjit = span_take_prefix(&text, "[JIT] ");
    if ((!is_yjit && !span_take_prefix(&text, "zjit::")) || !text.size)
        return false;
    if (!name_take_number(&text, ':', &name->line) || !name_take_before(&text, "@", &label)) {
        name_append(&name->function, text);
        name->is_runtime = true;
        return true;
    }
    name_append(&name->function, label);
    // The unary operators are called -@ and +@.
    if (span_take_prefix(&text, "@"))
        buffer_u8(&name->function, '@');
    name->file = text;
    name->tier = span_of(is_yjit ? "yjit" : "zjit");
    name->is_runtime = span_starts_with(text, "<internal:");
    return true;
}

const struct runtime ruby_runtime = {
    .name = "Ruby",
    .exported_symbol = "ruby_run_node",
    .hook = {"rubygems.rb", ruby_hook, point_to_hook},
    .expect_leftovers = expect_leftovers,
    .switches = "--yjit-perf` or `--zjit-perf",
    .reader = &ruby_reader,
    // Only a recording of perf's needs them.
    .is_outdated = is_outdated,
    .advice.outdated = "This Ruby cannot announce its methods. Use `jitscope record`, or Ruby 3.3 "
                       "or later with `--yjit`",
    .advice.uncompiled = UNREAD_STACK_ADVICE("Ruby"),
    .traits = REOPENS_MAP | INTERPRETS_UNSEEN | IS_SET_UP_ON_REQUEST,
    .parse_name = parse_name,
    .name_syntax = NAMES_PLAIN,
    .vocabulary =
        {
            .modules = STRINGS("ruby", "ruby2*", "ruby3*", "ruby4*", "libruby*"),
            .interpreter = STRINGS("vm_exec_core", "rb_vm_exec"),
            .collector =
                STRINGS("garbage_collect", "gc_start", "gc_continue", "gc_rest", "gc_sweep_step"),
            .compiler =
                STRINGS("rb_yjit_compile_iseq", "rb_zjit_compile_iseq",
                        "yjit::core::branch_stub_hit", "yjit::codegen::*", "zjit::codegen::gen_*"),
            .library_files = STRINGS("*/lib/ruby/*"),
            .package_folders = STRINGS("/gems/"),
        },
};
