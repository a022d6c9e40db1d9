"""Measures jitscope beside perf. The two take turns, and each figure is a median."""

import argparse
import platform
import re
import sys
import tempfile
from pathlib import Path
from typing import Callable

import agreement
import cpython
import five_runtimes
import javascript
import jit_events
import jvm
import library
import long_run
import overhead
import recording
import runtimes
import service
import views
import whole_cost
from harness import ROOT, Bench

BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "accuracy": recording.accuracy,
    "agreement": agreement.agreement,
    "time-to-report": recording.time_to_report,
    "start-up": recording.start_up,
    "file-size": recording.file_size,
    "node-file-size": recording.node_file_size,
    "lines": recording.lines,
    "annotate": recording.annotate,
    "runtimes": runtimes.runtimes,
    "large-map": runtimes.large_map,
    "llvm": library.llvm,
    "announce": library.announce,
    "node": javascript.split,
    "node-programs": javascript.programs,
    "node-heap": javascript.large_heap,
    "python-cost": cpython.cost,
    "java": jvm.split,
    "javac": jvm.programs,
    "agent": jvm.agent,
    "sample-cost": overhead.sample_cost,
    "real-programs": overhead.real_programs,
    "whole-cost": whole_cost.whole_cost,
    "service": service.service,
    "five-runtimes": five_runtimes.by_pid,
    "whole-machine": five_runtimes.whole_machine,
    "jit-events": jit_events.against_logs,
    "allocations": jit_events.allocations,
    "event-cost": jit_events.cost,
    "hard-stacks": overhead.hard_stacks,
    "losses": overhead.losses,
    "import": views.importing,
    "million": views.million,
    "long-run": long_run.long_run,
    "many-binaries": long_run.many_binaries,
}


def describe_machine(bench: Bench) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    perf, node = (bench.output([tool, "--version"]).strip() for tool in ("perf", "node"))
    return f"{len(models)} x {models[0]}, Linux {platform.release()}, {perf}, Node {node}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark named {unknown.pop()}")
    with tempfile.TemporaryDirectory(prefix="jitscope-bench-") as directory:
        bench = Bench(arguments.build.resolve(), Path(directory))
        print(f"{describe_machine(bench)}\n\n| Figure | Measured | Goal |\n|---|---|---|")
        for name in arguments.names or BENCHMARKS:
            BENCHMARKS[name](bench)
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
