"""The CPU time of real programs and their profiler together, beside the other profilers."""

import os
import statistics
from dataclasses import dataclass, field
from pathlib import Path

import cpython
import csharp
import jvm
from harness import WITHOUT_ROOT, Bench, Command
from overhead import perf, tsc_command

ROUNDS = 5
RATE = 999  # jitscope's default
ALONE, FLOOR = "alone", "perf with no stacks"
PERF_FLAGS = ["--perf-prof", "--interpreted-frames-native-stack"]
OURS: dict[str, Command] = {"jitscope": [], "jitscope without root": WITHOUT_ROOT}


@dataclass
class Contender:
    profiler: Command
    program: Command
    totals: list[float] = field(default_factory=list)
    in_program: list[float] = field(default_factory=list)

    def run(self, bench: Bench) -> None:
        bench.open_to_all()
        total, in_program = bench.total_and_program_time(self.profiler, self.program)
        self.totals.append(total)
        self.in_program.append(in_program)


def race(
    bench: Bench, program: Command, peers: dict[str, Contender], rounds: int = ROUNDS
) -> dict[str, Contender]:
    record = bench.jitscope("record", "--")
    everyone = {
        ALONE: Contender([], program),
        **{name: Contender([*user, *record], program) for name, user in OURS.items()},
        FLOOR: Contender(perf(rate=RATE)(bench), program),
        **peers,
    }
    for turn in range(rounds):
        for contender in list(everyone.values())[:: 1 if turn % 2 else -1]:
            contender.run(bench)
    return everyone


def spread(values: list[float], form: str = ".2f") -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def show_costs(
    bench: Bench, title: str, everyone: dict[str, Contender], most_in_recorder: float
) -> None:
    def ratios(times: list[float]) -> list[float]:
        return [time / alone for time, alone in zip(times, everyone[ALONE].totals)]

    whole = {name: statistics.median(ratios(each.totals)) for name, each in everyone.items()}
    peers = [whole[name] for name in everyone if name not in (ALONE, FLOOR, *OURS)]
    floor = statistics.median(ratios(everyone[FLOOR].in_program))
    for name, each in list(everyone.items())[1:]:
        in_program = statistics.median(ratios(each.in_program))
        text = f"{spread(ratios(each.totals))}; the program itself {in_program:.2f}"
        if name not in OURS:
            bench.show(f"{title}, {name}", text, "", True)
            continue
        own = [total / program - 1 for total, program in zip(each.totals, each.in_program)]
        bench.show(
            f"{title}, {name}",
            f"{text}; the recorder {spread(own, '.1%')}",
            f"1.10 and below the peers; {floor + 0.02:.2f}; {most_in_recorder:.0%}",
            whole[name] <= min([1.1, *peers])
            and in_program <= floor + 0.02
            and statistics.median(own) <= most_in_recorder,
        )


def compare(bench: Bench, title: str, program: Command, peers: dict[str, Contender]) -> None:
    everyone = race(bench, program, peers)
    alone = statistics.median(everyone[ALONE].totals)
    show_costs(bench, f"{title}, {alone:.1f} s", everyone, 0.04 if alone < 15 else 0.02)


def node_peers(bench: Bench, command: Command) -> dict[str, Contender]:
    node, *arguments = command
    return {
        "`perf -g` with Node's flags": Contender(
            perf("-g", "-k", "mono", rate=RATE)(bench), [node, *PERF_FLAGS, *arguments]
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


def csc(bench: Bench) -> None:
    command = csharp.compiler_command(bench)
    with_map = ["env", "DOTNET_PerfMapEnabled=3", "DOTNET_PerfMapJitDumpPath=.", *command]
    traced = ["env", "DOTNET_EnableEventPipe=1", *command]
    peers = {
        "`perf -g` with a perf map": Contender(perf("-g", rate=RATE)(bench), with_map),
        "EventPipe": Contender([], traced),
    }
    compare(bench, "The C# compiler", command, peers)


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
    everyone = race(bench, command, node_peers(bench, command), 3 * ROUNDS)
    alone = statistics.median(everyone.pop(ALONE).totals)
    for name, each in everyone.items():
        added = [total - alone for total in each.totals]
        bench.show(
            f"`tsc --help`, {alone:.2f} s, {name}",
            f"{spread(added)} s more",
            "0.08 s" if name in OURS else "",
            statistics.median(added) <= 0.08 or name not in OURS,
        )


def whole_cost(bench: Bench) -> None:
    for measure in tsc, javac, csc, black, short_node:
        measure(bench)
