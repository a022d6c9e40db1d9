"""A real program under jitscope and under its runtime's own profiler, in the same run."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from harness import Bench
from jvm import homes, javac_command
from overhead import tsc_command

# Counts of samples by their functions' names, from the outermost on.
Stacks = Counter[tuple[str, ...]]

HOTTEST = 20
TOLERANCE = 0.02


def shares(stacks: Stacks) -> dict[str, dict[str, float]]:
    own: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for stack, count in stacks.items():
        own[stack[-1]] += count
        total.update(dict.fromkeys(stack, count))
    whole = stacks.total()
    return {
        measure: {name: count / whole for name, count in counts.most_common()}
        for measure, counts in (("self", own), ("total", total))
    }


def compare(bench: Bench, title: str, ours: Stacks, theirs: Stacks) -> None:
    here, there = shares(ours), shares(theirs)
    hottest = list(there["self"])[:HOTTEST]
    for measure in here:
        mine, peers = here[measure], there[measure]
        gaps = {name: abs(mine.get(name, 0) - peers[name]) for name in hottest}
        worst = max(gaps, key=lambda name: gaps[name])
        agreeing = sum(gap <= TOLERANCE for gap in gaps.values())
        bench.show(
            f"{title}, by {measure}",
            f"{agreeing} of {HOTTEST} within 2 points; the furthest is `{worst}`, "
            f"{mine.get(worst, 0):.1%} against {peers[worst]:.1%} "
            f"({ours.total():,} and {theirs.total():,} samples)",
            f"all {HOTTEST}",
            agreeing == HOTTEST,
        )


def v8_name(frame: dict[str, str]) -> str:
    file, line = PurePosixPath(frame["url"]).name, int(frame["lineNumber"]) + 1
    return frame["functionName"] or f"(anonymous at {file}:{line})"


def read_cpuprofile(text: str) -> Stacks:
    """Builtins and regular expressions have no URL, and count for their caller."""
    profile = json.loads(text)
    nodes = {node["id"]: node for node in profile["nodes"]}
    paths: dict[int, tuple[str, ...]] = {}
    pending: list[tuple[int, tuple[str, ...]]] = [(profile["nodes"][0]["id"], ())]
    while pending:
        number, callers = pending.pop()
        frame = nodes[number]["callFrame"]
        paths[number] = (*callers, v8_name(frame)) if frame["url"] else callers
        pending += [(child, paths[number]) for child in nodes[number].get("children", [])]
    return Counter(paths[number] for number in profile["samples"] if paths[number])


def node(bench: Bench) -> None:
    program, *arguments = tsc_command()
    peer = ["--cpu-prof", "--cpu-prof-name=peer.json"]
    bench.output(bench.jitscope("record", "--", program, *peer, *arguments))
    ours: Stacks = Counter()
    for stack, count in bench.folded("--frames", "language").items():
        # V8 gives the collector's time to no function.
        if not stack[-1].startswith("["):
            ours[tuple(name for name in stack if not name.startswith("RegExp "))] += count
    theirs = read_cpuprofile((bench.directory / "peer.json").read_text())
    compare(bench, "tsc in Node, against `--cpu-prof`", ours, theirs)


def read_flight_recording(text: str) -> Iterator[tuple[str, ...]]:
    for event in text.split("jdk.ExecutionSample {")[1:]:
        if methods := re.findall(r"^    ([^\s(]+)\(", event, re.MULTILINE):
            yield tuple(reversed(methods))


def java_stacks(bench: Bench) -> Stacks:
    """Those that the flight recorder can take, which are the ones in generated code."""
    generated = {f["name"] for f in bench.json("report")["functions"] if f["module"] == "[jit]"}
    methods = {f["name"] for f in bench.json("report", "--frames", "language")["functions"]}
    stacks: Stacks = Counter()
    for stack, count in bench.folded().items():
        names = tuple(name.split("(")[0] for name in stack[1:] if name in methods)
        if names and stack[-1] in generated:
            stacks[names] += count
    return stacks


def java(bench: Bench) -> None:
    for name, home in homes().items():
        peer = [
            "-J-XX:StartFlightRecording:filename=peer.jfr,settings=none,"
            "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms",
            "-J-XX:FlightRecorderOptions:stackdepth=2048",
        ]
        bench.output(bench.jitscope("record", "--", *javac_command(bench, home), *peer))
        text = bench.output([str(home / "bin/jfr"), "print", "--stack-depth", "2048", "peer.jfr"])
        theirs = Counter(read_flight_recording(text))
        compare(bench, f"javac, {name}, against JFR", java_stacks(bench), theirs)


def agreement(bench: Bench) -> None:
    node(bench)
    java(bench)
