"""Accuracy, speed and size of ordinary recordings."""

from harness import ROOT, Bench, Command


def accuracy(bench: Bench) -> None:
    workloads = {
        "test JIT": [bench.program("testjit"), "seconds=5"],
        "Node": ["node", str(ROOT / "tests/programs/split.js"), "10"],
    }
    for name, command in workloads.items():
        for unwind in ("dwarf", "fp"):
            bench.output(bench.jitscope("record", "--unwind", unwind, "--", *command))
            report = bench.json("report")
            functions = report["functions"]
            hot, cold = (
                sum(f["total"] for f in functions if f["name"] == leaf) for leaf in ("hot", "cold")
            )
            named = sum(f["self"] for f in functions if f["kind"] in ("jit", "interpreted"))
            unnamed = sum(f["self"] for f in functions if f["module"] == "[anonymous]")
            share, named_share = hot / (hot + cold), named / (named + unnamed)
            complete = report["stacks"]["complete"] / report["samples"]
            bench.show(
                f"75/25 workload, {name}, `{unwind}`",
                f"{share:.1%} hot, {named_share:.1%} of JIT samples named, {complete:.1%} complete",
                "3 points, 99%, 99%",
                abs(share - 0.75) <= 0.03 and min(named_share, complete) >= 0.99,
            )


def many_functions(bench: Bench, count: int) -> list[list[Command]]:
    workload = [bench.program("testjit"), "scenario=many", f"count={count}", "seconds=0.5"]
    return [[workload], [bench.jitscope("record", "--", *workload), bench.jitscope("report")]]


def time_to_report(bench: Bench) -> None:
    plain, ours = many_functions(bench, 30_000)
    perf = [
        bench.perf(
            "record",
            "-o",
            "perf.data",
            "-k",
            "mono",
            "-g",
            "-F",
            "999",
            "-e",
            "cpu-clock",
            "--",
            *plain[0],
        ),
        bench.perf("inject", "--jit", "-i", "perf.data", "-o", "injected.data"),
        bench.perf("report", "--stdio", "-i", "injected.data"),
    ]
    alone, with_ours, with_perf = (c.seconds for c in bench.take_turns(3, plain, ours, perf))
    ratio = (with_perf - alone) / (with_ours - alone)
    bench.show(
        "Time added from launch to report, 30,000 functions",
        f"{with_ours - alone:.2f} s against perf's {with_perf - alone:.1f} s: "
        f"{ratio:.0f} times less",
        "30 times",
        ratio >= 30,
    )
    without, large = bench.take_turns(5, *many_functions(bench, 200_000))
    added = large.seconds - without.seconds
    bench.show(
        "The same with 200,000 functions",
        f"{added:.2f} s and {large.megabytes:.0f} MB",
        "1 s, 150 MB",
        added < 1 and large.megabytes < 150,
    )


def start_up(bench: Bench) -> None:
    ours, perf = bench.take_turns(
        11,
        [bench.jitscope("record", "true")],
        # Without the last option perf waits a further second for a thread that watches BPF.
        [
            bench.perf(
                "record",
                "-o",
                "perf.data",
                "-g",
                "-F",
                "999",
                "-e",
                "cpu-clock",
                "--no-bpf-event",
                "true",
            )
        ],
    )
    ratio = ours.seconds / perf.seconds
    bench.show(
        "Profiling `true`",
        f"{ours.seconds * 1000:.0f} ms against perf's {perf.seconds * 1000:.0f} ms: {ratio:.2f}",
        "0.25",
        ratio <= 0.25,
    )


def file_size(bench: Bench) -> None:
    workload = [bench.program("native_fp"), "deep", "5", "30"]
    for unwind in ("fp", "dwarf"):
        bench.output(bench.jitscope("record", "--unwind", unwind, "--", *workload))
        ours = (bench.directory / "jitscope.data").stat().st_size / bench.json("report")["samples"]
        options = ["--call-graph", unwind, "-F", "999", "-e", "cpu-clock"]
        bench.output(bench.perf("record", "-o", "perf.data", *options, "--", *workload))
        count = len(
            bench.output(bench.perf("script", "-i", "perf.data", "-G", "-F", "tid")).split()
        )
        perf = (bench.directory / "perf.data").stat().st_size / count
        bench.show(
            f"Bytes a sample, 30 calls deep, `{unwind}`",
            f"{ours:.1f} against perf's {perf:,.0f}",
            "16",
            ours <= 16,
        )


def node_file_size(bench: Bench) -> None:
    sizes, counts = [], []
    for seconds in ("5", "20"):
        bench.output(
            bench.jitscope("record", "node", str(ROOT / "tests/programs/split.js"), seconds)
        )
        sizes.append((bench.directory / "jitscope.data").stat().st_size)
        counts.append(bench.json("report")["samples"])
    steady = (sizes[1] - sizes[0]) / (counts[1] - counts[0])
    bench.show(
        "Bytes a sample, Node",
        f"{steady:.1f} after {(sizes[0] - steady * counts[0]) / 1000:.0f} kB for its start-up",
        "16",
        steady <= 16,
    )


def annotate(bench: Bench) -> None:
    node = [str(ROOT / "examples/demo.js")]
    bench.clear()
    bench.output(bench.jitscope("record", "--", "node", *node))
    options = ["-o", "perf.data", "-k", "mono", "-F", "999", "-e", "cpu-clock"]
    bench.output(bench.perf("record", *options, "--", "node", "--perf-prof", *node))
    bench.output(bench.perf("inject", "--jit", "-i", "perf.data", "-o", "injected.data"))
    by_line = bench.perf("report", "--stdio", "--sort", "srcline", "-i", "injected.data")
    ours, perf = bench.take_turns(3, [bench.jitscope("annotate")], [by_line], clear=False)
    bench.show(
        "`annotate` on a Node profile",
        f"{ours.seconds:.3f} s against {perf.seconds:.1f} s for perf's report by line",
        "0.2 s",
        ours.seconds < 0.2,
    )


def lines(bench: Bench) -> None:
    def share_of(line: int, *command: str) -> float:
        bench.output(bench.jitscope("record", "--", *command))
        listed = [i for each in bench.json("annotate")["versions"] for i in each["instructions"]]
        on_line: int = sum(each["samples"] for each in listed if each["line"] == line)
        return on_line / int(sum(each["samples"] for each in listed))

    for kind in ("true", "shifted"):
        workload = [bench.program("testjit"), "scenario=loops", f"lines={kind}", "seconds=5"]
        share = share_of(11, *workload)
        is_met = abs(share - 0.75) <= 0.03
        bench.show(f"Two loops at 75/25, {kind} lines", f"{share:.1%}", "3 points", is_met)
    script = ROOT / "tests/programs/loop.js"
    hot = [line.endswith("// HOT") for line in script.read_text().splitlines()].index(True) + 1
    share = share_of(hot, "node", str(script), "3")
    bench.show("Samples of a hot loop in Node on its line", f"{share:.1%}", "95%", share >= 0.95)
