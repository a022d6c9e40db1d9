#include "capture/refusal.h"
#include "runtimes/table.h"
#include "symbols/demangle.h"
#include "symbols/kernel_symbols.h"
#include "unit.h"

#include <errno.h>
#include <linux/perf_event.h>

TEST(announced_names_come_apart)
{
    static const struct {
        const char *announced, *function, *file, *tier;
        uint32_t line;
        enum code_kind kind;
    } cases[] = {
        {"JS:*hot /a/w.js:3:15", "hot", "/a/w.js", "turbofan", 3, CODE_JIT},
        {"JS:~hot /a/w.js:3:15", "hot", "/a/w.js", "ignition", 3, CODE_INTERPRETED},
        {"JS:o+hot file:///a/w.mjs:3:15", "hot", "/a/w.mjs", "maglev-osr", 3, CODE_JIT},
        {"JS:*'hot w.js:3:15", "hot", "w.js", "turbofan", 3, CODE_JIT},
        {"JS:^get size /my app/w.js:4:1", "get size", "/my app/w.js", "sparkplug", 4, CODE_JIT},
        {"JS:^open node:fs:9:2", "open", "node:fs", "sparkplug", 9, CODE_JIT},
        {"LazyCompile:*hot /a/w.js:3", "hot", "/a/w.js", "turbofan", 3, CODE_JIT},
        {"InterpretedFunction:hot /a/w.js:3:1", "hot", "/a/w.js", "ignition", 3, CODE_INTERPRETED},
        {"JS:* /a/w.js:8:20", "(anonymous at w.js:8)", "/a/w.js", "turbofan", 8, CODE_JIT},
        {"Eval:~ /a/w.js:1:1", "(top level of w.js)", "/a/w.js", "ignition", 1, CODE_INTERPRETED},
        {"JS:~ :1:1", "(anonymous)", "", "ignition", 1, CODE_INTERPRETED},
        {"JS:fib-3-liftoff", "fib", "", "liftoff", 0, CODE_JIT},
        {"BytecodeHandler:Add.Wide", "Builtins_AddWideHandler", "", "", 0, CODE_NATIVE},
        {"_ZN2ns1fEi", "ns::f", "", "", 0, CODE_JIT},
        {"hot@app.rb:1 x.cold", "hot@app.rb:1 x.cold", "", "", 0, CODE_JIT},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct code_name name;
        runtimes_parse_name(0, span_of(cases[i].announced), &name);
        assert_span_equal(buffer_span(&name.function), cases[i].function);
        assert_span_equal(name.file, cases[i].file);
        assert_span_equal(name.tier, cases[i].tier);
        assert_int_equal(name.line, cases[i].line);
        assert_int_equal(name.kind, cases[i].kind);
        buffer_deinit(&name.function);
    }
}

TEST(symbols_lose_versions_and_clone_suffixes)
{
    static const char *const cases[][3] = {
        {"memcpy@@GLIBC_2.14", "memcpy", ""},
        {"_ZN1a1bEv.isra.0.cold", "a::b", "isra.0.cold"},
        {"_ZN1a1bB2v1B3c8tEx", "a::b", ""},
        {"_ZN1a1bEv@plt", "a::b@plt", ""},
        {"cache.coldStart", "cache.coldStart", ""},
        {"_Znot_mangled", "_Znot_mangled", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_BUFFER name = {0};
        assert_span_equal(demangle_symbol(span_of(cases[i][0]), &name), cases[i][2]);
        assert_span_equal(buffer_span(&name), cases[i][1]);
    }
}

TEST(a_gap_between_symbols_has_no_name)
{
    CLEANUP(symbol_index_deinit) struct symbol_index index = {0};
    vec_push(&index.symbols, (struct symbol){0x200, "unsized", 0x1000, 0, true});
    vec_push(&index.symbols, (struct symbol){0x100, "__first", 0x20, 0, false});
    vec_push(&index.symbols, (struct symbol){0x100, "first", 0x20, 0, false});
    vec_push(&index.symbols, (struct symbol){0x110, "label", 0x1000, 0, true});
    vec_push(&index.symbols, (struct symbol){0x280, "last", 0x10, 0, false});
    symbol_index_sort(&index);
    assert_string_equal(symbol_index_find(&index, 0x11f)->name, "first");
    assert_null(symbol_index_find(&index, 0x120));
    assert_string_equal(symbol_index_find(&index, 0x27f)->name, "unsized");
    assert_null(symbol_index_find(&index, 0x290));
}

TEST(kernel_symbols_end_with_the_text_and_know_their_module)
{
    CLEANUP(kernel_symbols_deinit) struct kernel_symbols kernel = {0};
    buffer_format(&kernel.text, "ffffffff81000000 T schedule\nffffffff81000100 T _etext\n"
                                "0000000000000000 T hidden\nffffffffc0000000 t ext4_read\t[ext4]");
    kernel_symbols_parse(&kernel);
    const struct symbol *symbol = symbol_index_find(&kernel.index, 0xffffffff810000ff);
    assert_string_equal(symbol->name, "schedule");
    assert_span_equal(kernel_symbol_module(symbol), "[kernel]");
    assert_null(symbol_index_find(&kernel.index, 0xffffffff81000100));
    assert_null(symbol_index_find(&kernel.index, 8));
    assert_span_equal(kernel_symbol_module(symbol_index_find(&kernel.index, 0xffffffffc0000010)),
                      "[ext4]");
}

// These settings cannot be made on a shared machine, so the end-to-end tests cannot reach them.
TEST(refusals_name_the_cause_and_the_fix)
{
    struct error error;
    refusal_explain(EACCES, NULL, 0, (struct refusal_setting){3, false}, &error);
    assert_non_null(strstr(error.message, "perf_event_paranoid is 3"));
    assert_non_null(strstr(error.message, "sysctl kernel.perf_event_paranoid=2"));
    refusal_explain(EPERM, NULL, 0, (struct refusal_setting){4, true}, &error);
    assert_non_null(strstr(error.message, "seccomp filter"));
    struct event_kind cycles = {"cycles", PERF_TYPE_HARDWARE, 0};
    refusal_explain(ENOENT, &cycles, 0, (struct refusal_setting){2, false}, &error);
    assert_non_null(strstr(error.message, "-e cpu-clock"));
}

extern const struct runtime dotnet_runtime, julia_runtime, erlang_runtime, ruby_runtime,
    mono_runtime;

TEST(each_runtimes_names_come_apart)
{
    static const struct {
        const struct runtime *runtime;
        const char *announced, *function, *file, *tier;
    } cases[] = {
        {NULL, "JSC-FTL: hot#DW1Are", "hot", "", "ftl"},
        {NULL, "JSC-Baseline: #AbCdEf", "(anonymous)", "", "baseline"},
        {NULL, "JSC-Thunk: charAt", "Thunk charAt", "", ""},
        {NULL, "py::Random.uniform:/lib/random.py", "Random.uniform", "/lib/random.py", ""},
        {NULL, "py::<module>:/a/w.py", "(top level of w.py)", "/a/w.py", ""},
        {NULL, "TRACE-12$Cart::total$3", "Cart::total", "", "trace"},
        {NULL, "JIT$/a/w.php", "(top level of w.php)", "/a/w.php", "function"},
        {&dotnet_runtime,
         "instance int32[] [Lib] A.List`1[System.Char]+Node::Get(int32)[QuickJitted]",
         "A.List.Node.Get", "", "QuickJitted"},
        {&dotnet_runtime, "void [App] A.B+<>c+<<Load>b__2_0>d::MoveNext()[QuickJitted]",
         "A.B.Load.(lambda)", "", "QuickJitted"},
        {&dotnet_runtime,
         "void [App] A.B`1+<<Load>g__Help|2_0>d`1[System.__Canon]::MoveNext()[PreJIT]",
         "A.B.Load.Help", "", "PreJIT"},
        {&dotnet_runtime, "void [App] Program::<Main>$(string[])[QuickJitted]", "Program.Main", "",
         "QuickJitted"},
        {&dotnet_runtime, "stub Allocate<FixupPrecode>", "FixupPrecode (stub)", "", ""},
        {&julia_runtime, "julia_pushNOT._23", "push!", "", ""},
        {&julia_runtime, "jfptr_hot_24.1", "hot (wrapper)", "", ""},
        {&erlang_runtime, "$lists:any/2-CodeInfoPrologue", "lists:any/2", "", ""},
        {&ruby_runtime, "[JIT] block in hot@app.rb:3", "block in hot", "app.rb", "yjit"},
        {&ruby_runtime, "zjit::-@@app.rb:4", "-@", "app.rb", "zjit"},
        {&mono_runtime, "A.Outer/Inner:Run (int)", "A.Outer.Inner.Run", "", ""},
        // Anyone's JIT may use these.
        {NULL, "julia_set_1", "julia_set_1", "", ""},
        {NULL, "A:Run (int)", "A:Run (int)", "", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct code_name name;
        runtimes_parse_name(runtime_set_of(cases[i].runtime), span_of(cases[i].announced), &name);
        assert_span_equal(buffer_span(&name.function), cases[i].function);
        assert_span_equal(name.file, cases[i].file);
        assert_span_equal(name.tier, cases[i].tier);
        buffer_deinit(&name.function);
    }
}
