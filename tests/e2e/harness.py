"""Runs the real binary, and reads what it reports."""

import contextlib
import copy
import fnmatch
import json
import math
import os
import platform
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
NOBODY = 65534
FILE_HEADER_SIZE = 16
IN_CI = any(map(os.environ.get, ("JITSCOPE_TEST_ALL", "CI")))
TIMEOUT = int(os.environ.get("JITSCOPE_TEST_TIMEOUT", 180))
# Workloads then run this much longer, at a lower rate, for the same number of samples.
SLOWNESS = int(os.environ.get("JITSCOPE_TEST_SLOWNESS", 1))
IS_ARM = platform.machine() == "aarch64"
FAULT_ENTRY = "el0t_64_sync" if IS_ARM else "asm_exc_page_fault"
# It is done for other processes too, in bursts, on top of whichever function is running.
DEFERRED_KERNEL_WORK = {"handle_softirqs", "__do_softirq"}


class Profile:
    def __init__(self, report, folded):
        self.report = report
        self.warnings = "\n".join(report["warnings"])
        self.stacks = Counter()
        for line in folded.splitlines():
            stack, count = line.rsplit(" ", 1)
            # Most tests ask only whether code was announced, and not which region it is in.
            stack = re.sub(r"\[unknown 0x[0-9a-f]+\]", "[unknown]", stack)
            self.stacks[tuple(stack.split(";"))] += int(count)
        self.total = sum(self.stacks.values())
        assert self.total == report["selected"] == sum(report["stacks"].values())

    def count(self, *frames, thread=None):
        """Samples whose stack has these frames, one straight after another."""
        return sum(
            count
            for stack, count in self.stacks.items()
            if thread in (None, stack[0])
            and any(stack[i : i + len(frames)] == frames for i in range(1, len(stack)))
        )

    def function(self, name):
        (found,) = [entry for entry in self.report["functions"] if entry["name"] == name]
        return found

    def assert_shares(self, expected, thread=None, slack=0.0):
        """These functions take nearly all the time, in these shares."""
        own = self.where(DEFERRED_KERNEL_WORK.isdisjoint)
        counts = {name: own.count(name, thread=thread) for name in expected}
        total = sum(counts.values())
        everything = sum(n for stack, n in own.stacks.items() if thread in (None, stack[0]))
        assert total >= 0.8 * everything > 0, self.stacks.most_common(5)
        for name, share in expected.items():
            assert_share(counts[name], total, share, slack)

    def assert_callers(self, *frames):
        """At least 99% of the last frame's samples are complete, and have these callers."""
        leaf = self.count(frames[-1])
        assert leaf >= 50, self.stacks.most_common(5)
        assert self.only_complete().count(*frames) >= 0.99 * leaf, self.stacks.most_common(5)

    def where(self, condition):
        narrowed = copy.copy(self)
        narrowed.stacks = Counter({s: n for s, n in self.stacks.items() if condition(s)})
        return narrowed

    def only_complete(self):
        return self.where(lambda stack: stack[1:2] not in [("[broken]",), ("[truncated]",)])

    def stopping_in(self, *names):
        """Only the samples whose innermost frame is one of these."""
        return self.where(lambda stack: stack[-1] in names)

    def count_incomplete(self, name, marks=("[broken]", "[truncated]")):
        return sum(n for stack, n in self.stacks.items() if name in stack and stack[1] in marks)


def assert_share(count, total, share, slack=0.0):
    """Within four standard deviations of a binomial count."""
    assert total >= 200
    tolerance = 4 * math.sqrt(share * (1 - share) / total) + slack
    assert abs(count / total - share) <= tolerance, (count, total, share)


def remedy(profile, problem, choice=0):
    """The words that the warning about this problem puts between backquotes."""
    (warning,) = [each for each in profile.report["warnings"] if problem in each]
    return re.findall("`(.*?)`", warning)[choice].split()


def missing(what):
    """In CI everything is installed, so nothing may be skipped for want of it."""
    (pytest.fail if os.environ.get("JITSCOPE_TEST_ALL") else pytest.skip)(f"{what} is missing")


def need_unprivileged_profiling():
    """Asks the kernel itself, so that no fault of jitscope's can pass for the machine's."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        (pytest.fail if IN_CI else pytest.skip)("kernel.perf_event_paranoid is above 2")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(program)


def node_tool(name):
    path = TESTS.parent / "build/node-tools/node_modules" / name
    return path if path.exists() else missing(f"npm's {name}")


def compile_c(js, output, source, *options):
    js.finish(js.spawn("gcc", "-O2", "-I", TESTS / "programs", *options, "-o", output, source))
    return js.directory / output


def line_of(path, mark):
    (number,) = [n for n, line in enumerate(Path(path).open(), 1) if line.endswith(f"{mark}\n")]
    return number


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_sampling(recorder, path):
    """The header is written before sampling begins, and all else after."""

    def has_records():
        return path.exists() and path.stat().st_size > FILE_HEADER_SIZE

    wait_until(lambda: recorder.poll() is not None or has_records())


def stat_fields(pid):
    """Those after the name."""
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()


def state_of(pid):
    return stat_fields(pid)[0]


def wait_until_idle(pid):
    def is_idle():
        before = cpu_seconds(pid)
        time.sleep(0.2)
        return cpu_seconds(pid) == before and state_of(pid) == "S"

    wait_until(is_idle)


def cpu_seconds(pid):
    fields = stat_fields(pid)
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_for(pid, seconds):
    """Returns once it has used this much more CPU time."""
    end = cpu_seconds(pid) + seconds * SLOWNESS
    wait_until(lambda: cpu_seconds(pid) > end)


def child_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children")
    wait_until(lambda: children.read_text())
    return int(children.read_text().split()[0])


def files_in_tmp():
    """Names with their times, so that a file counts as new once it is written again."""
    found = set()
    for entry in os.scandir("/tmp"):
        with contextlib.suppress(FileNotFoundError):
            found.add((entry.name, entry.stat(follow_symlinks=False).st_mtime_ns))
    return found


class Jitscope:
    def __init__(self, build, directory, unwind):
        self.unwind = unwind
        self.build = build
        self.directory = directory
        self.binary = build / "jitscope"
        self.user = None
        self.started = []
        self.pids = set()
        # An earlier process may have had one of those pids.
        self.older_files = files_in_tmp()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(directory),
            "ASAN_OPTIONS": "exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
        }

    def program(self, name):
        """A copy of a test program, which any user can run and a test may change."""
        path = self.directory / "bin" / name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            source = TESTS / "programs" / name
            shutil.copy(source if source.exists() else self.build / "tests" / name, path)
        return str(path)

    def drop_privileges(self, user=NOBODY):
        if os.geteuid() == 0:
            self.binary = Path(shutil.copy(self.binary, self.directory))
            self.user = user

    def spawn(self, *command, **options):
        defaults = dict(cwd=self.directory, env=self.environment, text=True, errors="replace")
        defaults.update(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if self.user:
            defaults.update(user=self.user, group=self.user, extra_groups=[])
        process = subprocess.Popen(
            [str(word) for word in command], start_new_session=True, **{**defaults, **options}
        )
        self.started.append(process)
        self.pids.add(process.pid)
        return process

    def start(self, *arguments, **options):
        return self.spawn(self.binary, *arguments, **options)

    def finish(self, process, status=0, stdin=None):
        stdout, stderr = process.communicate(stdin, timeout=TIMEOUT)
        stderr = stderr or ""
        if "allows no profiling without privileges" in stderr:
            need_unprivileged_profiling()
        assert "Sanitizer" not in stderr and "runtime error" not in stderr, stderr
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def run(self, *arguments, status=0, stdin=None, **options):
        return self.finish(self.start(*arguments, **options), status, stdin)

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--json", status=status).stdout)

    def load(self, *options):
        report = self.json("report", *options, "--group-by", "process")
        self.pids.update(group["pid"] for group in report["groups"])
        return Profile(report, self.run("export", "--format", "folded", *options).stdout)

    def record(self, *command, unwind=None, options=(), **run_options):
        # 4,000 samples in a second of CPU time put four standard deviations under 3 points.
        options = ["-F", 4000 // SLOWNESS, "--unwind", unwind or self.unwind, *options]
        environment = {**self.environment, "WORKLOAD_SLOWNESS": str(SLOWNESS)}
        run_options.setdefault("env", environment)
        self.recording = self.run("record", *options, "--", *command, **run_options)
        return self.load()

    def record_jit(self, unwind=None, options=(), **settings):
        words = [f"{key.replace('_', '-')}={value}" for key, value in settings.items()]
        command = [self.program("testjit"), "seconds=0.4", *words]
        return self.record(*command, unwind=unwind, options=options)

    def start_attached(self, pid, *options):
        """Returns once it is sampling."""
        recorder = self.start("record", "--unwind", self.unwind, *options, "-p", pid)
        wait_for_sampling(recorder, self.directory / "jitscope.data")
        return recorder

    def record_for_cpu_time(self, pid, seconds):
        recorder = self.start_attached(pid, "-F", 4000)
        start = cpu_seconds(pid)
        wait_until(lambda: cpu_seconds(pid) > start + seconds)
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)

    def new_in_tmp(self, names):
        patterns = [name.format(pid) for name in names for pid in self.pids]
        in_tmp = [name for name, _ in files_in_tmp() - self.older_files]
        return [Path("/tmp", n) for each in patterns for n in fnmatch.filter(in_tmp, each)]

    def runtimes_files(self):
        """The maps, dumps and logs of the processes that have been seen."""
        names = ["perf-{}.map", "perfinfo-{}.map", "jit-{}.dump", "jit-*-{}-*"]
        found = [*self.directory.rglob("jit-*"), *self.directory.rglob("isolate-*")]
        return found + self.new_in_tmp(names)

    def leftovers(self):
        return sorted(path.name.split("-")[0] for path in self.runtimes_files())

    def clean_up(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            for stream in (process.stdin, process.stdout, process.stderr):
                if stream:
                    stream.close()
        # A killed JVM or .NET leaves these, in the way of the next process with its pid.
        sockets = [".java_pid{}", "dotnet-diagnostic-{}-*", "clr-debug-pipe-{}-*"]
        for path in self.runtimes_files() + self.new_in_tmp(sockets):
            if path.parent == Path("/tmp") and not path.is_dir():
                path.unlink(missing_ok=True)
