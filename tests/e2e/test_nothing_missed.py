"""What a recording would leave out is either taken in, or named in a warning."""

import os
import signal

import pytest
from containers import need_namespaces
from harness import SLOWNESS, assert_share, cpu_seconds, remedy, wait_until


def test_the_children_of_a_master_process(js):
    castor, pollux = js.program("castor"), js.program("pollux")
    script = f"{castor} 100 & echo $!; sh -c '{pollux} 100 & echo $!; wait' & wait"
    master = js.spawn("sh", "-c", script)
    workers = [int(master.stdout.readline()) for _ in range(2)]
    wait_until(lambda: min(map(cpu_seconds, workers)) > 0.02)
    js.run("record", "-d", 0.1, "-p", master.pid)
    profile = js.load()
    assert f"castor ({workers[0]})" in profile.warnings
    assert f"pollux ({workers[1]})" in profile.warnings
    assert "almost no CPU" not in profile.warnings

    (js.directory / "jitscope.data").unlink()
    recorder = js.start_attached(master.pid, *remedy(profile, "left out: "))
    before = list(map(cpu_seconds, workers))
    wait_until(lambda: all(cpu_seconds(pid) > then + 0.2 for pid, then in zip(workers, before)))
    recorder.send_signal(signal.SIGINT)
    js.finish(recorder)
    profile = js.load()
    assert min(profile.count("main", "castor"), profile.count("main", "pollux")) > 100
    assert "left out: " not in profile.warnings


def test_the_recorder_is_not_a_child_of_its_target(js):
    js.finish(js.spawn("sh", "-c", f"{js.binary} record -d 0.1 -p $$; true"))
    assert "left out: " not in js.load().warnings


@pytest.mark.skipif(SLOWNESS > 1, reason="under emulation no thread is brief")
@pytest.mark.parametrize("user", ["own", "nobody"])
def test_brief_threads_get_their_share_or_a_warning(js, user):
    if user == "nobody":
        js.drop_privileges()
    js.run("record", js.program("stacks"), "brief", 1.2, 0.0018)
    profile = js.load()
    brief, long = profile.count("lasts_briefly"), profile.count("lasts_long")
    assert_share(brief, brief + long, 0.5)
    js.run("record", js.program("stacks"), "brief", 0.8, 0.0005)
    assert "lived for less than one sampling period" in js.load().warnings


def test_a_cpu_that_is_not_listed_as_online(js):
    """Containers show such a list."""
    need_namespaces()
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    (js.directory / "online").write_text(f"{cpus[0]}\n")
    hide = 'mount --bind online /sys/devices/system/cpu/online && exec "$@"'
    command = ["taskset", "-c", cpus[1], js.program("castor"), 0.2]
    js.finish(js.spawn("unshare", "-m", "sh", "-c", hide, "sh", js.binary, "record", *command))
    assert js.load().count("castor") > 150


def test_a_dump_without_a_marker(js):
    assert js.record_jit(announce="unmarked-dump").count("hot") == 0
    # The file of the last run is still there, and must not be taken for this one's.
    profile = js.record_jit(announce="unmarked-dump", options=["--jit", "code.dump"])
    profile.assert_callers("calls_hot", "hot")
    assert "--jit" not in profile.warnings and (js.directory / "code.dump").exists()
    assert "other was not used" in js.record_jit(options=["--jit", "other"]).warnings


@pytest.mark.parametrize("fault", ["version", "flags"])
def test_an_odd_header_is_read_with_a_warning(js, fault):
    profile = js.record_jit(announce=f"bad-{fault}")
    profile.assert_callers("calls_hot", "hot")
    assert f"unknown {fault}. It was read as version 1" in profile.warnings


def test_a_dash_is_no_name_for_a_profile(js):
    assert "-o /dev/stdout" in js.run("record", "-o", "-", "true", status=125).stderr
    assert "-o /dev/stdout" in js.run("import", "-o", "-", "perf.data", status=2).stderr
    assert not (js.directory / "-").exists()
