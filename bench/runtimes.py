"""Each runtime's 75/25 workload, which the tests share, and a very large perf map."""

import os
import random
import subprocess
import sys
from pathlib import Path

from harness import ROOT, Bench

MAP_SIZE = 250_000_000


def runtimes(bench: Bench) -> None:
    figures = bench.directory / "figures"
    test = f"{ROOT}/tests/e2e/test_runtimes.py::test_the_split_behind_a_wrapper_script"
    environment = {**os.environ, "JITSCOPE_TEST_FIGURES": str(figures)}
    command = [sys.executable, "-B", "-m", "pytest", test, "--build", str(bench.build)]
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL)
    for line in figures.read_text().splitlines():
        name, *numbers = line.split()
        hot, named, called = map(float, numbers)
        callers = "" if name.startswith(("php", "yjit")) else f", {called:.1%} with true callers"
        bench.show(
            f"75/25 workload, {name}",
            f"{hot:.1%} hot, {named:.1%} named{callers}",
            "4 points, 98%, 97%",
            abs(hot - 0.75) <= 0.04 and named >= 0.98 and called >= 0.97,
        )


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
