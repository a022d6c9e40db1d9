"""Other tools, which must be able to read what jitscope and its library write."""

import gzip
import json
import re
import shutil
from collections import Counter

from harness import missing, need


class Perf:
    """Records a command with DWARF unwinding, and injects its jitdumps."""

    def __init__(self, js, *command):
        need("perf")
        self.js = js
        options = ["-k", "mono", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf"]
        self.run("record", "-q", "-o", "perf.data", "--no-bpf-event", *options, "--", *command)
        self.run("inject", "--jit", "-i", "perf.data", "-o", "injected.data")
        script = self.run("script", "-i", "injected.data", "--no-inline", "-F", "pid,ip,sym")
        samples = [sample.strip().splitlines() for sample in script.split("\n\n") if sample.strip()]
        js.pids.update(int(sample[0]) for sample in samples)
        self.stacks = [tuple(line.split(None, 1)[1] for line in each[1:]) for each in samples]

    def run(self, *arguments):
        command = ["perf", "--buildid-dir", self.js.directory / "cache", *arguments]
        # perf 6.1 writes to an addr2line that has exited, if a sample was in anonymous memory.
        without_sigpipe = ["sh", "-c", 'trap "" PIPE && exec "$@"', "sh"]
        return self.js.finish(self.js.spawn(*without_sigpipe, *command)).stdout

    def share(self, *frames):
        """Of the samples in the first frame, those that have the rest as their callers."""
        leaves = [stack for stack in self.stacks if stack[:1] == frames[:1]]
        assert len(leaves) >= 50, self.stacks[:20]
        return sum(stack[: len(frames)] == frames for stack in leaves) / len(leaves)

    def hottest_line(self, name):
        objects = ",".join(path.name for path in self.js.directory.glob("*/jitted-*.so"))
        options = ["--stdio", "-g", "none", "--no-children", "--no-inline", "--dsos", objects]
        report = self.run("report", "-i", "injected.data", *options, "--sort", "sym,srcline")
        return re.search(rf"\] {re.escape(name)} +(\S+)", report)[1]


def samply_names(js):
    """The names that samply gives to the last recording of perf's, from the dump itself."""
    if not shutil.which("samply"):
        missing("samply")
    js.finish(js.spawn("samply", "import", "--save-only", "-o", "samply.json.gz", "perf.data"))
    profile = json.load(gzip.open(js.directory / "samply.json.gz"))
    tables = [profile.get("shared", {}), *profile["threads"]]
    return {name for table in tables for name in table.get("stringArray", [])}


class Pprof:
    def __init__(self, js, path):
        need("go")
        self.js, self.path = js, path
        self.raw = self.run("-raw")
        self.stacks = Counter()
        for trace in self.run("-traces").split("-----------+")[1:]:
            lines = [line for line in trace.splitlines()[1:] if not re.match(r" *\w+:  ", line)]
            if lines:
                names = [line[13:].removesuffix(" (inline)") for line in reversed(lines)]
                self.stacks[tuple(names)] += int(lines[0][:10])

    def run(self, *options):
        command = ["go", "tool", "pprof", "-sample_index=samples", *options, self.path]
        return self.js.finish(self.js.spawn(*command)).stdout
