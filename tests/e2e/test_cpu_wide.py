"""--cgroup and -a. A cgroup is always the test's own, and -a runs only in tools/vmtest's guest."""

import errno
import os
import signal
from pathlib import Path

import pytest
from containers import (
    IN_GUEST,
    NEW_PIDS,
    contained,
    need_namespaces,
    open_files,
    start_recording,
    stop_recording,
)
from harness import SLOWNESS, TESTS, need, run_for, state_of, wait_until
from nodes import NODE, node_program
from test_bpf import need_bpf

guest_only = pytest.mark.skipif(not IN_GUEST, reason="-a is tested only by ./dev vmtest")


class Cgroup:
    def __init__(self, js, mount_point, path):
        self.js, self.path, self.directory = js, path, Path(mount_point + path)

    def spawn(self, *command, below="."):
        (self.directory / below).mkdir(exist_ok=True)
        members = self.directory / below / "cgroup.procs"
        return self.js.spawn("sh", "-c", 'echo $$ >"$0" && exec "$@"', members, *command)

    def try_removing(self):
        try:
            for directory, _, _ in os.walk(self.directory, topdown=False):
                os.rmdir(directory)
        except OSError as error:
            assert error.errno == errno.EBUSY
        return not self.directory.exists()


@pytest.fixture
def cgroup(js, root_only):
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    places = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    if not places or any(m[2] == "cgroup" and "perf_event" in m[3] for m in mounts):
        pytest.skip("perf events do not follow a cgroup2 hierarchy here")
    own = Path("/proc/self/cgroup").read_text().split("0::")[-1].strip()
    made = Cgroup(js, places[0], f"{own.rstrip('/')}/{js.directory.name}")
    try:
        made.directory.mkdir()
    except OSError as error:
        pytest.skip(f"cannot create a cgroup: {error}")
    yield made
    js.clean_up()
    wait_until(made.try_removing)


def jit_arguments(name, announce, seconds):
    return [f"hot-name={name}", f"announce={announce}", f"seconds={seconds * SLOWNESS}"]


@pytest.mark.parametrize("unwind", ["fp", "dwarf", "bpf"])
@pytest.mark.parametrize("scope", ["cgroup", pytest.param("machine", marks=guest_only)])
def test_processes_come_and_go(js, cgroup, scope, unwind):
    need_namespaces()
    if unwind == "bpf":
        need_bpf(js)
    testjit = js.program("testjit")
    earlier = cgroup.spawn(testjit, *jit_arguments("earlier", "map", 100), below="nested")
    asleep = cgroup.spawn(js.program("castor"), 0.1 * SLOWNESS, "waits")
    assert asleep.stdout.readline() == "ready\n"
    wait_until(lambda: f"/tmp/perf-{earlier.pid}.map" in open_files(earlier.pid))
    target = ["--cgroup", cgroup.directory] if scope == "cgroup" else ["-a"]
    recorder = start_recording(js, "--unwind", unwind, *target)

    run_for(earlier.pid, 0.1)
    earlier.kill()
    js.finish(asleep, stdin="\n")
    js.finish(cgroup.spawn(testjit, *jit_arguments("joins", "dump", 0.15)))
    # The next one takes its map with it, so the recorder must not be behind.
    wait_until(lambda: state_of(recorder.pid) == "S")
    js.finish(cgroup.spawn(*contained(js, "testjit", *jit_arguments("inside", "map", 0.2))))
    js.finish(cgroup.spawn("sh", "-c", "for i in $(seq 20); do /bin/true; done"))
    js.finish(js.spawn(js.program("pollux"), 0.05 * SLOWNESS))
    profile = stop_recording(js, recorder)

    assert profile.report["unwind"] == unwind
    for name in ("earlier", "joins", "inside"):
        profile.stopping_in(name).assert_callers("main", "split", "call", "calls_hot", name)
    profile.stopping_in("castor").assert_callers("main", "castor")
    assert (profile.count("pollux") > 0) == (scope == "machine")
    assert profile.stopping_in("[unknown]").count("[unknown]") <= 0.01 * profile.total
    assert "no samples" not in profile.warnings


@pytest.mark.parametrize("unwind", ["dwarf", "bpf"])
@pytest.mark.parametrize("scope", ["cgroup", pytest.param("machine", marks=guest_only)])
def test_node_needs_no_flags(js, one_build, cgroup, scope, unwind):
    if unwind == "bpf":
        need_bpf(js)
    need(NODE)
    program = node_program(js, "inlined.js")
    earlier = cgroup.spawn(NODE, program, 1000)
    run_for(earlier.pid, 0.3 * SLOWNESS**2)  # an emulated Node takes seconds to start
    target = ["--cgroup", cgroup.directory] if scope == "cgroup" else ["-a"]
    recorder = start_recording(js, "-F", 4000 // SLOWNESS**3, "--unwind", unwind, *target)
    run_for(earlier.pid, 0.2 * SLOWNESS)
    earlier.send_signal(signal.SIGSTOP)  # its heap stays, for a recorder that is behind
    later = cgroup.spawn(NODE, program, 0.3 * SLOWNESS**2)
    js.finish(later)
    stop_recording(js, recorder)
    for node in earlier, later:
        js.load("--pid", node.pid).assert_callers("repeat", "callsHot", "hot")
    assert js.leftovers() == []


def test_time_after_an_exit_stays_with_its_thread(js, cgroup):
    # Freeing this much memory outlasts the kernel's record of the exit.
    recorder = start_recording(js, "--cgroup", cgroup.directory)
    js.finish(cgroup.spawn("dd", "if=/dev/zero", "of=/dev/null", "bs=100M", "count=1"))
    profile = stop_recording(js, recorder)
    exiting = [stack for stack in profile.stacks if "do_exit" in stack]
    assert "dd" in {stack[0] for stack in exiting}
    assert {stack[0] for stack in exiting} <= {"dd", "[exited]"}
    pids = [group["pid"] for group in profile.report["groups"]]
    assert all(0 <= pid < 1 << 22 for pid in pids)


def test_spellings(js, cgroup):
    member = cgroup.spawn(js.program("castor"), 100, "waits")
    assert member.stdout.readline() == "ready\n"
    member.stdin.write("\n")
    member.stdin.flush()
    for spelling in (cgroup.path, cgroup.path[1:], f"0::{cgroup.path}"):
        recorder = start_recording(js, "--unwind", "fp", "-G", spelling)
        run_for(member.pid, 0.03)
        report = stop_recording(js, recorder).report
        assert [group["pid"] for group in report["groups"]] == [member.pid]
        assert report["command"] == f"cgroup {spelling}"


def test_removing_the_cgroup_ends_the_recording(js, cgroup):
    recorder = start_recording(js, "--cgroup", cgroup.directory)
    js.finish(cgroup.spawn(js.program("castor"), 0.1 * SLOWNESS))
    wait_until(cgroup.try_removing)
    assert "the cgroup was removed" in js.finish(recorder).stderr
    assert js.load().count("main", "castor") > 100


def test_process_that_leaves_is_let_go_after_its_exit(js, cgroup):
    member = cgroup.spawn(js.program("testjit"), "announce=map", "seconds=100", below="inner")
    path = f"/tmp/perf-{member.pid}.map"
    wait_until(lambda: path in open_files(member.pid))
    recorder = start_recording(js, "--cgroup", cgroup.directory / "inner")
    wait_until(lambda: path in open_files(recorder.pid))
    (cgroup.directory / "outer").mkdir()
    (cgroup.directory / "outer/cgroup.procs").write_text(str(member.pid))
    member.kill()
    member.wait()
    wait_until(lambda: path not in open_files(recorder.pid))
    stop_recording(js, recorder)


@pytest.mark.skipif(SLOWNESS > 1, reason="too slow under emulation")
def test_jvm_is_named_and_left_alone(js, cgroup):
    need("java", "javac")
    jvm = cgroup.spawn("java", "-XX:-UsePerfData", TESTS / "programs/Work.java", "split", 600)
    assert jvm.stdout.readline() == "ready\n"
    recorder = start_recording(js, "--unwind", js.unwind, "--cgroup", cgroup.directory)
    run_for(jvm.pid, 0.4)
    profile = stop_recording(js, recorder)
    assert any(name.startswith("example.Work.") for s in profile.stacks for name in s[-1:])
    assert any(
        each["line"] for each in js.json("annotate", "Work.hot")["versions"][0]["instructions"]
    )
    assert "jitscope" not in Path(f"/proc/{jvm.pid}/maps").read_text()
    assert not Path(f"/tmp/.java_pid{jvm.pid}").exists()
    jvm.terminate()
    assert js.finish(jvm, 128 + signal.SIGTERM).stdout == ""


@guest_only
@pytest.mark.parametrize("unwind", ["fp", "dwarf", "bpf"])
def test_kernel_threads_count_and_idleness_does_not(js, unwind):
    recorder = start_recording(js, "-a", "--unwind", unwind)
    # A kernel thread takes each of these namespaces down.
    js.finish(js.spawn("sh", "-c", "for i in 1 2 3 4 5 6; do unshare --net sleep 0.2; done"))
    profile = stop_recording(js, recorder)
    in_threads = [stack for stack in profile.stacks if "kthread" in stack]
    assert any(stack[0].startswith("kworker") for stack in in_threads)
    assert {stack[1] for stack in in_threads} == {"ret_from_fork"}
    assert profile.count("do_idle") == 0


@guest_only
def test_processes_outside_the_pid_namespace_are_reported(js):
    js.spawn(js.program("castor"), 100)
    record = [js.binary, "record", "-a", "-d", 1]
    assert "--pid=host" in js.finish(js.spawn(*NEW_PIDS, "--mount-proc", *record)).stderr
    assert js.load().count("castor") == 0


@pytest.mark.parametrize("scope", ["cgroup", pytest.param("machine", marks=guest_only)])
def test_without_privileges(js, cgroup, scope):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("kernel.perf_event_paranoid is below 1")
    js.drop_privileges()
    target = ["--cgroup", cgroup.path] if scope == "cgroup" else ["-a"]
    message = js.run("record", *target, status=125).stderr
    assert "not permitted to record" in message and "CAP_PERFMON" in message


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--cgroup", "/no/such/cgroup"], "no cgroup"),
        (["--cgroup", "4:memory:/no/such/cgroup"], "starts with 0::"),
        (["--cgroup", ""], "empty"),
        (["--cgroup", "/no/such", "--cgroup", "/nor/this"], "only once"),
        (["--cgroup", "/no/such", "true"], "a command or --cgroup, not both"),
        (["--cgroup", "/no/such", "-p", "4194305"], "-p or --cgroup, not both"),
        pytest.param(["-a", "sleep", "1"], "a command or -a, not both", marks=guest_only),
        pytest.param(["-a", "--cgroup", "/no/such"], "--cgroup or -a, not both", marks=guest_only),
    ],
)
def test_misuse(js, arguments, message):
    assert message in js.run("record", *arguments, status=125).stderr
    assert not (js.directory / "jitscope.data").exists()
