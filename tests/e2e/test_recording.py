"""Starting, attaching and stopping. The target's streams and exit status are its own."""

import errno
import os
import pty
import signal
from pathlib import Path

import pytest
from harness import SLOWNESS, assert_share, child_of, cpu_seconds, wait_for_sampling, wait_until

SPLIT = {"hot": 0.75, "cold": 0.25}


def assert_thread_split(profile):
    busy, lazy = (profile.count("worker", "hot", thread=name) for name in ("busy", "lazy"))
    assert_share(busy, busy + lazy, 0.75)
    profile.assert_callers("worker", "hot")


@pytest.mark.parametrize("unwind", ["fp", "dwarf"])
def test_threads(js, unwind):
    assert_thread_split(js.record(js.program("native_fp"), "threads", 0.6, unwind=unwind))


def test_forks_and_execs(js):
    script = '"$0" split 0.3 & "$1" seconds=0.1; wait'
    profile = js.record("sh", "-c", script, js.program("native"), js.program("testjit"))
    native, jit = (profile.count("split", thread=name) for name in ("native", "testjit"))
    assert_share(native, native + jit, 0.75)


def test_sample_count_follows_cpu_time(js):
    js.run("record", js.program("native"), "split", 1)
    profile = js.load()
    assert 900 <= profile.count("split") <= 1200
    assert [event["name"] for event in profile.report["events"]] == ["cpu-clock"]


@pytest.mark.skipif(SLOWNESS > 1, reason="under emulation no process is brief")
def test_processes_too_brief_to_sample_are_reported(js, root_only):
    js.run("record", "-F", "250", "sh", "-c", "for i in $(seq 2500); do /bin/true; done")
    cause = "lived for less than one sampling period"
    assert "of the CPU time has no samples" in js.load().warnings and cause in js.load().warnings
    # A slow host also loses samples at this rate, and a warning rightly gives that cause.
    js.run("record", "-F", "20000", "sh", "-c", "for i in $(seq 200); do /bin/true; done")
    assert cause not in js.load().warnings
    assert cause not in js.record(js.program("native"), "split", 0.5).warnings


def test_attach_follows_old_and_new_threads_until_the_exit(js):
    target = js.spawn(js.program("native"), "threads_on_request", 1)
    assert target.stdout.readline() == "ready\n"
    recorder = js.start("record", "-p", f"{target.pid},{target.pid}")
    wait_for_sampling(recorder, js.directory / "jitscope.data")
    target.communicate("\n")
    js.finish(recorder)
    profile = js.load()
    assert_thread_split(profile)
    assert profile.count("hot") <= 1200  # no thread is counted twice


def test_attach_to_several(js):
    targets = [js.spawn(js.program(name), "split", 100) for name in ("native", "native_fp")]
    js.run("record", "-d", "0.5", "-p", ",".join(str(target.pid) for target in targets))
    assert {group["pid"] for group in js.load().report["groups"]} == {t.pid for t in targets}


def test_without_root_kernel_time_is_left_out(js):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("kernel.perf_event_paranoid is below 2")
    js.drop_privileges()
    for unwind in ("fp", "dwarf"):
        profile = js.record(js.program("native_fp"), "split", 0.3, unwind=unwind)
        profile.assert_callers("main", "split", "calls_hot", "hot")
        assert "kernel was left out" in profile.warnings
        assert "kernel was left out" in js.recording.stderr


def test_with_no_locked_memory_to_spare(js, root_only):
    # All of a user's recordings share one allowance, so no other test may run as this one.
    js.drop_privileges(user=60000 + os.getpid() % 4000)
    script = 'ulimit -l 0; exec "$0" record "$1" split 0.5'
    js.finish(js.spawn("sh", "-c", script, js.binary, js.program("native")))
    js.load().assert_callers("main", "split", "calls_hot", "hot")


def test_streams_and_status_are_the_commands(js):
    result = js.run("record", "-q", "sh", "-c", "cat; echo err >&2; exit 7", stdin="in", status=7)
    assert (result.stdout, result.stderr) == ("in", "err\n")
    js.run("record", "sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV)


def test_command_inherits_nothing_of_the_recorders(js):
    script = "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n"
    alone = js.finish(js.spawn("sh", "-c", script)).stdout
    assert js.run("record", "sh", "-c", script).stdout == alone


@pytest.mark.parametrize("command, status", [("no-such-program", 127), ("/etc/passwd", 126)])
def test_command_that_cannot_run_keeps_the_old_profile(js, command, status):
    (js.directory / "jitscope.data").write_text("precious")
    assert f"cannot run {command}" in js.run("record", command, status=status).stderr
    assert (js.directory / "jitscope.data").read_text() == "precious"


def test_existing_profile_becomes_old(js):
    (js.directory / "my file").write_text("precious")
    lines = js.run(
        "record", "-o", "my file", js.program("native"), "split", 0.1
    ).stderr.splitlines()
    assert (js.directory / "my file.old").read_text() == "precious"
    assert "samples in" in lines[-2] and lines[-1].endswith("jitscope report -i 'my file'")


def test_command_does_not_run_if_nothing_can_be_written(js):
    result = js.run("record", "-o", "no/such/place", "touch", "ran", status=125)
    assert "cannot write no/such/place" in result.stderr
    assert not (js.directory / "ran").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_ends_a_launch(js, number):
    recorder = js.start("record", js.program("native"), "split", 100)
    target = child_of(recorder.pid)
    wait_until(lambda: cpu_seconds(target) > 0.4 * SLOWNESS)
    recorder.send_signal(number)
    js.finish(recorder, 128 + number)
    profile = js.load()
    profile.assert_shares(SPLIT)
    assert "incomplete" not in profile.warnings


def test_signal_ends_an_attach_and_spares_the_target(js):
    target = js.spawn(js.program("native"), "split", 100)
    recorder = js.start("record", "-p", target.pid)
    wait_until((js.directory / "jitscope.data").exists)
    start = cpu_seconds(target.pid)
    wait_until(lambda: cpu_seconds(target.pid) > start + 0.4 * SLOWNESS)
    recorder.terminate()
    js.finish(recorder)
    assert target.poll() is None
    js.load().assert_shares(SPLIT)


def test_duration_ends_the_command_and_its_children(js):
    # The pipes close, and this returns, only once the grandchild has gone too.
    js.run("record", "-d", "0.5", "sh", "-c", '"$0" split 1000; :', js.program("native"))
    report = js.load().report
    assert 0 < report["samples"] and report["duration_ns"] >= 0.5e9


def test_command_that_ignores_the_end_is_left_running(js):
    script = "trap '' TERM; exec sleep 100 >&- 2>&-"
    recorder = js.start("record", "-d", "0.3", "sh", "-c", script)
    target = child_of(recorder.pid)
    try:
        assert f"still running as process {target}" in js.finish(recorder).stderr
    finally:
        os.kill(target, signal.SIGKILL)


def test_terminal_shows_progress_and_takes_ctrl_c(js):
    controller, terminal = pty.openpty()
    # Opening a terminal makes it the controlling one of a new session.
    script = 'exec "$0" record "$1" split 100 <>"$2" >&0 2>&0'
    recorder = js.spawn("sh", "-c", script, js.binary, js.program("native"), os.ttyname(terminal))
    shown = b""
    while b"samples]" not in shown:
        shown += os.read(controller, 4096)
    os.write(controller, b"\x03")
    while b"jitscope report" not in shown:
        shown += os.read(controller, 4096)
    js.finish(recorder, 128 + signal.SIGINT)
    os.close(controller)
    os.close(terminal)
    assert js.load().total > 0


def test_several_events(js):
    command = [js.program("native"), "faults_pages", 0.3]
    js.run("record", "-e", "cpu-clock,page-faults", "--", *command)
    report = js.load("-e", "page-faults").report
    assert report["samples"] == sum(event["samples"] for event in report["events"])
    assert report["selected"] == report["events"][1]["samples"] > 0
    assert report["functions"][0]["name"] == "faults_pages"


def test_lost_samples_are_counted(js):
    # Without random addresses, a shallow stack's copies would be too small to fill the buffer.
    program = [js.program("native"), "huge_frame", 1.5 * SLOWNESS]
    recorder = js.start("record", "-F", 4000 // SLOWNESS, "--unwind", "dwarf", *program)
    target = child_of(recorder.pid)
    wait_until(lambda: cpu_seconds(target) > 0.1)
    recorder.send_signal(signal.SIGSTOP)
    start = cpu_seconds(target)
    wait_until(lambda: cpu_seconds(target) > min(start + 0.8 * SLOWNESS, 1.4 * SLOWNESS))
    recorder.send_signal(signal.SIGCONT)
    js.finish(recorder)
    profile = js.load()
    assert profile.report["lost"] > 1000 and "were lost" in profile.warnings
    assert 5400 <= profile.report["lost"] + profile.total <= 7200


@pytest.mark.parametrize("number, cause", [(errno.EPERM, "seccomp"), (errno.ENOSYS, "sandbox")])
def test_refusal_names_the_cause_and_the_fix(js, number, cause):
    process = js.spawn(
        js.program("deny_call"), "perf_event_open", number, js.binary, "record", "touch", "ran"
    )
    message = js.finish(process, 125).stderr
    assert cause in message and "--cap-add PERFMON" in message
    assert sorted(path.name for path in js.directory.iterdir()) == ["bin"]


def test_attach_to_another_users_process_is_explained(js, root_only):
    target = js.spawn("sleep", 100)
    js.drop_privileges()
    assert "another user" in js.run("record", "-p", target.pid, status=125).stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "nothing to record"),
        (["-p", "4194305"], "no process 4194305"),
        (["-p", "x"], "whole number"),
        (["-F", "0", "true"], "-F takes"),
        (["-d", "-1", "true"], "-d takes"),
        (["-e", "nonsense", "true"], "Choose from: cpu-clock"),
        (["--unwind", "lbr", "true"], "--unwind takes"),
        (["--nonsense", "true"], "no option --nonsense"),
    ],
)
def test_misuse(js, arguments, message):
    assert message in js.run("record", *arguments, status=125).stderr
