"""HotSpot: the default JDK, and the one that JITSCOPE_TEST_JDK names."""

import os
import re
import shutil
import statistics
import subprocess
import time
import zipfile
from collections import Counter
from itertools import product
from pathlib import Path

from harness import ROOT, Bench, Command

SOURCE = ROOT / "tests/programs/Work.java"


def homes() -> dict[str, Path]:
    found = [Path(shutil.which("javac") or "javac").resolve().parents[1]]
    found += [Path(home) for home in [os.environ.get("JITSCOPE_TEST_JDK")] if home]
    versions = (re.findall(r'JAVA_VERSION="(\d+)', (h / "release").read_text()) for h in found)
    return {f"JDK {version[0]}": home for version, home in zip(versions, found)}


def older_homes() -> dict[str, Path]:
    conda = Path(os.environ.get("JITSCOPE_TEST_RUNTIMES", "/nonexistent"))
    programs = {version: conda / f"openjdk-{version}/bin/java" for version in (8, 11, 21)}
    return {f"JDK {v}": java.resolve().parents[1] for v, java in programs.items() if java.exists()}


def attach_to(bench: Bench, command: Command, delay: float) -> None:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=bench.directory, stdout=quiet, stderr=quiet) as process:
        time.sleep(delay)
        bench.output(bench.jitscope("record", "-p", str(process.pid)))


def record(bench: Bench, how: str, command: Command) -> Counter[tuple[str, ...]]:
    if how == "launched":
        bench.output(bench.jitscope("record", "--", *command))
    else:
        attach_to(bench, command, 1)
    return bench.folded()


def split(bench: Bench) -> None:
    bench.clear()
    bench.output(["javac", "--release", "8", "-d", ".", str(SOURCE)])
    hot_line = [line.endswith("// HOT") for line in SOURCE.read_text().splitlines()].index(True) + 1
    for name, home in {**older_homes(), **homes()}.items():
        for how in ("launched", "attached"):
            stacks = record(bench, how, [str(home / "bin/java"), "example.Work", "split", "6"])
            hot, cold = (
                {stack: n for stack, n in stacks.items() if stack[-1] == f"example.Work.{leaf}"}
                for leaf in ("hot", "cold")
            )
            total = sum(hot.values()) + sum(cold.values())
            share = sum(hot.values()) / total
            callers = ("example.Work.main", "example.Work.repeat")
            true = sum(n for s, n in (hot | cold).items() if s[-5:-3] == callers) / total
            groups = bench.json("report", "--group-by", "line")["groups"]
            on_line = sum(
                each["self"]
                for each in groups
                if (each["function"], each["line"]) == ("example.Work.hot", hot_line)
            ) / sum(hot.values())
            bench.show(
                f"75/25 workload, {name}, {how}",
                f"{share:.1%} hot, {true:.1%} with true callers, {on_line:.1%} on the loop's line",
                "3 points, 99%, 90%",
                abs(share - 0.75) <= 0.03 and true >= 0.99 and on_line >= 0.9,
            )


def javac_command(bench: Bench, home: Path) -> Command:
    """javac compiles its own sources."""
    bench.clear()
    with zipfile.ZipFile(home / "lib/src.zip") as sources:
        names = [name for name in sources.namelist() if name.startswith("jdk.compiler/")]
        sources.extractall(bench.directory, names)
    (bench.directory / "files").write_text("\n".join(n for n in names if n.endswith(".java")))
    options = ["-nowarn", "-proc:none", "--patch-module", "jdk.compiler=jdk.compiler"]
    return [str(home / "bin/javac"), *options, "-d", "out", "@files"]


def h2_command(bench: Bench, home: Path) -> Command:
    """The H2 database fills two tables in memory, and joins them again and again."""
    bench.clear()
    script = [
        "create table a(id int primary key, name varchar) as select x, 'n' || mod(x, 999)"
        " from system_range(1, 200000)",
        "create table b(id int primary key, a int) as select x, mod(x * 7919, 200000)"
        " from system_range(1, 400000)",
        *(
            f"select name, count(*) from b join a on a.id = b.a where b.id > {n} group by name"
            for n in range(15)
        ),
    ]
    (bench.directory / "work.sql").write_text(";\n".join(script))
    tool = ["org.h2.tools.RunScript", "-url", "jdbc:h2:mem:", "-script", "work.sql"]
    return [str(home / "bin/java"), "-cp", "/usr/share/java/h2.jar", *tool]


PROGRAMS = {"javac": javac_command, "H2": h2_command}


def programs(bench: Bench) -> None:
    for (title, prepare), (name, home) in product(PROGRAMS.items(), homes().items()):
        command = prepare(bench, home)
        for how in ("launched", "attached"):
            everything = record(bench, how, command)
            stacks = {s: n for s, n in everything.items() if s[0] == Path(command[0]).name}
            whole = sum(n for s, n in stacks.items() if s[1] not in ("[broken]", "[truncated]"))
            complete = whole / sum(stacks.values())
            named = sum(n * sum("." in frame for frame in s) for s, n in stacks.items())
            unnamed = sum(
                n * (s.count("[unknown]") + s.count("Interpreter")) for s, n in stacks.items()
            )
            bench.show(
                f"{title}, {name}, {how}",
                f"{complete:.1%} complete, {named / (named + unnamed):.2%} of Java frames named",
                "99%, 99%",
                min(complete, named / (named + unnamed)) >= 0.99,
            )


def agent(bench: Bench) -> None:
    for name, home in homes().items():
        plain = javac_command(bench, home)
        loaded = [*plain, f"-J-agentpath:{bench.build}/libjitscope-jvm.so=directory=."]
        ratios = []
        for turn in range(8):
            order = [plain, loaded] if turn % 2 else [loaded, plain]
            times = {command is loaded: bench.output_and_cpu_time(command)[1] for command in order}
            ratios.append(times[True] / times[False] - 1)
        # Runs differ by more than the agent costs. Sampling shows its own share far more exactly.
        stacks = record(bench, "launched", loaded)
        marks = ("JvmtiDeferredEvent::post", "on_method_load", "on_stub", "nmethod::post_compiled")
        own = sum(n for s, n in stacks.items() if any(frame.startswith(marks) for frame in s))
        share, added = own / stacks.total(), statistics.median(ratios)
        bench.show(
            f"The agent's cost to javac, {name}",
            f"{added:+.1%} CPU time ({min(ratios):+.1%} to {max(ratios):+.1%}); "
            f"{share:.1%} of samples in its events",
            "3%",
            max(added, share) <= 0.03,
        )
