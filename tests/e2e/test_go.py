"""Go programs have names, lines and whole stacks, also when they are stripped or call C."""

import os
import shutil
import subprocess

import pytest
from harness import TESTS, line_of, missing
from runtimes import conda
from test_bpf import need_bpf

every_go = pytest.mark.parametrize("version", ["on-path", "newest"])
either_walker = pytest.mark.parametrize("unwind", ["bpf", "dwarf"])
STRIPPED = "-ldflags=-s -w"


def build(js, version, name, *options):
    go = conda("go-nocgo", "bin/go") if version == "newest" else shutil.which("go") or missing("go")
    cache = TESTS.parent / "build/go-cache"
    settings = {"GOCACHE": str(cache), "CGO_ENABLED": str(int(name == "cgo")), "CC": "gcc"}
    source = TESTS / "programs/go" / name / "main.go"
    command = [go, "build", *options, "-o", js.directory / name, source]
    subprocess.run(command, env={**os.environ, **settings}, check=True)
    return js.directory / name, source


@every_go
@either_walker
def test_a_stripped_program(js, version, unwind):
    if unwind == "bpf":
        need_bpf(js)
    program, source = build(js, version, "pure", STRIPPED)
    profile = js.record(program, 0.5, unwind=unwind)
    profile.where(lambda stack: "main.split" in stack).assert_shares(
        {"main.hot": 0.75, "main.cold": 0.25}, slack=0.01
    )
    profile.assert_callers("runtime.goexit", "runtime.main", "main.main", "main.split", "main.hot")
    assert profile.report["stacks"]["complete"] >= 0.98 * profile.total
    assert profile.report["named"] >= 0.98 * profile.total
    assert profile.count("main.hot", "main.stir") > 0.5 * profile.count("main.hot")
    rows = js.json("report", "-s", "line", "--function", "main.hot")["groups"]
    places = {(row["function"], row["file"], row["line"]) for row in rows}
    assert ("main.stir", str(source), line_of(source, "// STIR")) in places
    assert ("main.split", str(source), line_of(source, "// CALLS")) in places
    # The collector works on the system stack.
    switched = profile.where(lambda stack: "runtime.systemstack" in stack)
    assert switched.count("runtime.goexit") >= 0.9 * switched.count("runtime.systemstack") > 10


def test_frame_pointers_alone(js, one_build):
    program, _ = build(js, "on-path", "pure", STRIPPED)
    profile = js.record(program, 0.2, unwind="fp")
    assert profile.count("runtime.goexit", "runtime.main", "main.main") > 0.6 * profile.total


@every_go
@either_walker
def test_calls_between_go_and_c(js, version, unwind):
    if unwind == "bpf":
        need_bpf(js)
    program, _ = build(js, version, "cgo")
    profile = js.record(program, unwind=unwind)
    whole = profile.only_complete()
    for caller, leaf in ("main.viaFirst", "first"), ("main.viaSecond", "second"):
        under = whole.where(lambda stack: leaf in stack)
        assert under.count("main.main", caller) == under.count(leaf)
        assert under.count(leaf) >= 0.98 * past_start(profile, leaf) > 100
    back = whole.where(lambda stack: "main.calledBack" in stack and "calls_back" in stack)
    assert back.count("main.viaCallback") == back.count("calls_back")
    # With a copy, that takes frame pointers in the C between the two.
    assert back.count("calls_back") > 100 or unwind == "dwarf"


def past_start(profile, name):
    """Until the BPF walker has its rules, a stack that leaves its copy is truncated."""
    is_exact = profile.report["unwind"] == "bpf"
    return profile.count(name) - (profile.report["copied"] if is_exact else 0)
