"""Recording five runtimes at once at a low rate, by their pids and as part of a whole machine."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from harness import ROOT, WITHOUT_ROOT, Bench, Command
from jvm import SOURCE
from long_run import cpu_seconds, megabytes

PROGRAMS = ROOT / "tests/programs"
FOR_EVER = "9999"
SETTLING_SECONDS, SECONDS = 10, 60
GUEST_MINUTES = 8


@contextmanager
def running(bench: Bench, command: Command) -> Iterator[int]:
    with subprocess.Popen(command, cwd=bench.directory, stdout=subprocess.DEVNULL) as process:
        try:
            yield process.pid
            assert process.poll() is None, command
        finally:
            process.terminate()


def start_runtimes(bench: Bench, stack: ExitStack, user: Command) -> list[int]:
    bench.clear()
    bench.output(["javac", "--release", "8", "-d", ".", str(SOURCE)])
    bench.open_to_all()
    commands = [
        ["node", str(PROGRAMS / "split.js")],
        ["java", "example.Work", "split"],
        [sys.executable, str(PROGRAMS / "split.py")],
        ["ruby", str(PROGRAMS / "split.rb")],
        ["php", str(PROGRAMS / "split.php")],
    ]
    return [stack.enter_context(running(bench, [*user, *each, FOR_EVER])) for each in commands]


def by_pid(bench: Bench) -> None:
    users: dict[str, Command] = {"as root": [], "without root": WITHOUT_ROOT}
    for name, user in users.items():
        with ExitStack() as stack:
            pids = ",".join(map(str, start_runtimes(bench, stack, user)))
            time.sleep(SETTLING_SECONDS)
            record = bench.jitscope("record", "-q", "-F", "99", "-p", pids)
            recorder = stack.enter_context(running(bench, [*user, *record]))
            time.sleep(SETTLING_SECONDS)
            start = cpu_seconds(recorder)
            time.sleep(SECONDS)
            share, size = (cpu_seconds(recorder) - start) / SECONDS, megabytes(recorder, "VmRSS")
        bench.show(
            f"Five runtimes by `-p` at 99 Hz, {name}",
            f"{share:.2%} of one core, after {start:.2f} s to begin; {size:.0f} MB",
            "1%",
            share < 0.01,
        )


def whole_machine(bench: Bench) -> None:
    if "JITSCOPE_TEST_GUEST" not in os.environ:
        again = [sys.executable, "-B", sys.argv[0], "--build", str(bench.build), "whole-machine"]
        guest = [str(ROOT / "tools/vmtest"), "env", f"PATH={os.environ['PATH']}", *again]
        bench.missed += subprocess.run(guest).returncode != 0
        return
    with ExitStack() as stack:
        start_runtimes(bench, stack, [])
        stack.enter_context(running(bench, ["sh", "-c", "while :; do ls /; sleep 0.1; done"]))
        time.sleep(SECONDS)
        record = bench.jitscope("record", "-q", "-a", "-F", "99", "--rotate", "30", "--keep", "4")
        recorder = stack.enter_context(running(bench, record))
        sizes = []
        for _ in range(GUEST_MINUTES):
            time.sleep(60)
            sizes.append(megabytes(recorder, "VmRSS"))
        peak = megabytes(recorder, "VmHWM")
    bench.show(
        "The whole machine at 99 Hz, with five runtimes and a stream of short processes",
        f"{sizes[1]:.0f} MB after two minutes, {sizes[-1]:.0f} MB after {GUEST_MINUTES}, and "
        f"{peak:.0f} MB at most",
        "150 MB, flat",
        peak < 150 and sizes[-1] <= 1.1 * sizes[1],
    )
