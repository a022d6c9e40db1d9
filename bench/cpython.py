"""CPython, read from outside: what that costs the program, and how it compares with py-spy."""

import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, Bench, Command

CALLS = """
import time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
start = time.process_time(); fib(35); print(time.process_time() - start)
"""
SERVICE = """
import flask, logging, sys
logging.disable()
app = flask.Flask("shop")
page = app.jinja_env.from_string("{% for i in items %}<a href='{{ url(i) }}'>{{ i|e }}{% endfor %}")
@app.route("/items/<int:count>")
def items(count):
    return page.render(items=range(count), url=lambda i: flask.url_for("items", count=i))
app.run("127.0.0.1", int(sys.argv[1]))
"""
PORT = 18642


def peers() -> Path:
    """An environment with Python, py-spy, Black and Flask."""
    home = ROOT / "build/bench-python"
    if not home.exists():
        if not shutil.which("micromamba"):
            sys.exit("This benchmark takes its programs from conda-forge, and needs micromamba.")
        packages = ["python=3.12", "py-spy", "black", "flask"]
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", *packages], check=True
        )
    return home / "bin"


def cost(bench: Bench) -> None:
    command = [str(peers() / "python3"), "-c", CALLS]
    ratios = [
        float(bench.output(bench.jitscope("record", "--", *command))) / float(bench.output(command))
        for _ in range(15)
    ]
    extra = statistics.median(ratios) - 1
    bench.show(
        "CPU time of call-heavy Python, in the program itself",
        f"{extra:+.1%} ({min(ratios) - 1:+.1%} to {max(ratios) - 1:+.1%})",
        "3%",
        extra <= 0.03,
    )


def read_py_spy(text: str) -> Counter[tuple[str, ...]]:
    stacks: Counter[tuple[str, ...]] = Counter()
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        if stack:
            stacks[tuple(frame.split(" (")[0] for frame in stack.split(";"))] += int(count)
    return stacks


def our_stacks(bench: Bench) -> Counter[tuple[str, ...]]:
    """py-spy gives no classes, and counts the collector's time for the function that it stops."""
    stacks: Counter[tuple[str, ...]] = Counter()
    for stack, count in bench.folded("--frames", "language").items():
        names = (re.sub(r"\(top level of .*", "<module>", name) for name in stack[1:])
        if kept := tuple(name.rsplit(".", 1)[-1] for name in names if name[0] != "["):
            stacks[kept] += count
    return stacks


def load_service(seconds: int) -> None:
    url = f"http://127.0.0.1:{PORT}/items/100"
    for _ in range(100):
        try:
            urllib.request.urlopen(url).close()
            break
        except OSError:
            time.sleep(0.1)
    subprocess.run(["wrk", "-t1", "-c1", f"-d{seconds}", url], stdout=subprocess.DEVNULL)


def profile_both(bench: Bench, command: Command, options: Command, is_service: bool) -> None:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=bench.directory, stdout=quiet, stderr=quiet, start_new_session=True
    ) as program:
        time.sleep(1)
        pid = str(program.pid)
        peer = [str(peers() / "py-spy"), "record", "-r", "300", "-f", "raw", "-o", "peer"]
        profilers = [
            subprocess.Popen(
                [*each, "-d", "20", "-p", pid], cwd=bench.directory, stdout=quiet, stderr=quiet
            )
            for each in (peer, bench.jitscope("record", *options))
        ]
        if is_service:
            load_service(20)
        for profiler in profilers:
            profiler.wait()
        os.killpg(program.pid, signal.SIGKILL)  # Black has started a helper


Pair = tuple[str, Counter[tuple[str, ...]], Counter[tuple[str, ...]]]


def beside_py_spy(bench: Bench) -> Iterator[Pair]:
    bench.clear()
    python = str(peers() / "python3")
    (library,) = peers().parent.glob("lib/python3.12")
    sources = [str(path) for path in sorted(library.glob("*.py"))]
    os.environ["BLACK_CACHE_DIR"] = str(bench.directory)
    programs = {
        "Black": [python, "-m", "black", "-q", "--diff", "--workers", "1", *sources],
        "Flask": [python, "-c", SERVICE, str(PORT)],
    }
    for name, command in programs.items():
        for mode in "bpf", "dwarf":
            profile_both(bench, command, ["--unwind", mode], name == "Flask")
            theirs = read_py_spy((bench.directory / "peer").read_text())
            yield f"{name}, `{mode}`, against py-spy", our_stacks(bench), theirs
