"""What a profiler costs an HTTP service under load, and its clients."""

import re
import resource
import signal
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from harness import WITHOUT_ROOT, Bench, Command
from long_run import cpu_seconds
from nodes import real_programs
from overhead import perf
from whole_cost import ALONE, FLOOR, OURS, PERF_FLAGS, RATE, ROUNDS, Contender, show_costs, spread

SECONDS = 8
UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1}


@dataclass
class Server:
    process: subprocess.Popen[str]
    url: str


@contextmanager
def serve(bench: Bench, *flags: str) -> Iterator[Server]:
    """It is warm, and is stopped between its turns."""
    command = [*WITHOUT_ROOT, "node", *flags, "dist/service.js"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=bench.directory, stdin=pipe, stdout=pipe, text=True) as node:
        assert node.stdout
        try:
            url = f"http://127.0.0.1:{int(node.stdout.readline())}/articles?count=3"
            bench.output(["wrk", "-t1", "-c16", f"-d{SECONDS}", url])
            node.send_signal(signal.SIGSTOP)
            yield Server(node, url)
        finally:
            node.kill()


def time_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class Attached:
    server: Server
    profiler: Command  # which the server's pid follows
    cost: Contender = field(default_factory=lambda: Contender([], []))  # of one request
    rates: list[float] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)

    def run(self, bench: Bench) -> None:
        bench.open_to_all()
        node = self.server.process
        node.send_signal(signal.SIGCONT)
        before = cpu_seconds(node.pid)
        command = [*self.profiler, str(node.pid)] if self.profiler else ["sleep", "inf"]
        with subprocess.Popen(command, cwd=bench.directory, stderr=subprocess.DEVNULL) as profiler:
            text = bench.output(
                ["wrk", "-t1", "-c16", f"-d{SECONDS}", "--latency", self.server.url]
            )
            others = time_of_children()
            assert profiler.poll() is None, command
            profiler.terminate()
        own, in_server = time_of_children() - others, cpu_seconds(node.pid) - before
        node.send_signal(signal.SIGSTOP)
        requests = int(re.findall(r"(\d+) requests in", text)[0])
        self.cost.totals.append((in_server + own) / requests)
        self.cost.in_program.append(in_server / requests)
        self.rates.append(float(re.findall(r"Requests/sec:\s*(\S+)", text)[0]))
        number, unit = re.findall(r"99%\s+([\d.]+)(\w+)", text)[0]
        self.latencies.append(float(number) * UNITS[unit])


def show_clients(bench: Bench, everyone: dict[str, Attached]) -> None:
    alone = everyone[ALONE]
    for name, each in list(everyone.items())[1:]:
        rates = [a / b for a, b in zip(each.rates, alone.rates)]
        latencies = [a / b for a, b in zip(each.latencies, alone.latencies)]
        is_met = statistics.median(rates) >= 0.97 and statistics.median(latencies) <= 1.03
        bench.show(
            f"The service's clients, {name}",
            f"throughput {spread(rates)}; 99th percentile {spread(latencies)}",
            "0.97, 1.03" if name in OURS else "",
            is_met or name not in OURS,
        )


def service(bench: Bench) -> None:
    real_programs(bench)
    bench.open_to_all()
    with ExitStack() as servers:
        plain = servers.enter_context(serve(bench))
        announcing = servers.enter_context(serve(bench, *PERF_FLAGS))
        profiled = servers.enter_context(serve(bench, "--cpu-prof"))
        record = bench.jitscope("record", "-p")
        everyone = {
            ALONE: Attached(plain, []),
            **{name: Attached(plain, [*user, *record]) for name, user in OURS.items()},
            FLOOR: Attached(plain, [*perf(rate=RATE)(bench)[:-1], "-p"]),
            "`perf -g` with Node's flags": Attached(
                announcing, [*perf("-g", "-k", "mono", rate=RATE)(bench)[:-1], "-p"]
            ),
            "`--cpu-prof`": Attached(profiled, []),
        }
        for turn in range(ROUNDS):
            for contender in list(everyone.values())[:: 1 if turn % 2 else -1]:
                contender.run(bench)
    costs = {name: each.cost for name, each in everyone.items()}
    show_costs(bench, f"The service, for each request, {SECONDS} s", costs, 0.04)
    show_clients(bench, everyone)
