"""The recorder's time and memory over a long recording."""

import os
import re
import subprocess
import time
from pathlib import Path

from harness import Bench

LONG_RUN_SECONDS = 600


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
