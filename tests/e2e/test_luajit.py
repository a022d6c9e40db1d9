"""What jitscope reads of LuaJIT from outside, in each build, against what LuaJIT itself says."""

import pytest
from containers import NEW_PIDS, need_namespaces
from harness import cpu_seconds, wait_until
from interpreters import (
    assert_a_thousand_frames,
    assert_lines_as_traced,
    assert_machine_code,
    assert_no_name_crosses_over,
    assert_split,
    copy_program,
    in_language,
)
from runtimes import conda, debian
from test_bpf import need_bpf

every_build = pytest.mark.parametrize("name", ["debian", "luajit", "luajit-openresty"])
either_way = pytest.mark.parametrize("jit", ["-joff", "-jon"])


def luajit_of(name):
    return debian("luajit") if name == "debian" else conda(name, "bin/luajit")


@every_build
@either_way
def test_every_kind_of_call_has_the_lines_that_lua_sees(js, name, jit):
    script = copy_program(js, "lua/kinds.lua")
    js.record(luajit_of(name), jit, "kinds.lua", 0.06)
    profile = in_language(js)
    for frames in [
        ("Shape:measure",),
        ("Shape.assigned",),
        ("varies",),
        ("sorts", "by_key"),
        ("protected",),
        ("indexes", "on_index"),
        ("resumes", "in_coroutine"),
    ]:
        assert profile.count("(top level of kinds.lua)", *frames, "again", "spin") > 40, frames
    assert_lines_as_traced(js, script, is_interpreted=jit == "-joff")


@every_build
def test_attach(js, name):
    process = js.spawn(luajit_of(name), js.program("split.lua"), 100)
    wait_until(lambda: cpu_seconds(process.pid) > 0.2)
    js.record_for_cpu_time(process.pid, 0.6)
    assert_split(js)
    assert_machine_code(js, "trace")
    profile = js.load()
    # Traces are found through the VM's stack, which a recorder that is behind cannot read.
    known = profile.total if profile.report["unwind"] == "bpf" else profile.report["language"]
    assert profile.only_complete().count("lua_pcall") > 0.97 * known


@either_way
@pytest.mark.parametrize("user", ["own", "nobody"])
def test_calls_of_microseconds(js, user, jit):
    if user == "nobody":
        js.drop_privileges()
    js.record(luajit_of("debian"), jit, copy_program(js, "lua/brief.lua"), 1)
    assert_split(js)


def test_a_thousand_frames(js, one_build, root_only):
    need_bpf(js)
    (js.directory / "deep.lua").write_text(
        "\nlocal function spin() while os.clock() < 0.5 do end end\n"
        "local function descend(n) if n > 0 then descend(n - 1) else spin() end end\ndescend(999)"
    )
    js.record(luajit_of("debian"), "deep.lua", unwind="bpf")
    assert_a_thousand_frames(js, "deep.lua")


def test_no_name_crosses_over_when_code_is_freed(js):
    js.record(luajit_of("debian"), copy_program(js, "lua/churn.lua"), 1)
    assert_no_name_crosses_over(js)


def test_the_compiler_and_a_library_run_under_the_function_that_needs_them(js, root_only):
    """Both call the interpreter for protection, and that runs no Lua function."""
    need_bpf(js)
    (js.directory / "module.lua").write_text(
        "\nlocal function compiles() for _ = 1, 100 do end jit.flush() end\n"
        "while os.clock() < 0.4 do compiles() end"
    )
    (js.directory / "main.lua").write_text("require('module')")
    profile = js.record(luajit_of("luajit-openresty"), "main.lua", unwind="bpf").only_complete()
    ours = ["(top level of main.lua)", "lj_cf_package_require", "compiles", "lj_trace_ins"]
    stacks = [stack for stack in profile.stacks if "lj_trace_ins" in stack and "compiles" in stack]
    assert sum(profile.stacks[stack] for stack in stacks) > 50
    assert all([name for name in stack if name in ours] == ours for stack in stacks)


def test_waits_in_a_container(js):
    need_namespaces()
    (js.directory / "naps.lua").write_text(
        "local ffi = require('ffi') ffi.cdef('int usleep(int)')\n"
        "local function naps() ffi.C.usleep(500000) end\n"
        "local function outer() naps() end\nouter()"
    )
    js.record(*NEW_PIDS, luajit_of("debian"), "naps.lua", options=["--wall"])
    assert in_language(js, "--off-cpu").count("outer", "naps") >= 1900
