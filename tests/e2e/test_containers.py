"""A target's names come from its own files: in its namespaces, and as they were when it ran."""

import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from containers import (
    FREQUENCY,
    NEW_PIDS,
    PRIVATE_TMP,
    contained,
    need_namespaces,
    open_files,
    relative,
    start_recording,
    stop_recording,
)
from harness import SLOWNESS, assert_share, child_of, cpu_seconds, need, wait_until

WITH_AND_WITHOUT_ID = pytest.mark.parametrize("kind", ["", "_no_id"], ids=["id", "no_id"])


@pytest.fixture
def namespaces():
    need_namespaces()


def jit(js, name, announce, seconds):
    return contained(
        js, "testjit", f"hot-name={name}", f"announce={announce}", f"seconds={seconds}"
    )


def assert_own_names(js, profile, *names):
    """Each name belongs to one process, in which it takes three quarters of the JIT's time."""
    assert profile.count("[unknown]") == 0
    seen = []
    for pid in {group["pid"] for group in profile.report["groups"]}:
        own = js.load("--pid", pid)
        for name in filter(own.count, names):
            seen.append(name)
            assert_share(own.count(name), own.count(name) + own.count("cold"), 0.75, 0.02)
            own.assert_callers("main", "split", "call", "calls_hot", name)
    assert sorted(seen) == sorted(names)


@pytest.mark.parametrize("announce", ["map", "dump"])
def test_launched_with_the_same_inner_pid(js, namespaces, announce):
    brief, long = jit(js, "brief", announce, 0.25), jit(js, "long", announce, 0.4)
    profile = js.record("sh", "-c", f"{shlex.join(brief)} & {shlex.join(long)}; wait")
    assert_own_names(js, profile, "brief", "long")


@pytest.mark.parametrize("announce", ["map", "dump"])
def test_attached_with_the_same_inner_pid(js, namespaces, announce):
    pids = [child_of(js.spawn(*jit(js, name, announce, 100)).pid) for name in ("killed", "stays")]
    for pid in pids:
        wait_until(lambda: Path(f"/proc/{pid}/comm").read_text() == "program\n")
    recorder = start_recording(js, "--unwind", js.unwind, "-p", f"{pids[0]},{pids[1]}")
    for pid in pids:
        end = cpu_seconds(pid) + 0.2 * SLOWNESS
        wait_until(lambda: cpu_seconds(pid) > end)
        if pid == pids[0]:
            os.kill(pid, signal.SIGKILL)
    assert_own_names(js, stop_recording(js, recorder), "killed", "stays")


@pytest.mark.skipif(SLOWNESS > 1, reason="too slow under emulation")
def test_node(js, namespaces):
    need("node")
    script = 'cp "$0" /tmp && cd /tmp && exec node split.js 0.5'
    profile = js.record(*NEW_PIDS, *PRIVATE_TMP, "sh", "-c", script, relative(js, "split.js"))
    hot, cold = profile.count("hot"), profile.count("cold")
    assert_share(hot, hot + cold, 0.75, slack=0.02)
    profile.assert_callers("drive", "callsHot", "hot")


def test_a_map_that_two_namespaces_share_is_reported(js, namespaces):
    command = shlex.join([*NEW_PIDS, relative(js, "testjit"), "announce=map", "seconds=100"])
    shell = js.spawn(*PRIVATE_TMP, "sh", "-c", f"{command} & {command} & wait")
    children = Path(f"/proc/{shell.pid}/task/{shell.pid}/children")
    wait_until(lambda: len(children.read_text().split()) == 2)
    pids = [child_of(pid) for pid in children.read_text().split()]
    wait_until(lambda: all("/tmp/perf-1.map" in open_files(pid) for pid in pids))
    result = js.run("record", "-d", "0.05", "-p", f"{pids[0]},{pids[1]}")
    assert "share /tmp/perf-1.map. Give each a /tmp of its own" in result.stderr


@pytest.mark.parametrize("inside", ["recorder", "target"])
def test_a_time_namespace(js, namespaces, inside):
    ahead = ["unshare", "--time", "--fork", "--monotonic=1000", "--boottime=3000"]
    if js.spawn(*ahead, "true").wait():
        pytest.skip("needs the right to make a time namespace")
    # Only a read of its memory shows how to leave code without a frame pointer.
    command = [js.program("testjit"), "announce=map", "frames=plain", f"seconds={0.3 * SLOWNESS}"]
    record = [js.binary, "record", "-F", FREQUENCY, "--unwind", js.unwind, "--"]
    words = [*ahead, *record] if inside == "recorder" else [*record, *ahead]
    js.finish(js.spawn(*words, *command))
    js.load().assert_callers("main", "split", "call", "calls_hot", "hot")


def unseen(script):
    """The recorder gets to these events only when all of it is over."""
    return ["sh", "-c", f"kill -STOP $PPID; {script}; kill -CONT $PPID"]


def assert_own_names_or_none(profile):
    assert profile.count("pollux") == 0
    leaves = [(stack[-1], count) for stack, count in profile.stacks.items()]
    assert sum(n for leaf, n in leaves if leaf == "castor" or leaf.startswith("[unknown")) > 100


@WITH_AND_WITHOUT_ID
def test_hosts_binary_at_the_same_path_is_not_used(js, namespaces, kind):
    # Each is the first file of a tmpfs, and so they even have the same inode number.
    (js.directory / "app").mkdir()
    place = "mount -t tmpfs none app && cp {} app/program"
    inner = place.format(js.program("castor" + kind)) + f" && app/program {0.1 * SLOWNESS}"
    outer = place.format(js.program("pollux" + kind)) + ' && exec "$@"'
    record = [js.binary, "record", "-F", FREQUENCY, "--unwind", "fp"]
    record += unseen(shlex.join(["unshare", "--mount", "sh", "-c", inner]))
    js.finish(js.spawn("unshare", "--mount", "sh", "-c", outer, "sh", *record))
    assert_own_names_or_none(js.load())


def test_hosts_map_for_the_same_pid_is_not_used(js, namespaces):
    # The host's map is written afresh, and claims the addresses that the container's code has.
    inner = contained(js, "testjit", "announce=none", "seconds=0.2")
    claims = "".join(f"{page << 31:x} 80000000 decoy\n" for page in range(0xE000, 0x10000))
    (js.directory / "decoy").write_text(claims)
    script = f"{shlex.join(inner)} & cp decoy /tmp/perf-1.map; wait; touch /tmp/perf-1.map"
    shutil.copy(js.binary, js.directory)
    record = ["./jitscope", "record", "--no-setup", "-F", FREQUENCY, "sh", "-c", script]
    js.finish(js.spawn(*PRIVATE_TMP, *record))
    profile = js.load()
    assert profile.count("decoy") == 0 and profile.count("[unknown]") > 100


@WITH_AND_WITHOUT_ID
@pytest.mark.parametrize("change", ["rm {1}", "rm {1}; cp {0} {1}"], ids=["deleted", "replaced"])
def test_binary_that_changes_while_it_runs_keeps_its_names(js, kind, change):
    program, other = js.program("castor" + kind), js.program("pollux" + kind)
    target = js.spawn(program, 0.1 * SLOWNESS, "waits")
    assert target.stdout.readline() == "ready\n"
    js.finish(js.spawn("sh", "-c", change.format(other, program)))
    recorder = start_recording(js, "--unwind", js.unwind, "-p", target.pid)
    target.communicate("\n")
    stop_recording(js, recorder).assert_callers("main", "castor")


@WITH_AND_WITHOUT_ID
@pytest.mark.parametrize("change", ["cp {0} {1}", "rm {1}; cp -p {0} {1}"], ids=["cp", "rm_cp"])
def test_binary_that_changes_before_it_is_opened(js, kind, change):
    program, other = js.program("castor" + kind), js.program("pollux" + kind)
    script = f"{program} 0.1; {change.format(other, program)}"
    assert_own_names_or_none(js.record(*unseen(script), unwind="fp"))


@WITH_AND_WITHOUT_ID
def test_binary_that_is_overwritten_before_its_names_are_read(js, kind):
    program = js.program("castor" + kind)
    target = js.spawn(program, 0.1 * SLOWNESS, "waits")
    assert target.stdout.readline() == "ready\n"
    recorder = start_recording(js, "--unwind", "fp", "-p", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    target.communicate("\n")
    shutil.copyfile(js.program("pollux" + kind), program)
    recorder.send_signal(signal.SIGCONT)
    js.finish(recorder)
    assert_own_names_or_none(js.load())


def test_namespace_is_let_go_while_the_recording_goes_on(js, namespaces):
    inner = contained(js, "castor", "0.1", "waits")
    recorder = start_recording(js, "sh", "-c", f"{shlex.join(inner)}; read line")
    assert recorder.stdout.readline() == "ready\n"
    pid = child_of(child_of(child_of(recorder.pid)))
    namespace = os.readlink(f"/proc/{pid}/ns/mnt")
    wait_until(lambda: namespace in open_files(recorder.pid))
    recorder.stdin.write("\n")
    recorder.stdin.flush()
    wait_until(lambda: namespace not in open_files(recorder.pid))
    js.finish(recorder, stdin="\n")
    js.load().assert_callers("main", "castor")
    assert js.json("annotate", "castor")["versions"][0]["instructions"]
