"""Importing perf's recordings, and viewing large profiles."""

import shutil
import statistics

from harness import ROOT, Bench

NODE_TOOLS = ROOT / "build/node-tools/node_modules"


def importing(bench: Bench) -> None:
    bench.clear()
    options = ["-q", "-k", "mono", "-g", "-F", "999", "-e", "cpu-clock", "-o", "perf.data"]
    node = ["node", "--perf-prof", "--always-sparkplug", str(ROOT / "bench/many_functions.js")]
    bench.output(bench.perf("record", *options, "--", *node, "30000"))
    ours = [bench.jitscope("import", "perf.data")]
    samply = [["samply", "import", "--save-only", "-o", "samply.json.gz", "perf.data"]]
    costs = bench.take_turns(7, ours, *([samply] if shutil.which("samply") else []), clear=False)
    inject = bench.cost([bench.perf("inject", "--jit", "-i", "perf.data", "-o", "injected.data")])
    samples = bench.json("report")["samples"]
    peers = [("perf inject --jit", inject, 50), *(("samply import", c, 2) for c in costs[1:])]
    for name, cost, goal in peers:
        ratio = cost.seconds / costs[0].seconds
        bench.show(
            f"Importing {samples:,} samples of Node with 30,000 functions, against `{name}`",
            f"{costs[0].seconds:.3f} s against {cost.seconds:.2f} s: {ratio:.1f} times as fast",
            f"{goal} times",
            ratio >= goal,
        )
    if not shutil.which("samply"):
        print("samply is not on the PATH, so it was left out.")


def show_views(bench: Bench, name: str) -> None:
    report = bench.json("report")
    what = f"{report['samples']:,} samples of {name}, in {len(report['functions']):,} functions"
    (cost,) = bench.take_turns(7, [bench.jitscope("report")], clear=False)
    bench.show(f"`report` on {what}", f"{cost.seconds:.2f} s", "0.3 s", cost.seconds < 0.3)
    writing = bench.cost([bench.jitscope("view", "--no-open", "-o", "page.html")])
    page = bench.directory / "page.html"
    timer = ["node", str(ROOT / "bench/page_load.js"), str(NODE_TOOLS / "playwright-core")]
    times = bench.output([*timer, shutil.which("chromium") or "chromium", str(page)])
    seconds = statistics.median(map(float, times.split()))
    size = page.stat().st_size / 1e6
    bench.show(
        "Its page, until it is usable",
        f"{seconds:.2f} s; {size:.1f} MB, written in {writing.seconds:.2f} s",
        "1.5 s, 17 MB",
        seconds < 1.5 and size <= 17,
    )


def million(bench: Bench) -> None:
    bench.clear()
    tsc = str(NODE_TOOLS / "typescript/lib/tsc.js")
    workloads = {
        "the 75/25 workload in Node": ["node", str(ROOT / "tests/programs/split.js"), "600"],
        "tsc": ["sh", "-c", f"while :; do node {tsc} --noEmit --allowJs {tsc}; done"],
    }
    for name, command in workloads.items():
        bench.output(bench.jitscope("record", "-q", "-F", "20000", "-d", "51", "--", *command))
        show_views(bench, name)
