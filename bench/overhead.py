"""What a sample costs at 10 kHz, and how deep and how busy each mode can go."""

import os
import shutil
import statistics
from typing import Callable

from harness import ROOT, Bench, Command
from jvm import homes, javac_command

RATE = 10_000
Profiler = Callable[[Bench], Command]


def perf(*options: str, rate: int = RATE) -> Profiler:
    common = ["-o", "perf.data", "--no-bpf-event", "-N", "-B", "-e", "cpu-clock", "-F", str(rate)]
    return lambda bench: bench.perf("record", *common, *options, "--")


def ours(mode: str) -> Profiler:
    return lambda bench: bench.jitscope("record", "-q", "-F", str(RATE), "--unwind", mode, "--")


FLOOR = perf()


def lost_and_spent(bench: Bench, profiler: Command, program: str, seconds: int) -> float:
    """The time that the target lost, and the profiler's own. Each has a CPU to itself."""
    first, *_, last = sorted(os.sched_getaffinity(0))
    target = ["taskset", "-c", str(last), bench.program(program), str(seconds), "30"]
    for name in ("perf.data", "jitscope.data"):
        (bench.directory / name).unlink(missing_ok=True)
    output, total = bench.output_and_cpu_time(["taskset", "-c", str(first), *profiler, *target])
    lost, own = (float(word) for word in output.split())
    return lost + total - own


def sample_cost(bench: Bench) -> None:
    contenders: dict[str, tuple[Profiler, str]] = {
        "none": (lambda _: [], "interrupted"),
        "floor": (FLOOR, "interrupted"),
        "bpf": (ours("bpf"), "interrupted"),
        "perf -g": (perf("-g"), "interrupted_fp"),
        "dwarf": (ours("dwarf"), "interrupted"),
        "perf dwarf": (perf("--call-graph", "dwarf"), "interrupted"),
    }
    bench.clear()
    runs: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(5):
        for name, (profiler, program) in contenders.items():
            # The difference leaves out the cost of starting and stopping.
            short, long = (lost_and_spent(bench, profiler(bench), program, s) for s in (1, 5))
            runs[name].append((long - short) / (4 * RATE) * 1e6)
    cost = {name: statistics.median(runs[name]) - statistics.median(runs["none"]) for name in runs}
    floor = cost["floor"]
    bench.show(
        "A sample 30 calls deep, `bpf`",
        f"{cost['bpf']:.1f} µs: {cost['bpf'] / floor:.2f} times the floor of {floor:.1f} µs; "
        f"perf -g {cost['perf -g']:.1f} µs",
        "1.25, below perf -g",
        cost["bpf"] <= 1.25 * floor and cost["bpf"] < cost["perf -g"],
    )
    bench.show(
        "The same, `dwarf`",
        f"{cost['dwarf']:.1f} µs against {cost['perf dwarf']:.1f} µs for perf's 8 KB copies",
        "no more",
        cost["dwarf"] <= cost["perf dwarf"],
    )


def real_program(bench: Bench, name: str, command: Command, rounds: int) -> None:
    totals: dict[Profiler, list[float]] = {FLOOR: [], ours("bpf"): []}
    own: dict[Profiler, list[float]] = {profiler: [] for profiler in totals}
    for turn in range(rounds):
        for profiler in list(totals)[:: 1 if turn % 2 else -1]:
            total, target = bench.total_and_program_time(profiler(bench), command)
            totals[profiler].append(total)
            own[profiler].append(total - target)
    report = bench.json("report")
    scale = 1e6 / report["samples"]
    extra = sorted(scale * (b - a) for a, b in zip(*totals.values()))
    own_extra = statistics.median(scale * (b - a) for a, b in zip(*own.values()))
    complete = report["stacks"]["complete"] / report["samples"]
    bench.show(
        f"{name}, `bpf`",
        f"{statistics.median(extra):.1f} µs over the floor ({extra[0]:.1f} to {extra[-1]:.1f}), "
        f"{own_extra:.1f} of it in the recorder; {complete:.1%} complete, "
        f"{report['copied'] / report['samples']:.1%} copied",
        "5 µs, 99%",
        statistics.median(extra) <= 5 and complete >= 0.99,
    )


def tsc_command() -> Command:
    """TypeScript's compiler reads its own code."""
    tsc = str(ROOT / "build/node-tools/node_modules/typescript/lib/tsc.js")
    return [shutil.which("node") or "node", tsc, "--noEmit", "--allowJs", "--target", "es2022", tsc]


def real_programs(bench: Bench) -> None:
    bench.clear()
    source = str(ROOT / "tests/programs/inlined.c")
    bench.output(["gcc", "-E", "-o", "input.i", source])
    cc1 = bench.output(["gcc", "-print-prog-name=cc1"]).strip()
    real_program(bench, "gcc's cc1", [cc1, "-quiet", "-O2", "-g", "input.i", "-o", "/dev/null"], 5)

    real_program(bench, "Node running tsc", tsc_command(), 3)

    name, home = next(iter(homes().items()))
    real_program(bench, f"javac, {name}", javac_command(bench, home), 3)


def completeness(bench: Bench, name: str, command: Command) -> None:
    shares = []
    for mode in ("bpf", "dwarf") if "1,000" not in name else ("bpf",):
        bench.output(bench.jitscope("record", "--unwind", mode, "--", *command))
        report = bench.json("report")
        shares.append((mode, report["stacks"]["complete"] / report["samples"]))
    text = ", ".join(f"{share:.1%} complete with `{mode}`" for mode, share in shares)
    bench.show(name, text, "99%", all(share >= 0.99 for _, share in shares))


def hard_stacks(bench: Bench) -> None:
    bench.clear()
    deep = [bench.program("interrupted"), "5", "1000", "large"]
    completeness(bench, "1,000 calls deep, in 256 KB", deep)
    for frames in ("plain", "traceable"):
        jit = [bench.program("testjit"), f"frames={frames}", "seconds=3"]
        completeness(bench, f"Test JIT without unwind data, {frames} frames", jit)
    source = str(ROOT / "tests/programs/llvm_workload.c")
    bare = ["-fomit-frame-pointer", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    bench.output(["clang-19", "-O2", *bare, "-S", "-emit-llvm", "-o", "w.ll", source])
    lli = ["env", f"JITDUMPDIR={bench.directory}", "lli-19", "--jit-kind=mcjit", "w.ll", "3"]
    completeness(bench, "`lli --jit-kind=mcjit` without unwind data", lli)


def losses(bench: Bench) -> None:
    spinner = f"{bench.program('interrupted_fp')} 5 30"
    everywhere = " & ".join([spinner] * len(os.sched_getaffinity(0))) + "; wait"
    lost, skipped, total = {}, 0, 0
    for mode in ("bpf", "dwarf", "fp"):
        bench.output([*ours(mode)(bench), "sh", "-c", everywhere])
        report = bench.json("report")
        lost[mode] = report["lost"]
        skipped += report["skipped"]
        total += report["samples"]
    text = ", ".join(f"{count} with `{mode}`" for mode, count in lost.items())
    text += f"; the kernel skipped {skipped} of {total:,}"
    bench.show("Samples lost at 10 kHz with every core busy", text, "0", not any(lost.values()))
    (start_up,) = bench.take_turns(11, [bench.jitscope("record", "--unwind", "bpf", "true")])
    milliseconds = start_up.seconds * 1000
    bench.show(
        "`record --unwind bpf true`", f"{milliseconds:.0f} ms", "100 ms", milliseconds <= 100
    )
