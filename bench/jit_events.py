"""Deoptimisations, pauses and allocations, beside each runtime's own log, and what they cost."""

import html
import re
import statistics
from collections import Counter

import jvm
import nodes
from harness import ROOT, Bench, Command
from overhead import tsc_command
from whole_cost import Contender, spread

ROUNDS = 7
Deoptimizations = Counter[tuple[str, str]]


def last_part(name: str) -> str:
    """The logs have a function's own name alone, and V8's may have none at all."""
    return name.split("(")[0].rsplit(".", 1)[-1]


def show_agreement(bench: Bench, title: str, theirs: Deoptimizations, pauses: list[float]) -> None:
    found = bench.json("compilations")
    names = {name for name, _ in theirs}
    ours = Counter(
        (name if (name := last_part(each["function"] or "?")) in names | {"?"} else "", reason)
        for each in found["deoptimizations"]
        for reason in [each["reason"] or "?"]
    )
    same, total = (ours & theirs).total(), theirs.total()
    invented = Counter({key: n for key, n in (ours - theirs).items() if "?" not in key}).total()
    bench.show(
        f"{title}: deoptimisations",
        f"{same:,} of {total:,} with the same function and reason, and {invented} others",
        "95%, and none",
        same >= 0.95 * total and not invented,
    )
    milliseconds = sum(each["duration_ns"] for each in found["pauses"]) / 1e6
    ratio = milliseconds / sum(pauses)
    bench.show(
        f"{title}: pauses",
        f"{len(found['pauses']):,} of {len(pauses):,}, with {ratio:.1%} of the time",
        "within 10%",
        abs(ratio - 1) <= 0.1,
    )


def against_v8(bench: Bench, name: str, node: str) -> None:
    bench.clear()
    command = [node, "--trace-deopt", "--trace-gc", *tsc_command()[1:]]
    log = bench.output(bench.jitscope("record", "--jit-events", "--", *command))
    pattern = r"\[bailout \(kind: \S+, reason: (.*?)\): begin.*?<JSFunction (.*?) ?\(sfi"
    theirs = Counter((last_part(name), why) for why, name in re.findall(pattern, log))
    pauses = re.findall(r"-> .*? MB, (?:pooled: .*? MB, )?([\d.]+) / [\d.]+ ms", log)
    show_agreement(bench, f"tsc on {name}", theirs, [float(each) for each in pauses])


def against_hotspot(bench: Bench, name: str, command: Command) -> None:
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=traps.xml"]
    options = [f"-J{flag}" for flag in [*flags, "-Xlog:gc:file=gc.log"]]
    bench.output(bench.jitscope("record", "--jit-events", "--", *command, *options))
    log = (bench.directory / "traps.xml").read_text(errors="replace")
    traps = re.findall(r"<uncommon_trap thread=.*? reason='(\w+)'(.*?)</uncommon_trap>", log, re.S)
    theirs = Counter(
        (html.unescape(re.findall(r"method='\S+ (\S+)", frames)[-1]), why) for why, frames in traps
    )
    pauses = re.findall(r"Pause .* ([\d.]+)ms", (bench.directory / "gc.log").read_text())
    show_agreement(bench, f"javac on {name}", theirs, [float(each) for each in pauses])


def against_logs(bench: Bench) -> None:
    for name, node in nodes.versions():
        if name != "Node 18":  # its deoptimisations are not all recorded
            against_v8(bench, name, node)
    for name, home in jvm.homes().items():
        against_hotspot(bench, name, jvm.javac_command(bench, home))


def allocations(bench: Bench) -> None:
    bench.clear()
    bench.output(["javac", "--release", "8", "-d", ".", str(ROOT / "tests/programs/Events.java")])
    for name, home in jvm.homes().items():
        command = ["sh", "-c", '"$@" </dev/null', "-", *bench.jitscope("record", "-e", "alloc")]
        output = bench.output([*command, str(home / "bin/java"), "example.Events", "allocate"])
        weights = {each["name"]: each["total_weight"] for each in bench.json("report")["functions"]}
        total = weights["example.Events.allocate"]
        share, ratio = weights["example.Events.makeBuffers"] / total, total / int(output.split()[1])
        bench.show(
            f"Allocations split 75/25 by bytes, {name}",
            f"{share:.1%}, and {ratio:.1%} of the true total",
            "within 3 points, and 10%",
            abs(share - 0.75) <= 0.03 and abs(ratio - 1) <= 0.1,
        )


def show_cost(bench: Bench, title: str, plain: Contender, other: Contender, goal: float) -> None:
    added = [a / b - 1 for a, b in zip(other.totals, plain.totals)]
    own = [
        (total - program) / program - (plain_total - plain_program) / plain_program
        for total, program, plain_total, plain_program in zip(
            other.totals, other.in_program, plain.totals, plain.in_program
        )
    ]
    bench.show(
        title,
        f"{spread(added, '+.1%')}; in the recorder {spread(own, '+.1%')}",
        f"{goal:.0%}",
        statistics.median(added) <= goal,
    )


def race(bench: Bench, program: Command, *options: Command) -> list[Contender]:
    everyone = [Contender(bench.jitscope("record", *each, "--"), program) for each in options]
    for turn in range(ROUNDS):
        for contender in everyone[:: 1 if turn % 2 else -1]:
            contender.run(bench)
    return everyone


def cost(bench: Bench) -> None:
    bench.clear()
    plain, watched = race(bench, tsc_command(), [], ["--jit-events"])
    show_cost(bench, "What `--jit-events` adds to recording tsc", plain, watched, 0.02)
    javac = jvm.javac_command(bench, next(iter(jvm.homes().values())))
    plain, watched, sampled = race(bench, javac, [], ["--jit-events"], ["-e", "cpu-clock,alloc"])
    show_cost(bench, "What `--jit-events` adds to recording javac", plain, watched, 0.02)
    show_cost(bench, "What `-e alloc` adds to recording javac", plain, sampled, 0.05)
