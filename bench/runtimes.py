"""Each runtime's 75/25 workload, what Bun and Erlang add to a profile, and a very large map."""

import os
import random
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Callable

from harness import ROOT, Bench

MAP_SIZE = 250_000_000
ROUNDS = 5
PROGRAMS = ROOT / "tests/programs"
Stack = tuple[str, ...]


def runtimes(bench: Bench) -> None:
    figures = bench.directory / "figures"
    figures.write_text("")
    test = f"{ROOT}/tests/e2e/test_runtimes.py::test_the_split_behind_a_wrapper_script"
    environment = {**os.environ, "JITSCOPE_TEST_FIGURES": str(figures)}
    command = [sys.executable, "-B", "-m", "pytest", test, "--build", str(bench.build)]
    tests = subprocess.run(command, env=environment, capture_output=True, text=True)
    # A runtime whose test fails writes no figures.
    if tests.returncode != 0:
        failed = [line for line in tests.stdout.splitlines() if line.startswith(("FAIL", "ERROR"))]
        bench.show("75/25 workloads that failed", "; ".join(failed), "none", False)
    for line in figures.read_text().splitlines():
        name, *numbers = line.split()
        hot, named, called = map(float, numbers)
        bench.show(
            f"75/25 workload, {name}",
            f"{hot:.1%} hot, {named:.1%} named, {called:.1%} with true callers",
            "4 points, 98%, 97%",
            abs(hot - 0.75) <= 0.04 and named >= 0.98 and called >= 0.97,
        )
    conda = Path(os.environ.get("JITSCOPE_TEST_RUNTIMES", "/nonexistent"))
    if (bun := conda / "bun/bin/bun").exists():
        interpreted_frames(bench, bun)
    # Debian's Erlang is stripped, so its waiting has no name to count.
    if (erl := conda / "erlang/bin/erl").exists():
        busy_waiting(bench, erl)


def share(bench: Bench, counts: Callable[[Stack], bool], among: str = "") -> float:
    """Of the last recording's samples, or of those that pass through the function `among`."""
    stacks = {stack: n for stack, n in bench.folded().items() if not among or among in stack[1:]}
    return sum(n for stack, n in stacks.items() if counts(stack)) / sum(stacks.values())


def spread(shares: list[float]) -> str:
    return f"{statistics.median(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})"


def interpreted_frames(bench: Bench, bun: Path) -> None:
    nameless, in_bun, truncated = [], [], []
    for _ in range(ROUNDS):
        bench.output(bench.jitscope("record", str(bun), str(PROGRAMS / "split.js"), "1"))
        # Every call of `hot` but those of the warm-up comes from `drive`, which starts cold.
        nameless.append(share(bench, lambda stack: "drive" not in stack, among="hot"))
        in_bun.append(share(bench, lambda stack: stack[-1].startswith("[unknown bun")))
        truncated.append(share(bench, lambda stack: stack[1] == "[truncated]"))
    for figure, shares in [
        ("samples in `hot` whose outer caller is interpreted, and so has no name", nameless),
        ("samples in Bun's own code, which has no symbols", in_bun),
        ("truncated stacks", truncated),
    ]:
        bench.show(f"Bun for 1 s: {figure}", spread(shares), "none", True)


def busy_waiting(bench: Bench, erl: Path) -> None:
    bench.output([str(erl.with_name("erlc")), str(PROGRAMS / "split.erl")])
    naps = "[begin lists:sum(lists:seq(1, 5000)), timer:sleep(1) end || _ <- lists:seq(1, 1000)]"
    for figure, arguments in [
        ("the 75/25 workload", ["-run", "split", "main", "1"]),
        ("a process that wakes 1,000 times", ["-eval", f"{naps}, halt()."]),
    ]:
        shares = []
        for _ in range(ROUNDS):
            bench.output(bench.jitscope("record", str(erl), "-noshell", *arguments))
            shares.append(share(bench, lambda stack: "scheduler_wait" in stack))
        name = f"Erlang 29, {figure}: samples in waiting schedulers"
        bench.show(name, spread(shares), "none", True)


def write_map(path: Path) -> int:
    generator, size, count = random.Random(1), 0, 0
    with path.open("w") as file:
        while size < MAP_SIZE:
            address = 0x3000_0000_0000 + generator.randrange(1 << 18) * 0x4000
            for _ in range(32):
                name = f"JS:*handler{count} /app/lib/part{count % 999}.js:{count % 500}:9"
                size += file.write(f"{address:x} 1c0 {name}\n")
                address, count = address + 0x200, count + 1
    return count


def large_map(bench: Bench) -> None:
    bench.clear()
    with subprocess.Popen([bench.program("testjit"), "announce=none", "seconds=600"]) as target:
        path = Path(f"/tmp/perf-{target.pid}.map")
        try:
            count = write_map(path)
            record = bench.jitscope("record", "-q", "-d", "0.1", "-p", str(target.pid))
            (cost,) = bench.take_turns(5, [record])
        finally:
            target.kill()
            path.unlink(missing_ok=True)
    bench.show(
        f"Attaching for 0.1 s to a process with a 250 MB perf map of {count:,} lines",
        f"{cost.seconds:.2f} s and {cost.megabytes:.0f} MB in all",
        "2 s, 200 MB",
        cost.seconds < 2 and cost.megabytes < 200,
    )
