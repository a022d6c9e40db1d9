"""Node, read from outside: each version, launched and attached."""

import signal
import statistics
import subprocess
import time

from harness import ROOT, Bench
from nodes import Program, real_programs, versions

WAYS = ("launched", "attached")
WORKLOAD = ROOT / "tests/programs/node/inlined.js"
LIBRARY = WORKLOAD.with_name("inlined_library.js")


def split(bench: Bench) -> None:
    hot_line = [text.endswith("// HOT") for text in LIBRARY.read_text().splitlines()].index(True)
    for name, node in versions():
        for how in WAYS:
            Program("", [str(WORKLOAD), "6"]).record(bench, how, [node], [])
            stacks = bench.folded("--frames", "language")
            hot, cold = (sum(n for s, n in stacks.items() if f in s) for f in ("hot", "cold"))
            chains = (";drive;repeat;callsHot;hot", ";drive;repeat;callsCold;cold")
            true = sum(n for s, n in stacks.items() if any(c in ";".join(s) for c in chains))
            groups = bench.json("report", "--group-by", "line", "--frames", "language")["groups"]
            rows = [each for each in groups if each["function"] == "hot"]
            on_line = sum(each["self"] for each in rows if each["line"] == hot_line + 1)
            figures = (
                hot / (hot + cold),
                true / (hot + cold),
                on_line / sum(r["self"] for r in rows),
            )
            bench.show(
                f"75/25 workload, {name}, {how}",
                "{:.1%} hot, {:.1%} with true callers, {:.1%} on the loop's line".format(*figures),
                "3 points, 99%, 95%",
                abs(figures[0] - 0.75) <= 0.03 and figures[1] >= 0.99 and figures[2] >= 0.95,
            )


def named_and_complete(bench: Bench) -> tuple[float, float]:
    in_language, everything = bench.folded("--frames", "language"), bench.folded()
    named = sum(n * sum(not f.startswith("[") for f in s[1:]) for s, n in in_language.items())
    marks = ("[unknown]", "Builtins_InterpreterEntryTrampoline")
    unnamed = sum(n * sum(frame in marks for frame in s) for s, n in everything.items())
    return (
        named / (named + unnamed),
        bench.json("report")["stacks"]["complete"] / everything.total(),
    )


def programs(bench: Bench) -> None:
    for program in real_programs(bench):
        for name, node in versions():
            figures = []
            for how in WAYS:
                program.record(bench, how, [node], [])
                figures.append(named_and_complete(bench))
            bench.show(
                f"{program.name}, {name}",
                "; ".join(
                    f"{how}, {named:.2%} named and {complete:.2%} complete"
                    for how, (named, complete) in zip(WAYS, figures)
                ),
                "99%, 99%",
                min(min(pair) for pair in figures) >= 0.99,
            )


def time_to_first_name(bench: Bench, pid: int) -> float:
    """From starting jitscope. The profile's clock is placed by its end, which is seen to the ms."""
    began = time.monotonic()
    command = bench.jitscope("record", "-p", str(pid))
    with subprocess.Popen(command, cwd=bench.directory, stderr=subprocess.DEVNULL) as recorder:
        time.sleep(0.5)
        ended = time.monotonic()
        recorder.send_signal(signal.SIGINT)
    start_up = ended - began - float(bench.json("report")["duration_ns"]) / 1e9
    for milliseconds in range(1, 500):
        stacks = bench.folded("--frames", "language", "--time", f",{milliseconds / 1000}")
        if any("drive" in stack for stack in stacks):
            return max(start_up, 0) + milliseconds / 1000
    return float("inf")


def large_heap(bench: Bench) -> None:
    script = f"""
        globalThis.kept = Array.from({{length: 130}}, () => new Array(1e6).fill(0.5));
        console.log(process.memoryUsage().heapUsed);
        process.argv[2] = 100;
        require({str(WORKLOAD)!r});"""
    for name, node in versions():
        command = [node, "--max-old-space-size=4096", "-e", script]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            size = int(process.stdout.readline())
            time.sleep(1)
            seconds = statistics.median(time_to_first_name(bench, process.pid) for _ in range(5))
            process.kill()
        bench.show(
            f"First named sample after attaching to {name} with a heap of {size / 1e9:.1f} GB",
            f"{seconds * 1000:.0f} ms",
            "100 ms",
            seconds <= 0.1,
        )
