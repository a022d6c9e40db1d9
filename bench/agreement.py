"""A real program under jitscope and under its runtime's own profiler, in the same run."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, product
from pathlib import PurePosixPath

from cpython import beside_py_spy
from harness import Bench
from jvm import PROGRAMS, homes
from nodes import real_programs, versions
from ruby_and_php import beside_excimer, beside_stackprof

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


def plain_name(name: str) -> str:
    """V8's profiler gives no classes, and takes a script's top level for a function."""
    if name.startswith("("):
        return re.sub(r"^\(top level of (.*)\)$", r"(anonymous at \1:1)", name)
    return name.rsplit(".", 1)[-1]


def v8_name(frame: dict[str, str]) -> str:
    file, line = PurePosixPath(frame["url"]).name, int(frame["lineNumber"]) + 1
    return plain_name(frame["functionName"] or f"(anonymous at {file}:{line})")


def read_cpuprofile(text: str, since: float) -> Stacks:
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
    times = accumulate(profile["timeDeltas"])
    return Counter(
        paths[number]
        for number, time in zip(profile["samples"], times)
        if paths[number] and profile["startTime"] + time > since * 1e6
    )


def javascript_stacks(bench: Bench) -> Stacks:
    stacks: Stacks = Counter()
    for stack, count in bench.folded("--frames", "language").items():
        names = tuple(plain_name(n) for n in stack[1:] if not n.startswith(("RegExp ", "[")))
        # V8 gives the collector's time to no function, and writes its profile in process.exit().
        if names and stack[-1] != "[garbage collection]" and "exit" not in names:
            stacks[names] += count
    return stacks


def node(bench: Bench) -> None:
    for program in real_programs(bench):
        for name, binary in versions():
            for how in "launched", "attached":
                peer = [binary, "--cpu-prof", "--cpu-prof-name=peer.json"]
                # V8's profiler reads no source maps.
                since = program.record(bench, how, peer, ["--no-source-maps"])
                theirs = read_cpuprofile((bench.directory / "peer.json").read_text(), since)
                title = f"{program.name}, {name}, {how}, against `--cpu-prof`"
                compare(bench, title, javascript_stacks(bench), theirs)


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
    for (title, prepare), (name, home) in product(PROGRAMS.items(), homes().items()):
        program, *arguments = prepare(bench, home)
        flags = [
            "-XX:StartFlightRecording:filename=peer.jfr,settings=none,"
            "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms",
            "-XX:FlightRecorderOptions:stackdepth=2048",
        ]
        peer = [f"-J{flag}" if title == "javac" else flag for flag in flags]
        bench.output(bench.jitscope("record", "--", program, *peer, *arguments))
        text = bench.output([str(home / "bin/jfr"), "print", "--stack-depth", "2048", "peer.jfr"])
        theirs = Counter(read_flight_recording(text))
        compare(bench, f"{title}, {name}, against JFR", java_stacks(bench), theirs)


def interpreters(bench: Bench) -> None:
    for beside in beside_py_spy, beside_stackprof, beside_excimer:
        for title, ours, theirs in beside(bench):
            compare(bench, title, ours, theirs)


def agreement(bench: Bench) -> None:
    node(bench)
    java(bench)
    interpreters(bench)
