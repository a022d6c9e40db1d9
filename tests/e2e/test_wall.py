"""Time off the CPU, against what the program itself measured."""

import pytest
from harness import SLOWNESS, state_of, wait_until


def record_naps(js, program, count, unwind=None):
    profile = js.record(js.program(program), "naps", 1.2, count, unwind=unwind, options=["--wall"])
    asleep, working = map(float, js.recording.stdout.split())
    return profile, asleep / (asleep + working)


def assert_split(js, expected, asleep):
    working = js.load("--on-cpu").total
    assert abs(asleep / (asleep + working) - expected) <= 0.03
    assert js.load("--on-cpu").count("naps", "calls_hot", "hot") > 0.8 * working


@pytest.mark.parametrize("count", [2, 300])
@pytest.mark.parametrize("unwind", ["bpf", "dwarf", "fp"])
def test_sleep_is_charged_to_its_stack(js, root_only, unwind, count):
    profile, expected = record_naps(js, "native_fp" if unwind == "fp" else "native", count, unwind)
    off = js.load("--off-cpu")
    # libc has no frame pointers, so that mode loses the call into it.
    asleep = (
        off.count("clock_nanosleep")
        if unwind == "fp"
        else off.only_complete().count("main", "naps", "rests")
    )
    assert_split(js, expected, asleep)
    assert off.total == profile.report["off_cpu"] == profile.total - js.load("--on-cpu").total
    assert profile.report["samples"] == profile.total
    assert "off it" in js.run("report").stdout


@pytest.mark.parametrize("program", ["native", "native_fp"])
def test_without_privileges_a_long_sleep_has_its_stack(js, program):
    js.drop_privileges()
    _, expected = record_naps(js, program, 2, "dwarf")
    assert_split(js, expected, js.load("--off-cpu").only_complete().count("main", "naps", "rests"))


def test_without_privileges_brief_sleeps_count_and_say_what_is_missing(js):
    js.drop_privileges()
    profile, expected = record_naps(js, "native", 1500, "dwarf")
    if "kernel was left out" not in profile.warnings:
        pytest.skip("kernel.perf_event_paranoid is below 2")
    off = js.load("--off-cpu")
    assert off.count("hot") == 0 and off.count("[blocked]") > 0
    assert "Record as root to see every wait" in profile.warnings
    seconds = (off.count("[blocked]") + off.count("rests")) * SLOWNESS / 4000
    assert 0.8 * 0.9 * SLOWNESS < seconds < 1.02 * float(js.recording.stdout.split()[0])


@pytest.mark.parametrize("user", ["own", "nobody"])
def test_jit_frames_are_in_the_stack_of_a_wait(js, user):
    if user == "nobody":
        js.drop_privileges()
    script = "function nap() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500); }"
    (js.directory / "nap.js").write_text(f"{script}\nfunction outer() {{ nap(); }}\nouter();")
    js.record("node", "nap.js", unwind="auto", options=["--wall"])
    assert 1900 <= js.load("--off-cpu").only_complete().count("outer", "nap") * SLOWNESS


def test_a_thread_that_sleeps_throughout_an_attach_counts(js):
    target = js.spawn(js.program("native"), "naps", 1000, 1)
    wait_until(lambda: state_of(target.pid) == "S")
    js.run("record", "--wall", "-F", 1000, "-d", 1.3, "-p", target.pid)
    profile = js.load()
    seconds = profile.report["duration_ns"] / 1e9
    assert 0.7 * seconds <= profile.total / 1000 <= seconds
    if "Record as root" not in profile.warnings:
        assert profile.count("naps", "rests") == profile.total
    # One stored sample stands for hundreds, and a range takes just its part of them.
    assert js.load("--time", "0.6,0.8").total == 200


def test_misuse(js):
    assert "cpu-clock" in js.run("record", "--wall", "-e", "page-faults", "true", status=125).stderr
    js.record("true")
    assert "--wall" in js.run("report", "--off-cpu", status=1).stderr
