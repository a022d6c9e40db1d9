"""The recorder's time and memory over a long recording."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from harness import ROOT, Bench

LONG_RUN_SECONDS = 600
BINARY_COUNT = 20_000


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int, field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def long_run(bench: Bench) -> None:
    bench.clear()
    jit = [bench.program("testjit"), "scenario=churn", "count=1", "seconds=9999"]
    record = bench.jitscope("record", "-q", "-F", "99", "--rotate", "15", "--keep", "4", "--", *jit)
    with subprocess.Popen(record, cwd=bench.directory) as recorder:
        try:
            sizes = []
            for _ in range(10):
                time.sleep(LONG_RUN_SECONDS / 10)
                sizes.append(megabytes(recorder.pid, "VmRSS"))
            share = cpu_seconds(recorder.pid) / LONG_RUN_SECONDS
            peak = megabytes(recorder.pid, "VmHWM")
        finally:
            recorder.terminate()
    kept = map(str, bench.directory.glob("jitscope.data.*"))
    names = [f["name"] for f in bench.json("report", "-i", *kept)["functions"]]
    compiled = max(int(name[4:]) for name in names if name.startswith("job_"))
    bench.show(
        f"Ten minutes at 99 Hz, while a JIT compiles and discards {compiled:,} functions",
        f"{share:.2%} of one core; {sizes[1]:.0f} MB after two minutes, {sizes[-1]:.0f} MB after "
        f"ten, and {peak:.0f} MB at most",
        "1%, 100 MB, flat",
        share < 0.01 and peak < 100 and sizes[-1] <= 1.1 * sizes[1],
    )


def build_with_unwind_data(bench: Bench, build_id: str) -> None:
    """It has about as many functions as a small command-line tool."""
    filler = "".join(
        f"int f{n}(int (*g)(int)) {{ return g({n}) + g(1) * g(2); }}\n" for n in range(500)
    )
    (bench.directory / "filler.c").write_text(filler)
    options = ["-O2", "-DTWIN=brief", f"-Wl,--build-id=0x{build_id}", "-o", "program"]
    bench.output(["gcc", *options, str(ROOT / "tests/programs/twin.c"), "filler.c"])


def many_binaries(bench: Bench) -> None:
    bench.clear()
    build_id = bytes(range(100, 120)).hex()
    build_with_unwind_data(bench, build_id)
    driver = [sys.executable, str(ROOT / "bench/run_distinct.py"), "program", build_id]
    options = ["-q", "-F", "999", "--rotate", "3"]
    record = bench.jitscope("record", *options, "--", *driver, str(BINARY_COUNT), "0.002")
    sizes, peak = [], 0.0
    with subprocess.Popen(record, cwd=bench.directory, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout
        for done in map(int, recorder.stdout):
            if done % 5 == 1:
                sizes.append(megabytes(recorder.pid, "VmRSS"))
                peak = megabytes(recorder.pid, "VmHWM")
    if recorder.returncode:
        sys.exit(f"{' '.join(record)} failed")
    sampled = {
        group["build_id"]
        for path in bench.directory.glob("jitscope.data.*")
        for group in bench.json("report", "-i", str(path), "--group-by", "module")["groups"]
        if "/copy-" in (group["module"] or "")
    }
    # Within a file the size rises with the programs that ran in it, and so with the machine's
    # speed. What is kept from one file to the next shows in the least size over a tenth of the run.
    tenth = len(sizes) // 10
    early, late = min(sizes[tenth : 2 * tenth]), min(sizes[-tenth:])
    bench.show(
        f"Rotating while {BINARY_COUNT:,} distinct programs run, {len(sampled):,} of them sampled",
        f"between files, {early:.0f} MB early and {late:.0f} MB at the end; {peak:.0f} MB at most",
        "flat",
        len(sampled) >= BINARY_COUNT / 2 and late <= 1.1 * early,
    )
