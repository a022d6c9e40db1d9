"""Runs commands, times them in turns, and prints figures."""

import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
Command = list[str]
WITHOUT_ROOT = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)


@dataclass
class Cost:
    seconds: float
    megabytes: float


@dataclass
class Bench:
    build: Path
    directory: Path
    missed: int = 0

    def program(self, name: str) -> str:
        return str(self.build / "tests" / name)

    def jitscope(self, *arguments: str) -> Command:
        return [str(self.build / "jitscope"), *arguments]

    def perf(self, *arguments: str) -> Command:
        # Keeps perf's cache of binaries out of the home directory.
        return ["perf", "--buildid-dir", str(self.directory / "cache"), *arguments]

    def output(self, command: Command) -> str:
        result = subprocess.run(command, cwd=self.directory, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{result.stderr}")
        return result.stdout

    def output_and_cpu_time(self, command: Command) -> tuple[str, float]:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output = self.output(command)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def total_and_program_time(self, profiler: Command, program: Command) -> tuple[float, float]:
        """The CPU time of both together, and that of the program alone."""
        path = self.directory / "target-time"
        timed = ["/usr/bin/time", "-f", "%U %S", "-o", path.name, *program]
        total = self.output_and_cpu_time([*profiler, *timed])[1]
        return total, sum(float(word) for word in path.read_text().split())

    def json(self, *arguments: str) -> Any:
        return json.loads(self.output(self.jitscope(*arguments, "--json")))

    def folded(self, *options: str) -> Counter[tuple[str, ...]]:
        stacks: Counter[tuple[str, ...]] = Counter()
        command = self.jitscope("export", "--format", "folded", *options)
        for line in self.output(command).splitlines():
            stack, count = line.rsplit(" ", 1)
            stack = re.sub(r"\[unknown 0x[0-9a-f]+\]", "[unknown]", stack)
            stacks[tuple(stack.split(";"))] += int(count)
        return stacks

    def cost(self, commands: list[Command]) -> Cost:
        """The time of all the commands, and the memory of the largest process."""
        peak = self.directory / "peak"
        cost = Cost(0, 0)
        for command in commands:
            start = time.perf_counter()
            self.output(["/usr/bin/time", "-f", "%M", "-o", str(peak), *command])
            cost.seconds += time.perf_counter() - start
            cost.megabytes = max(cost.megabytes, int(peak.read_text()) * 1024 / 1e6)
        return cost

    def clear(self) -> None:
        shutil.rmtree(self.directory)
        self.directory.mkdir()

    def open_to_all(self) -> None:
        """So that another user can write over what the last run left."""
        self.output(["chmod", "-R", "a+rwX", "."])

    def take_turns(self, rounds: int, *contenders: list[Command], clear: bool = True) -> list[Cost]:
        costs: list[list[Cost]] = [[] for _ in contenders]
        for _ in range(rounds):
            for index, commands in enumerate(contenders):
                if clear:
                    self.clear()
                costs[index].append(self.cost(commands))
        return [
            Cost(statistics.median(c.seconds for c in runs), max(c.megabytes for c in runs))
            for runs in costs
        ]

    def show(self, figure: str, value: str, goal: str, is_met: bool) -> None:
        self.missed += not is_met
        print(f"| {figure} | {value} | {goal}{'' if is_met else ' (MISSED)'} |", flush=True)
