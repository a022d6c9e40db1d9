"""libjitscope, and LLVM's JITs."""

import re

from harness import ROOT, Bench, Command

SOURCE = ROOT / "tests/programs/llvm_workload.c"


def hot_lines(bench: Bench) -> set[tuple[str, int]]:
    groups = bench.json("report", "--group-by", "line", "--function", "middle")["groups"]
    own = [each for each in groups if each["file"] == str(SOURCE) and each["total"] > 100]
    return {(each["function"], each["line"]) for each in own}


def llvm(bench: Bench) -> None:
    bench.clear()
    outputs: dict[str, list[str]] = {"w.ll": ["-S", "-emit-llvm"], "w.o": ["-c"], "w": []}
    for name, options in outputs.items():
        flags = ["-O2", "-g", "-fomit-frame-pointer", "-fPIC", *options]
        bench.output(["clang-19", *flags, "-o", name, str(SOURCE)])
    bench.output(bench.jitscope("record", "./w", "3"))
    native = hot_lines(bench)
    orc_host = [str(bench.build / "examples/orc_host"), "w.ll", "3"]
    hosts = {"orc_host": orc_host, "lli-19": ["lli-19", "w.ll", "3"]}
    for name in ("llvm-jitlink-19", "llvm-jitlink-22"):
        hosts[name] = [name, "--perf-support", "w.o", "--args", "3"]
    here = ["env", f"JITDUMPDIR={bench.directory}"]
    for name, command in hosts.items():
        bench.output([*here, *bench.jitscope("record", "--", *command)])
        report = bench.json("report")
        complete = report["stacks"]["complete"] / report["samples"]
        same = hot_lines(bench) == native
        bench.show(
            f"C without frame pointers under `{name}`",
            f"{complete:.1%} complete, {'the same' if same else 'other'} lines as natively",
            "99%, the same",
            complete >= 0.99 and same,
        )
    stock_perf(bench, [*here, "JITSCOPE_OUTPUT=jitdump"], orc_host)


# The variables are set outside perf, which after an exec often loses the outermost frames of any
# program, native or not.
def stock_perf(bench: Bench, environment: Command, command: Command) -> None:
    options = ["-k", "mono", "-e", "cpu-clock", "-F", "999", "--call-graph", "dwarf"]
    bench.output(environment + bench.perf("record", "-o", "perf.data", *options, "--", *command))
    bench.output(bench.perf("inject", "--jit", "-i", "perf.data", "-o", "injected.data"))
    script = bench.output(
        bench.perf("script", "-i", "injected.data", "--no-inline", "-F", "ip,sym")
    )
    stacks = [each.split()[1::2] for each in script.split("\n\n") if each.strip()]
    complete = sum(stack[-1] == "_start" for stack in stacks) / len(stacks)

    objects = ",".join(path.name for path in bench.directory.glob("jitscope-*/jitted-*.so"))
    options = ["--stdio", "-n", "-g", "none", "--no-children", "--no-inline", "--dsos", objects]
    report = bench.output(
        bench.perf("report", "-i", "injected.data", *options, "--sort", "sym,srcline")
    )
    text = SOURCE.read_text().splitlines()
    counts = re.findall(r"(\d+) +\[\.\] (?:hot|cold) +\S+:(\d+)", report)
    on_loop = sum(int(n) for n, line in counts if "MULTIPLY(value);" in text[int(line) - 1])
    right = on_loop / sum(stack[0] in ("hot", "cold") for stack in stacks)
    bench.show(
        "Stock perf under `orc_host`",
        f"{complete:.1%} complete, {right:.1%} of the loops' samples on their lines",
        "95%, 95%",
        min(complete, right) >= 0.95,
    )


def announce(bench: Bench) -> None:
    for kind, title in {"plain": "", "full": ", with 4 lines and 4 unwind steps"}.items():
        bench.clear()
        output = bench.output([bench.program("announce_cost"), kind, "."])
        ours, bare, off = (float(word) for word in output.split())
        bench.show(
            f"Announcing 128 bytes of code{title}",
            f"{ours:,.0f} ns against {bare:,.0f} ns for a bare `write`: {ours / bare:.2f}; "
            f"{off:.0f} ns when off",
            "1.5",
            ours <= 1.5 * bare,
        )
