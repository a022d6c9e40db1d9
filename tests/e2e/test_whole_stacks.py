"""Stacks are whole and named wherever they begin, and wherever their code has gone."""

import json
import shutil

import pytest
from harness import TESTS, compile_c, cpu_seconds, need, state_of, wait_until
from interpreters import copy_program
from nodes import NODE
from runtimes import debian
from test_bpf import need_bpf


@pytest.fixture(params=["bpf", "dwarf"])
def walker(js, request):
    if request.param == "bpf":
        need_bpf(js)
    js.unwind = request.param


def assert_whole(profile):
    assert profile.report["stacks"]["complete"] >= 0.98 * profile.total > 500, profile.warnings


@pytest.mark.parametrize("options", [[], ["-static"], ["-static", "-s"]], ids=" ".join)
def test_musl(js, walker, options):
    need("musl-gcc")
    source = TESTS / "programs/stacks.c"
    js.finish(js.spawn("musl-gcc", "-O2", *options, "-o", "program", source))
    profile = js.record("./program", "thread", 0.2)
    assert_whole(profile)
    if "-s" not in options:
        assert profile.count("work") >= 0.95 * profile.total
        profile.assert_callers("work", "spin")
        assert profile.count("main", "work") > 0.4 * profile.total


@pytest.mark.parametrize("scenario", ["ucontext", "null-return", "linked"])
def test_a_coroutine_is_complete_where_it_begins(js, walker, scenario):
    profile = js.record(js.program("stacks"), scenario, 0.25)
    assert_whole(profile)
    profile.assert_callers("begins", "work", "spin")
    assert js.unwind != "bpf" or profile.report["copied"] < profile.total / 2


def test_a_php_fiber(js, walker):
    profile = js.record(debian("php"), copy_program(js, "php/kinds.php"), 0.06)
    in_fiber = profile.where(lambda stack: "make_fcontext" in stack)
    assert in_fiber.only_complete().count("make_fcontext") >= 0.9 * profile.count("in_fiber") > 50


@pytest.mark.parametrize("how", ["launched", "attached"])
def test_code_on_anonymous_pages(js, walker, how):
    command = [js.program("moved_stacks"), "moved"]
    if how == "launched":
        js.record(*command, 0.3)
    else:
        target = js.spawn(*command, 100)
        wait_until(lambda: cpu_seconds(target.pid) > 0.05)
        js.record_for_cpu_time(target.pid, 0.3)
    profile = js.load()
    assert_whole(profile)
    assert profile.count("main", "run_moved", "moved") > 0.85 * profile.total


def test_node_on_huge_pages(js):
    script = "function parses() { while (process.cpuUsage().user < 3e5) JSON.parse(text) }"
    script += f"const text = {json.dumps(json.dumps(list(range(5000))))}; parses()"
    profile = js.record(NODE, "--use-largepages=on", "-e", script)
    if "large" in js.recording.stderr:
        pytest.skip("this Node or this kernel has no large pages")
    assert profile.count("parses") > 500
    assert profile.count("[unknown]") < 0.02 * profile.total


def test_a_process_whose_first_thread_has_exited(js, walker):
    target = js.spawn(js.program("stacks"), "orphan", 100)
    wait_until(lambda: state_of(target.pid) == "Z")
    js.record_for_cpu_time(target.pid, 0.3)
    profile = js.load()
    assert_whole(profile)
    profile.assert_callers("start_thread", "work", "spin")
    assert profile.report["warnings"] == []


def test_memory_is_still_read_after_the_first_thread_exits(js):
    script = """import ctypes, threading, time
def spins():
    time.sleep(0.1)
    while time.thread_time() < 0.3: pass
    ctypes.CDLL(None)._exit(0)
threading.Thread(target=spins).start()
ctypes.CDLL(None).syscall(60, 0)"""
    assert js.record(debian("python3"), "-c", script).count("spins") > 500


@pytest.mark.parametrize("linker", ["-Wl,-z,separate-code", "-Wl,-z,noseparate-code"])
def test_a_library_that_is_deleted_after_loading(js, linker):
    library = compile_c(js, "packed", TESTS / "programs/loaded.c", "-shared", "-fPIC", linker)
    script = """import ctypes, os, sys
library = ctypes.CDLL("./unpacked.so")
os.unlink("unpacked.so")
print(flush=True)
while True: library.loaded(ctypes.c_uint64(1000000))"""
    shutil.copy(library, js.directory / "unpacked.so")
    js.drop_privileges()
    js.unwind = "dwarf"
    target = js.spawn(debian("python3"), "-c", script)
    target.stdout.readline()
    js.record_for_cpu_time(target.pid, 0.3)
    profile = js.load()
    if "not permitted" in profile.warnings:
        pytest.skip("this kernel lets a user read only the memory of descendants")
    assert profile.only_complete().count("loaded") > 0.9 * profile.total
    (version,) = js.json("annotate", "loaded")["versions"]
    assert any("imul" in each["text"] for each in version["instructions"])
