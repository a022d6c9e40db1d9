"""The CPU time of real programs and their profiler together, beside the other profilers."""

import os
import statistics
from dataclasses import dataclass, field
from pathlib import Path

import cpython
import jvm
from harness import Bench, Command
from overhead import perf, tsc_command

ROUNDS = 5
RATE = 999  # jitscope's default
ALONE, FLOOR = "alone", "perf with no stacks"
OURS: dict[str, list[str]] = {"jitscope": [], "jitscope with `dwarf`": ["--unwind", "dwarf"]}


@dataclass
class Contender:
    profiler: Command
    program: Command
    totals: list[float] = field(default_factory=list)
    in_program: list[float] = field(default_factory=list)

    def run(self, bench: Bench) -> None:
        total, in_program = bench.total_and_program_time(self.profiler, self.program)
        self.totals.append(total)
        self.in_program.append(in_program)


def race(bench: Bench, program: Command, peers: dict[str, Contender]) -> dict[str, Contender]:
    everyone = {
        ALONE: Contender([], program),
        **{n: Contender(bench.jitscope("record", *o, "--"), program) for n, o in OURS.items()},
        FLOOR: Contender(perf(rate=RATE)(bench), program),
        **peers,
    }
    for turn in range(ROUNDS):
        for contender in list(everyone.values())[:: 1 if turn % 2 else -1]:
            contender.run(bench)
    return everyone


def compare(bench: Bench, title: str, program: Command, peers: dict[str, Contender]) -> None:
    everyone = race(bench, program, peers)
    alone = statistics.median(everyone.pop(ALONE).totals)
    ratios = {name: statistics.median(each.totals) / alone for name, each in everyone.items()}
    for name, each in everyone.items():
        low, high = min(each.totals) / alone, max(each.totals) / alone
        text = f"{ratios[name]:.2f} ({low:.2f} to {high:.2f})"
        if name not in OURS:
            bench.show(f"{title}, {alone:.1f} s, {name}", text, "", True)
            continue
        own = statistics.median(a / b - 1 for a, b in zip(each.totals, each.in_program))
        bench.show(
            f"{title}, {alone:.1f} s, {name}",
            f"{text}; the recorder takes {own:.1%} of the program's time",
            "1.10, below the peers, 4%",
            ratios[name] <= min(1.1, *(ratios[peer] for peer in peers)) and own <= 0.04,
        )


def node_peers(bench: Bench, command: Command) -> dict[str, Contender]:
    node, *arguments = command
    flags = ["--perf-prof", "--interpreted-frames-native-stack"]
    return {
        "`perf -g` with Node's flags": Contender(
            perf("-g", "-k", "mono", rate=RATE)(bench), [node, *flags, *arguments]
        ),
        "`--cpu-prof`": Contender([], [node, "--cpu-prof", *arguments]),
    }


def tsc(bench: Bench) -> None:
    bench.clear()
    node, script, *_ = tsc_command()
    declarations = str(Path(script).with_name("typescript.d.ts"))
    command = [node, script, "--noEmit", "--target", "es2022", declarations]
    compare(bench, "tsc", command, node_peers(bench, command))


def javac(bench: Bench) -> None:
    command = jvm.javac_command(bench, next(iter(jvm.homes().values())))
    flag = "-J-XX:StartFlightRecording=settings=profile,filename=flight.jfr"
    compare(bench, "javac", command, {"the flight recorder": Contender([], [*command, flag])})


def black(bench: Bench) -> None:
    bench.clear()
    os.environ["BLACK_CACHE_DIR"] = str(bench.directory)
    tools = cpython.peers()
    source = str(tools.parent / "lib/python3.12/argparse.py")
    command = [str(tools / "python3"), "-m", "black", "-q", "--diff", source]
    # py-spy's status is not 0 if the program ends during a sample.
    spy = ["sh", "-c", '"$@"; test -s peer', "-", str(tools / "py-spy"), "record", "-r", str(RATE)]
    # At this rate, its default of stopping the program for each sample leaves it no time to run.
    peer = Contender([], [*spy, "--nonblocking", "-f", "raw", "-o", "peer", "--", *command])
    compare(bench, "Black", command, {"`py-spy --nonblocking`": peer})


def short_node(bench: Bench) -> None:
    bench.clear()
    command = [*tsc_command()[:2], "--help"]
    everyone = race(bench, command, node_peers(bench, command))
    alone = statistics.median(everyone.pop(ALONE).totals)
    for name, each in everyone.items():
        added = statistics.median(each.totals) - alone
        low, high = min(each.totals) - alone, max(each.totals) - alone
        bench.show(
            f"`tsc --help`, {alone:.2f} s, {name}",
            f"{added:.2f} s more ({low:.2f} to {high:.2f})",
            "0.08 s" if name in OURS else "",
            added <= 0.08 or name not in OURS,
        )


def whole_cost(bench: Bench) -> None:
    for measure in tsc, javac, black, short_node:
        measure(bench)
