"""--jit-events, against what Node and HotSpot say themselves."""

import json
import os
import re
import signal
import statistics
from collections import Counter

import pytest
from harness import line_of, wait_until
from jvms import EVENTS, java_in
from nodes import NODE, copy_of_node, node_of, node_program

BAILOUT = r"\[bailout \(kind: \S+, reason: (.*?)\): begin.*?<JSFunction (.*?) ?\(sfi"
V8_PAUSE = r"ms: (Scavenge|Mark-\w+).*? ([\d.]+) / [\d.]+ ms"
TRACING = ["--trace-deopt", "--trace-gc"]


class Run:
    """A program that waits for its input after it has said `ready`, and again after `done`."""

    def __init__(self, js, how, command, options=(), starts=True):
        self.js, self.path = js, js.directory / "log"
        record = [js.binary, "record", "--jit-events", "--unwind", js.unwind, *options]
        with self.path.open("w") as log:
            prefix = [*record, "--"] if how == "launched" else []
            self.recorder = self.program = js.spawn(*prefix, *command, stdout=log)
        self.wait_for("ready")
        if how == "attached":
            self.recorder = js.spawn(*record, "-p", self.program.pid)
        wait_until(lambda: self.found().get("jit_events"))
        if starts:
            self.start()

    def start(self):
        self.program.stdin.write("x")
        self.program.stdin.flush()

    def wait_for(self, word):
        wait_until(lambda: f"{word}\n" in self.path.read_text() or self.program.poll())
        return self.path.read_text()

    def found(self):
        """What has been written so far."""
        reader = self.js.start("compilations", "--json")
        output = reader.communicate()[0]
        return json.loads(output) if reader.returncode == 0 else {}

    def finish(self):
        self.js.finish(self.program)
        if self.recorder is not self.program:
            self.js.finish(self.recorder)
        return self.js.json("compilations")


def after_ready(pattern, log):
    return re.findall(pattern, log[log.index("ready\n") : log.index("done\n")])


def run_node(js, how, node, *flags, rounds=10, options=()):
    """Lets it end only once the recorder has caught up, since that reads its memory."""
    run = Run(js, how, [node, *flags, node_program(js, "deoptimises.js"), rounds], options)
    log = run.wait_for("done")
    written = js.json("report")["duration_ns"]
    wait_until(lambda: js.json("report")["duration_ns"] > written + 1e9)
    return run, log


def assert_as_traced(found, log):
    ours = [(each["reason"], each["function"]) for each in found["deoptimizations"]]
    theirs = re.findall(BAILOUT, log)
    assert 6 <= len(after_ready(BAILOUT, log)) <= len(ours) <= len(theirs)
    # A full collection may free the code of one round before it is read.
    read = [pair for pair in zip(ours[::-1], theirs[::-1]) if pair[0] != (None, None)]
    assert len(read) >= max(min(len(ours) - 6, 0.95 * len(ours)), 6)
    for (reason, function), (traced_reason, traced_function) in read:
        assert reason == traced_reason and function.endswith(traced_function)
    assert len(after_ready(V8_PAUSE, log)) <= len(found["pauses"]) <= len(re.findall(V8_PAUSE, log))
    assert found["missed"] == 0


def assert_durations(pauses, milliseconds):
    """The two clocks are read moments apart, and the thread may lose its CPU in between."""
    ratios = [a["duration_ns"] / 1e6 / b for a, b in zip(pauses[::-1], milliseconds[::-1]) if b]
    assert len(ratios) >= 3 and 0.7 < statistics.median(ratios) < 1.3, ratios


@pytest.mark.parametrize(
    "version, how", [(20, "launched"), (22, "attached"), (24, "launched"), (26, "attached")]
)
def test_node_agrees_with_its_trace(js, version, how):
    if how == "attached":
        js.drop_privileges()
    run, log = run_node(js, how, node_of(version), *TRACING)
    found = run.finish()
    assert_as_traced(found, run.path.read_text())
    pauses = re.findall(V8_PAUSE, run.path.read_text())[-len(found["pauses"]) :]
    kinds = ["young" if kind == "Scavenge" else "full" for kind, _ in pauses]
    assert [each["kind"] for each in found["pauses"]] == kinds
    assert_durations(found["pauses"], [float(time) for _, time in pauses])


@pytest.mark.parametrize("version", [20, 26])
def test_node_needs_no_flag_and_prints_the_same(js, version):
    run, log = run_node(js, "launched", node_of(version))
    found = run.finish()["deoptimizations"]
    assert run.path.read_text() == "ready\ndone\n"
    # The text of a `new Function` begins two lines down.
    expected = {"width": ("wrong map", 5), "add": ("not a Smi", 8), "square": ("overflow", 11)}
    own = [each for each in found if each["function"] in expected]
    assert own and all((e["reason"], e["line"]) == expected[e["function"]] for e in own), own


def test_events_survive_rotation_and_merging(js):
    run, log = run_node(js, "launched", NODE, *TRACING, rounds=40, options=["--rotate", "0.3"])
    found = run.finish()
    assert len([*js.directory.glob("jitscope.data.*Z")]) > 3
    assert_as_traced(found, run.path.read_text())


def test_events_survive_a_killed_recorder(js):
    run, log = run_node(js, "attached", NODE, *TRACING)
    os.kill(run.recorder.pid, signal.SIGKILL)
    js.finish(run.recorder, -signal.SIGKILL)
    js.finish(run.program)
    assert_as_traced(js.json("compilations"), log)


def test_what_was_lost_is_counted(js):
    script = "say('ready'); for (let i = 0; i < 3000; i++) gc({type: 'minor'}); say('done')"
    say = "const say = (w) => (console.log(w), require('fs').readSync(0, Buffer.alloc(1)));"
    run = Run(js, "attached", [NODE, "--expose-gc", "-e", say + script], starts=False)
    run.recorder.send_signal(signal.SIGSTOP)
    run.start()
    run.wait_for("done")
    run.recorder.send_signal(signal.SIGCONT)
    found = run.finish()
    # A pause is three records, and one that has lost any of them is left out.
    assert found["missed"] > 0 and 2990 <= len(found["pauses"]) + found["missed"] / 3 <= 3020
    assert "were lost" in js.run("compilations").stderr


def test_it_says_why_it_cannot_work(js):
    assert "nothing to watch" in js.run("record", "--jit-events", "true").stderr
    first = Run(js, "attached", [NODE, "-e", "console.log('ready'); setInterval(() => {}, 99)"])
    second = js.run("record", "--jit-events", "-o", "second", "-d", 0.1, "-p", first.program.pid)
    assert "another recording is using its hardware breakpoints" in second.stderr


def test_a_stripped_node(js, one_build):
    node, library = copy_of_node(js, 26)
    js.finish(js.spawn("strip", library))
    result = js.run("record", "--jit-events", node, "-e", "setTimeout(() => {}, 500)")
    assert "deoptimisations and pauses of Node" in result.stderr and "stripped" in result.stderr


@pytest.mark.parametrize(
    "version, how, collector",
    [(17, "launched", "G1"), (21, "attached", "Serial"), (25, "attached", "Parallel")],
)
def test_hotspot_agrees_with_its_logs(js, classes, version, how, collector):
    java = java_in(js, classes, version).home / "bin/java"
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=traps.xml"]
    flags += ["-Xlog:gc:file=gc.log", f"-XX:+Use{collector}GC", "-Xmn16m", "-Xbatch"]
    run = Run(js, how, [java, *flags, "-cp", "classes", "example.Events", "deoptimise"])
    wait_until(lambda: any(each["kind"] == "full" for each in run.found()["pauses"]))
    found = run.finish()
    assert run.path.read_text() == "ready\ndone\n"

    log = (js.directory / "traps.xml").read_text()
    traps = re.findall(r"<uncommon_trap thread=.*? reason='(\w+)'(.*?)</uncommon_trap>", log, re.S)
    ours = found["deoptimizations"]
    assert not Counter(each["reason"] for each in ours) - Counter(why for why, _ in traps)
    in_measure = [each for each in ours if each["inner_function"] == "example.Events.measure"]
    theirs = [why for why, frames in traps if re.match(r"[^<]*<jvms [^>]*Events measure", frames)]
    assert [each["reason"] for each in in_measure] == theirs and theirs
    line = line_of(EVENTS, "the call that meets new classes")
    on_line = [each for each in in_measure if each["line"] == line]
    assert {each["file"] for each in on_line} == {"example/Events.java"}

    pauses = re.findall(r"Pause (\w+).* ([\d.]+)ms", (js.directory / "gc.log").read_text())
    assert [each["kind"] for each in found["pauses"]] == [kind.lower() for kind, _ in pauses]
    assert_durations(found["pauses"], [float(time) for _, time in pauses])
    mark = rf"{line} .*deoptimised: .*{on_line[0]['reason']}"
    source = f"--path-map=example={EVENTS.parent}"
    assert re.search(mark, js.run("annotate", "--lines", "--full", source, "Events.measure").stdout)
