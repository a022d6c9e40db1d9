"""Runs the Java workload in a JDK. JITSCOPE_TEST_JDK names a second JDK's home."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import TESTS, cpu_seconds, line_of, missing, wait_for_sampling, wait_until
from runtimes import conda

SOURCE = TESTS / "programs/Work.java"
EVENTS = TESTS / "programs/Events.java"
SOURCES = [SOURCE, EVENTS]
W = "example.Work."
NOT_INLINED = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,example.Work::*"]
TO_MAIN = ["JavaCalls::call_helper", "call_stub", W + "main", W + "repeat"]


class Java:
    def __init__(self, js, home):
        self.js, self.home = js, home

    def command(self, scenario, seconds, *flags):
        return [self.home / "bin/java", *flags, "-cp", "classes", "example.Work", scenario, seconds]

    def record(self, scenario, *flags, seconds=0.7, **options):
        profile = self.js.record(*self.command(scenario, seconds, *flags), **options)
        assert self.js.recording.stdout == "ready\ndone\n"
        return in_work(profile)

    def start(self, scenario="split", *flags, prefix=(), **options):
        process = self.js.spawn(*prefix, *self.command(scenario, 600, *flags), **options)
        assert process.stdout.readline() == "ready\n"
        return process

    def attach(self, process, seconds=0.7, pid=None, options=(), wakes=False):
        """Records until the JVM has had that much CPU time. It may first have to be woken."""
        pid = pid or process.pid
        (self.js.directory / "jitscope.data").unlink(missing_ok=True)
        recorder = self.js.start("record", "-F", 4000, *options, "-p", pid)
        wait_for_sampling(recorder, self.js.directory / "jitscope.data")
        if wakes:
            process.stdin.write("go\n")
            process.stdin.flush()
        end = cpu_seconds(pid) + seconds
        wait_until(lambda: cpu_seconds(pid) > end)
        recorder.terminate()
        self.js.finish(recorder)
        return in_work(self.js.load())

    def assert_unharmed(self, process):
        """It still runs, and has printed nothing but its own notice that an agent was loaded."""
        assert process.poll() is None
        os.killpg(process.pid, signal.SIGTERM)
        result = self.js.finish(process, 128 + signal.SIGTERM)
        assert result.stdout == ""
        assert all(line.startswith("WARNING: ") for line in result.stderr.splitlines())
        assert result.stderr.count("has been dynamically loaded") <= 1
        assert not [*self.js.directory.glob("hs_err*"), *self.js.directory.glob(".attach*")]
        assert not [*Path("/tmp").glob(f".jitscope-jvm-for-{process.pid}-*")]
        assert not Path(f"/tmp/.attach_pid{process.pid}").exists()


def in_work(profile):
    """Drops what differs between JDKs: the number in the name of a lambda's class."""
    stacks = profile.stacks
    profile.stacks = type(stacks)()
    for stack, count in stacks.items():
        profile.stacks[tuple(re.sub(r"\$\$Lambda\$\d+", "$$Lambda", f) for f in stack)] += count
    return profile


def java_in(js, classes, version):
    shutil.copytree(classes, js.directory / "classes").chmod(0o755)
    if version == 17:
        return Java(js, Path(shutil.which("javac")).resolve().parents[1])
    if js.build.name == "sanitized" and version == 25:
        pytest.skip("one JDK is enough for the sanitised build")
    if version != 25:
        return Java(js, conda(f"openjdk-{version}", "bin/java").resolve().parents[1])
    if "JITSCOPE_TEST_JDK" not in os.environ:
        missing("JITSCOPE_TEST_JDK")
    return Java(js, Path(os.environ["JITSCOPE_TEST_JDK"]))


def assert_split(profile, *callers):
    callers = callers or TO_MAIN
    for leaf in ("hot", "cold"):
        profile.assert_callers(*callers, "example.Work$$Lambda.run", W + "split", W + leaf)
    leaves = profile.stopping_in(W + "hot", W + "cold")
    # The two warm up at different times.
    leaves.assert_shares({W + "hot": 0.75, W + "cold": 0.25}, slack=0.03)


def share_on_line(js, function, mark):
    groups = js.json("report", "--group-by", "line")["groups"]
    own = [each for each in groups if each["function"] == W + function]
    assert {each["file"] for each in own if each["line"]} == {"example/Work.java"}
    on_line = sum(each["self"] for each in own if each["line"] == line_of(SOURCE, mark))
    return on_line / js.load().function(W + function)["self"]
