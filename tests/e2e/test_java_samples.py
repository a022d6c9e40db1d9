"""Java's -e alloc and -e lock, on a program that says how much it allocated and waited."""

import json
import os
import signal

import pytest
from harness import assert_share, line_of, wait_for_sampling, wait_until
from jvms import EVENTS, java_in
from peers import Pprof

E = "example.Events."
LOCK, MONITOR = "java.util.concurrent.locks.ReentrantLock", "example.Events$Ledger"


def command(js, classes, version, *scenarios):
    java = java_in(js, classes, version).home / "bin/java"
    return [java, "-cp", "classes", "example.Events", *scenarios]


def rows(js, event, *options, key="functions"):
    return {each["name"]: each for each in js.json("report", "-e", event, *options)[key]}


def assert_allocations(js, true_total):
    functions = rows(js, "alloc", "--frames", "language")
    buffers, tables = functions[E + "makeBuffers"], functions[E + "makeTables"]
    assert_share(buffers["self"], buffers["self"] + tables["self"], 0.75)
    assert buffers["self_weight"] + tables["self_weight"] == pytest.approx(true_total, rel=0.1)
    by_class = rows(js, "alloc", "-s", "class", "--function", "makeBuffers", key="groups")
    assert {name: each["self"] for name, each in by_class.items()} == {"byte[]": buffers["self"]}
    js.load("-e", "alloc").assert_callers(E + "main", E + "allocate", E + "makeTables", "long[]")


def assert_waits(js, in_monitor, in_lock):
    functions = rows(js, "lock", "--frames", "language")
    by_class = rows(js, "lock", "-s", "class", key="groups")
    for function, name, waited in ("enterMonitor", MONITOR, in_monitor), (
        "takeLock",
        LOCK,
        in_lock,
    ):
        # The program's own clock also runs while a sample is taken, or while it waits for a CPU.
        assert 0.7 * waited <= functions[E + function]["self_weight"] <= 1.02 * waited
        assert by_class[name]["self_weight"] == functions[E + function]["self_weight"]
    assert E + "idle" not in functions
    line = js.json("report", "-e", "lock", "-s", "line", "--frames", "language")["groups"]
    assert [each["line"] for each in line if each["function"] == E + "takeLock"] == [
        line_of(EVENTS, "the line of the lock")
    ]
    assert js.load("-e", "lock").count(E + "takeLock", LOCK, thread="waiter") > 0


def assert_both(js, lines):
    assert_waits(js, *map(int, lines[0].split()))
    assert_allocations(js, int(lines[1]))


@pytest.mark.parametrize("version", [11, 17, 25])
def test_launched_beside_cpu_time(js, classes, version):
    options = ["-e", "cpu-clock,alloc,lock", "--unwind", js.unwind]
    result = js.run("record", "-q", *options, *command(js, classes, version, "contend", "allocate"))
    ready, *lines, done = result.stdout.splitlines()
    assert (ready, done) == ("ready", "done")
    assert all(line.startswith("jitscope: ") for line in result.stderr.splitlines())
    assert_both(js, lines)
    assert js.load().count(E + "allocate") > 100


@pytest.mark.parametrize("version", [17, 21])
def test_attached_twice_in_turn(js, classes, version):
    js.drop_privileges()
    process = js.spawn(*command(js, classes, version, "contend", "allocate"))
    assert process.stdout.readline() == "ready\n"
    js.run("record", "-e", "lock", "-d", 0.05, "-o", "first", "-p", process.pid)
    recorder = js.start("record", "-e", "alloc,lock", "-p", process.pid)
    wait_for_sampling(recorder, js.directory / "jitscope.data")
    refused = js.run("record", "-e", "alloc", "-d", 0.05, "-o", "other", "-p", process.pid)
    assert "already sampling for another recording" in refused.stderr
    process.stdin.write("x")
    process.stdin.flush()
    lines = [process.stdout.readline() for _ in range(3)]
    # Nothing is lost with a JVM that ends abruptly.
    os.kill(process.pid, signal.SIGKILL)
    js.finish(recorder)
    assert_both(js, lines)


def test_the_agent_stops_when_the_recorder_is_killed(js, classes):
    process = js.spawn(*command(js, classes, 17, "allocate", "allocate", "contend"))
    assert process.stdout.readline() == "ready\n"
    recorder = js.start("record", "-e", "alloc,lock", "-p", process.pid)
    wait_for_sampling(recorder, js.directory / "jitscope.data")

    def has_ring():
        with open(f"/proc/{process.pid}/maps") as maps:
            return "jitscope-samples" in maps.read()

    assert has_ring()
    recorder.kill()
    process.stdin.write("x")
    process.stdin.flush()
    wait_until(lambda: not has_ring())
    assert js.finish(process).stdout.endswith("done\n")


def test_every_view_and_export_has_the_bytes(js, classes):
    js.run("record", "-e", "alloc", "--rotate", 0.3, *command(js, classes, 17, "allocate"))
    assert_allocations(js, 4096e6)
    total = js.json("report")["weight"]
    text = js.run("report").stdout
    assert "samples of alloc, which stand for" in text and " GB  byte[]\n" in text
    source = f"--path-map=example={EVENTS.parent}"
    hottest = js.run("annotate", "--lines", source).stdout
    assert [line for line in hottest.splitlines() if "the line of buffers" in line and "%" in line]
    threads = json.loads(js.run("export", "--format", "firefox").stdout)["threads"]
    assert {thread["samples"]["weightType"] for thread in threads} == {"bytes"}
    assert sum(sum(thread["samples"]["weight"]) for thread in threads) == total
    assert "byte[]" in js.run("export", "--format", "svg").stdout
    js.run("export", "--format", "pprof", "-o", "p.pb.gz")
    assert "samples/count alloc_space/bytes" in Pprof(js, "p.pb.gz").raw


def test_what_it_cannot_do(js, classes):
    assert "JDK 11 or later" in js.run("record", "-e", "alloc", *command(js, classes, 8)).stderr
    assert "no runtime that gives them" in js.run("record", "-e", "lock", "true").stderr
    assert "--no-setup" in js.run("record", "-e", "alloc", "--no-setup", "true", status=125).stderr
    js.run("record", "true")
    assert "alloc and lock" in js.run("report", "-s", "class", status=1).stderr
