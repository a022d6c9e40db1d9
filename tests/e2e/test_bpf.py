"""Stacks that are walked in the kernel."""

import ctypes
import errno
import os
import platform
import re
import struct
import subprocess
from pathlib import Path

import pytest
from harness import FAULT_ENTRY, IN_CI, SLOWNESS, TESTS

TO_HOT = ["split", "calls_hot", "hot"]
SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_PROG_LOAD, BPF_PROG_TYPE_PERF_EVENT = 5, 7
IN_GUEST = "JITSCOPE_TEST_GUEST" in os.environ


def why_the_machine_has_no_bpf():
    """Asks the kernel itself, so that no fault of jitscope's can pass for the machine's."""
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (5, 10):
        return "this kernel is older than 5.10"
    if not Path("/sys/kernel/btf/vmlinux").exists():
        return "this kernel has no BTF"
    # `r0 = 0; exit`, which every verifier accepts.
    code = ctypes.create_string_buffer(struct.pack("<QQ", 0xB7, 0x95))
    licence = ctypes.create_string_buffer(b"Dual MIT/GPL")
    request = struct.pack(
        "=IIQQ", BPF_PROG_TYPE_PERF_EVENT, 2, ctypes.addressof(code), ctypes.addressof(licence)
    )
    libc = ctypes.CDLL(None, use_errno=True)
    program = libc.syscall(SYS_BPF[platform.machine()], BPF_PROG_LOAD, request, len(request))
    if program >= 0:
        os.close(program)
        return None
    number = ctypes.get_errno()
    assert number in (errno.EPERM, errno.EACCES, errno.ENOSYS), os.strerror(number)
    return f"this machine loads no BPF program: {os.strerror(number)}"


def need_bpf(js):
    if reason := why_the_machine_has_no_bpf():
        (pytest.fail if IN_GUEST else pytest.skip)(reason)
    probe = js.start("record", "--unwind", "bpf", "true")
    complaint = probe.communicate()[1]
    if "built without" in complaint and not (IN_CI or IN_GUEST):
        pytest.skip(complaint)
    assert probe.returncode == 0, complaint


@pytest.fixture
def bpf(js, root_only):
    need_bpf(js)
    js.unwind = "bpf"
    return js


def assert_mostly_walked(profile):
    assert profile.report["unwind"] == "bpf"
    assert profile.report["copied"] < 0.5 * profile.total


def settled(js):
    """Leaves out the start, when the walker has no rows and a large stack's copy is cut."""
    return js.load("--time", f"{js.load().report['duration_ns'] / 2e9},")


@pytest.mark.parametrize(
    "scenario, callers",
    [("split", ["main"]), ("realigned", ["main", "realigned"]), ("signalled", ["on_signal"])],
)
def test_native_code_is_walked_and_its_start_loses_nothing(bpf, scenario, callers):
    profile = bpf.record(bpf.program("native"), scenario, 0.8)
    profile.assert_callers(*callers, *TO_HOT)
    assert profile.count_incomplete("hot") == 0
    assert_mostly_walked(profile)
    assert profile.report["copied"] > 0


@pytest.mark.parametrize(
    "scenario, callers", [("huge_frame", ["huge_frame"]), ("deep", ["deep", *["recurse"] * 6000])]
)
def test_stacks_larger_than_any_copy(bpf, scenario, callers):
    bpf.record(bpf.program("native"), scenario, 1, 6000, options=["-F", "500"])
    settled(bpf).assert_callers("main", *callers, *TO_HOT)


def test_by_default_a_brief_command_gets_the_walker_only_if_it_needs_it(bpf):
    slowly = dict(unwind="auto", options=["-F", 200 // SLOWNESS])
    profile = bpf.record(bpf.program("native"), "split", 0.4, **slowly)
    profile.assert_callers("main", *TO_HOT)
    assert profile.report["copied"] == profile.total or profile.report["stacks"]["broken"]
    bpf.record(bpf.program("native"), "huge_frame", 1, **slowly)
    settled(bpf).assert_callers("main", "huge_frame", *TO_HOT)


def test_an_interpreter_that_starts_after_the_walker_is_walked_too(bpf):
    python = f"/usr/bin/python3 {bpf.program('split.py')} {SLOWNESS**2}"
    script = f"{bpf.program('native')} split 0.3; {python}"
    bpf.record("sh", "-c", script, unwind="auto")
    assert_mostly_walked(bpf.load())
    late = bpf.load("--frames", "language", "--process", "python3")
    late.assert_shares({"hot": 0.75, "cold": 0.25})


def test_the_walkers_own_limit_truncates(bpf):
    bpf.record(bpf.program("native"), "deep", 1, 9000, options=["-F", "200"])
    profile = settled(bpf)
    assert profile.count_incomplete("hot", ["[truncated]"]) == profile.count("hot") > 0
    assert "BPF walker's limit" in profile.warnings


def test_kernel_frames(bpf):
    profile = bpf.record(bpf.program("native"), "faults_pages", 0.8)
    entry = ("main", "faults_pages", FAULT_ENTRY)
    walked = settled(bpf)
    assert walked.count(*entry) >= 0.9 * walked.count("handle_mm_fault") > 0
    assert profile.report["named"] >= 0.99 * profile.total
    assert_mostly_walked(profile)


@pytest.mark.parametrize(
    "frames, unwind_data",
    [("opaque", "perf"), ("plain", "none"), ("traceable", "none"), ("pointer", "none")],
)
@pytest.mark.parametrize("announce", ["dump", "map"])
def test_generated_code(bpf, frames, unwind_data, announce):
    profile = bpf.record_jit(frames=frames, unwind_data=unwind_data, announce=announce, seconds=0.8)
    if (frames, announce) == ("opaque", "map"):
        assert profile.count("[broken]", "hot") == profile.count("hot") > 0
    else:
        profile.assert_callers("main", "split", "call", "calls_hot", "hot")
        assert_mostly_walked(profile)


def test_stale_rows_never_give_a_wrong_caller(bpf):
    profile = bpf.record_jit(scenario="reshape", count=40, seconds=1.6)
    for leaf in ("first", "second"):
        whole = profile.count(leaf) - profile.count_incomplete(leaf)
        assert profile.count("main", "reshape", "run_for", "call", "caller", leaf) == whole > 500
    assert profile.report["copied"] < profile.total


def test_a_library_takes_the_place_of_another(bpf):
    for name, flag in [("odd", "-fomit-frame-pointer"), ("even", "-fstack-protector-all")]:
        options = ["-O2", "-shared", "-fPIC", flag, f"-DNAME={name}", "-o", f"{name}.so"]
        subprocess.run(
            ["gcc", *options, TESTS / "programs/loaded.c"], cwd=bpf.directory, check=True
        )
    profile = bpf.record(bpf.program("native"), "swaps_libraries", 1.2, 8)
    profile.assert_shares({"odd": 0.5, "even": 0.5}, slack=0.01)
    for leaf in ("odd", "even"):
        profile.assert_callers("main", "swaps_libraries", leaf)
    assert_mostly_walked(profile)


def test_forks_execs_and_another_pid_namespace(bpf):
    script = '"$0" split 0.4; exec "$1" split 0.4'
    programs = bpf.program("native"), bpf.program("native_fp")
    profile = bpf.record("unshare", "--pid", "--fork", "sh", "-c", script, *programs)
    profile.assert_callers("main", *TO_HOT)
    assert_mostly_walked(profile)


def test_the_recorder_in_a_pid_namespace(bpf):
    command = [bpf.binary, "record", "--unwind=bpf", bpf.program("native"), "split", SLOWNESS]
    bpf.finish(bpf.spawn("unshare", "--pid", "--fork", "--mount-proc", *command))
    profile = bpf.load()
    bpf.pids.clear()  # they mean nothing outside
    profile.assert_callers("main", *TO_HOT)
    assert_mostly_walked(profile)


@pytest.mark.parametrize(
    "options",
    [["cpu-clock,page-faults"], ["page-faults,cpu-clock"], ["cpu-clock,page-faults", "--wall"]],
    ids=" ".join,
)
def test_each_event_has_its_callers(bpf, options):
    # No copy reaches `main` from below that frame, so only a walk in the kernel finds it.
    bpf.record(bpf.program("native"), "three_kinds", 0.8, options=["-e", *options])
    late = ["--time", f"{bpf.load().report['duration_ns'] / 2e9},"]
    clock, faults = (bpf.load("-e", event, *late) for event in ("cpu-clock", "page-faults"))
    clock.assert_callers("main", "three_kinds", *TO_HOT)
    clock.assert_callers("main", "three_kinds", "faults_pages")
    faults.assert_callers("main", "three_kinds", "faults_pages")
    assert faults.count("hot") == faults.count("rests") == 0
    # A fault is sampled where it happens, and the clock also while the kernel handles it.
    assert faults.count("handle_mm_fault") == 0 < clock.count("handle_mm_fault")
    if "--wall" in options:
        asleep = bpf.load("--off-cpu", *late)
        assert asleep.only_complete().count("main", "three_kinds", "rests") > 0
        assert clock.count("rests") >= asleep.count("rests") >= 50


@pytest.mark.parametrize("how", ["launched", "attached"])
def test_auto_does_not_fall_back_where_bpf_is_permitted(bpf, how):
    """Tests that name no mode pass with either, so only this one would notice."""
    assert bpf.json("doctor")["unwind"] == "bpf"
    bpf.unwind = "auto"
    # Under `auto` the program runs while the walker loads, and is copied until then.
    if how == "launched":
        bpf.record(bpf.program("native"), "split", 2)
    else:
        target = bpf.spawn(bpf.program("native"), "split", 1000)
        bpf.record_for_cpu_time(target.pid, 2 * SLOWNESS)
    profile = bpf.load()
    assert profile.report["unwind"] == "bpf"
    assert profile.report["copied"] < profile.total


def test_auto_says_why_it_falls_back_and_bpf_refuses(js):
    js.drop_privileges()
    profile = js.record(js.program("native"), "split", 0.2, unwind="auto")
    assert profile.report["unwind"] == "dwarf"
    assert "used --unwind dwarf, since BPF needs root" in js.recording.stderr
    refusal = js.run("record", "--unwind", "bpf", "touch", "ran", status=125).stderr
    assert "BPF needs root" in refusal and not (js.directory / "ran").exists()


def test_a_kernel_without_bpf(js):
    command = [js.program("deny_call"), "bpf", errno.ENOSYS, js.binary, "record", "true"]
    assert "this kernel has no BPF" in js.finish(js.spawn(*command)).stderr
