"""A command that runs out of memory gives its whole result, or says so. It never crashes.

The sanitised build is left out: it needs terabytes of address space, and has its own allocator.
"""

import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import TESTS, TIMEOUT, child_of, need
from terminal import Terminal

pytestmark = pytest.mark.usefixtures("one_build")

FIXTURE = TESTS / "fixtures/version1.data"
MESSAGE = re.compile(r"jitscope: error: out of memory\. .*`ulimit -v`.*\n")
MOST_FAILURES = 40
STEPS = 12
ENOUGH_KIB = 1 << 20
# libdw does not survive the failure of some of its own allocations. jitscope keeps it away from a
# limit, but cannot foresee one that is made to fail.
WITHOUT_LIBDW = "--no-debug-info"

VIEWS = [
    "report --full",
    "report --json --top-down --bottom-up --group-by line --function a",
    "report -i *.data",
    "annotate first",
    "annotate --json",
    "diff --svg out jitscope.data other.data",
    "view --no-open -o out",
    *(f"export --format {name} -o out" for name in ("folded", "pprof", "firefox", "svg", "html")),
]


class Command:
    """Runs one command line again and again, with less memory than it wants."""

    def __init__(self, js, *arguments):
        self.js = js
        self.words = [str(word) for word in (js.binary, *arguments)]
        self.path = js.directory / "out"
        js.environment["LC_ALL"] = "C.UTF-8"

    def run(self, words, **variables):
        self.path.unlink(missing_ok=True)
        environment = {**self.js.environment, **variables}
        options = dict(cwd=self.js.directory, env=environment, stdin=subprocess.DEVNULL)
        result = subprocess.run(words, capture_output=True, timeout=TIMEOUT, **options)
        result.stderr = result.stderr.decode()
        result.file = self.path.read_bytes() if self.path.exists() else None
        return result

    def limited(self, kib):
        return self.run(["sh", "-c", f'ulimit -S -v {kib}; exec "$@"', "sh", *self.words])

    def failing(self, number):
        shim = self.js.build / "tests/libfailing_malloc.so"
        return self.run(self.words, LD_PRELOAD=shim, FAIL_ALLOCATION=str(number))

    def with_failures(self):
        """Single allocations fail, and then all from one on. Both are spread over the run."""
        count = int(re.search(r"allocations: (\d+)", self.failing(0).stderr)[1])
        for number in range(1, count + 1, count // MOST_FAILURES + 1):
            yield self.failing(number)
        for number in range(count, 0, -(4 * count // MOST_FAILURES + 1)):
            yield self.failing(f"{number}+")

    def with_limits(self):
        """From what loading the program takes, to what the command does."""
        low = least_limit(Command(self.js, "--version"), 0, [])
        results = []
        high = least_limit(self, low, results)
        return results + [self.limited(low + (high - low) * i // STEPS) for i in range(STEPS)]


def least_limit(command, low, results):
    """Keeps the results on the way, most of which are near where memory only just runs out."""

    def is_enough(kib):
        results.append(command.limited(kib))
        return results[-1].returncode == 0

    high = low + 8192
    while not is_enough(high):
        assert high < ENOUGH_KIB, results[-1]
        low, high = high, 2 * high
    while high - low > 64:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high + 64  # the layout varies a little from run to run


def assert_whole_or_refused(command, results, content=lambda result: result.file):
    whole = command.run(command.words)
    assert whole.returncode == 0, whole.stderr
    expected = whole.stdout, content(whole)
    results = list(results)
    for result in results:
        assert result.returncode or (result.stdout, content(result)) == expected, result.args
    refusals = [result for result in results if result.returncode]
    assert refusals
    for result in refusals:
        assert result.returncode == 1, result
        errors = [line for line in result.stderr.splitlines(True) if "error" in line]
        assert len(errors) == 1 and MESSAGE.fullmatch(errors[0]), result
        assert result.file is None or content(result) in (None, expected[1])


@pytest.mark.parametrize("line", VIEWS)
def test_views_and_exports(js, line):
    shutil.copy(FIXTURE, js.directory / "jitscope.data")
    shutil.copy(FIXTURE, js.directory / "other.data")
    command = Command(js, *line.split())
    assert_whole_or_refused(command, [*command.with_failures(), *command.with_limits()])


def test_a_large_page_is_never_cut_short(js):
    js.run("record", "-F", 10000, "--", js.program("testjit"), "scenario=many", "count=5000")
    command = Command(js, "export", "--format", "html", "-o", "out")
    # These are the allocations with which a part of the page grows.
    js.environment["FAIL_LEAST_SIZE"] = "200000"
    assert_whole_or_refused(command, [*command.with_failures(), *command.with_limits()])


@pytest.mark.parametrize("options", ["--lines", "--json"])
def test_inspect(js, options):
    js.environment.update(JITSCOPE_OUTPUT="jitdump", JITSCOPE_DIRECTORY=js.directory)
    loaded = js.build / "tests/libloaded_object.so"
    js.finish(js.spawn(js.program("object_loader"), "library", 0, loaded))
    (dump,) = js.directory.rglob("jit-*.dump")
    command = Command(js, "inspect", options, dump)
    assert_whole_or_refused(command, [*command.with_failures(), *command.with_limits()])


def test_import(js):
    need("perf")
    perf = ["perf", "record", "-qzNg", "-k", "mono", "-e", "cpu-clock:u", "--no-bpf-event"]
    js.finish(
        js.spawn(*perf, "-o", "perf.data", js.program("testjit"), "seconds=0.05", "lines=true")
    )
    arguments = ["import", "-q", "-o", "out", "perf.data"]

    def content(result):
        """None for a profile that does not open, or that warns of what it lacks."""
        (js.directory / "kept.data").write_bytes(result.file)
        shown = command.run([js.binary, "report", "--full", "-i", "kept.data"])
        is_flawed = shown.returncode or re.search(b"file is incomplete|memory", shown.stdout)
        return None if is_flawed else shown.stdout

    command = Command(js, *arguments)
    assert_whole_or_refused(command, command.with_limits(), content)
    command = Command(js, *arguments, WITHOUT_LIBDW)
    assert_whole_or_refused(command, command.with_failures(), content)


def test_record(js):
    script = 'ulimit -S -v unlimited; exec "$0" seconds=0.01'
    rest = ["-o", "out", "--", "sh", "-c", script, js.program("testjit")]
    results = Command(js, "record", *rest).with_limits()
    results += Command(js, "record", WITHOUT_LIBDW, *rest).with_failures()
    for result in results:
        assert result.returncode in (0, 125), result
        if result.returncode:
            assert "memory" in result.stderr, result
        else:
            (js.directory / "jitscope.data").write_bytes(result.file)
            js.load()
    assert {result.returncode for result in results} == {0, 125}


def test_top_restores_the_terminal_and_stops_its_recorder(js):
    """The limit is lowered under the viewer alone, which then has larger files to read."""
    target = [js.program("testjit"), "scenario=churn", "seconds=600"]
    script = 'echo $$ >pid; stty -g >before; "$@"; status=$?; stty -g >after; exit $status'
    terminal = Terminal(js, "sh", "-c", script, "sh", js.binary, "top", "-F", 10000, *target)
    terminal.wait_for("Live: ")
    viewer = child_of(int((js.directory / "pid").read_text()))
    recorder = child_of(viewer)
    js.pids.add(child_of(recorder))
    resource.prlimit(viewer, resource.RLIMIT_AS, (1, 1))
    terminal.wait_for("out of memory", "status 1", gone=["Live: "])
    assert (js.directory / "before").read_text() == (js.directory / "after").read_text()
    assert not Path(f"/proc/{recorder}").exists() and not list(js.directory.glob("jitscope*"))
