"""Recordings of perf's, fresh and from other machines."""

import os
import re
import shutil
from collections import Counter

import pytest
from harness import TESTS, assert_share, need

SAMPLES = TESTS.parents[1] / "shared/samples"
CLOCK = ["-e", "cpu-clock", "-F", 4000]
MONO = ["-k", "mono"]


def perf(js, *arguments, **options):
    need("perf")
    return js.finish(
        js.spawn("perf", "--buildid-dir", js.directory / ".debug", *arguments, **options)
    ).stdout


def record(js, options, *command):
    perf(js, "record", "-q", "--no-bpf-event", "-o", "perf.data", *options, "--", *command)


def record_jit(js, options, *settings):
    record(js, [*CLOCK, *options], js.program("testjit"), "seconds=0.3", *settings)


def imported(js, *arguments):
    js.run("import", *(arguments or ["perf.data"]))
    return js.load()


def perfs_counts(js, path, level="."):
    options = ["--stdio", "-n", "-g", "none", "--no-children", "--no-inline", "--sort", "sym"]
    counts = Counter()
    for count, name in re.findall(
        rf"% +(\d+) +\[{level}\] (\S+)", perf(js, "report", "-i", path, *options)
    ):
        counts[name] += int(count)
    return counts


def by_kernel_address(counts):
    """Of several names for one function, such as memset and __memset, perf prefers another."""
    with open("/proc/kallsyms") as listing:
        # What modules and BPF programs add comes and goes, and has a fourth field.
        rows = [row for row in map(str.split, listing) if len(row) == 3]
    # A clone, such as name.isra.0, counts as its function.
    addresses = {name.split(".")[0]: address for address, _, name in rows}
    merged = Counter()
    for name, count in counts.items():
        if address := addresses.get(name.split(".")[0]):
            merged[address] += count
    return +merged


def assert_split(profile):
    profile.assert_shares({"hot": 0.75, "cold": 0.25})
    profile.assert_callers("main", "split", "call", "calls_hot", "hot")


every_layout = pytest.mark.parametrize(
    "options",
    [
        ["-g"],
        ["--call-graph", "dwarf"],
        ["--call-graph", "dwarf", "-z"],
        ["-g", "-d", "--sample-cpu", "--buildid-mmap", "-s"],
    ],
    ids=["chains", "copies", "zstd", "more-fields"],
)


@every_layout
def test_counts_agree_with_perfs(js, options):
    # perf cannot inject into a compressed file, and then goes by the map.
    record_jit(js, [*MONO, *options], "announce=both")
    profile = imported(js)
    assert_split(profile)
    perf(js, "inject", "--jit", "-i", "perf.data", "-o", "injected.data")
    theirs = perfs_counts(js, "injected.data")
    ours = Counter()
    for function in js.json("report", "--no-inline")["functions"]:
        ours[function["name"]] += function["self"]
    assert sum(theirs.values()) == profile.total
    assert all(ours[name] == theirs[name] for name in ("hot", "cold", "calls_hot", "call", "split"))


@every_layout
def test_counts_in_the_kernel_agree_with_perfs(js, root_only, options):
    record(js, [*CLOCK, *options], js.program("native"), "faults_pages", 0.3)
    ours = Counter()
    for function in imported(js).report["functions"]:
        ours[function["name"]] += function["self"] * (function["kind"] == "kernel")
    theirs = by_kernel_address(perfs_counts(js, "perf.data", level="k"))
    assert by_kernel_address(ours) == theirs and theirs.total() > 200


def test_node(js, one_build):
    flags = ["--perf-prof", "--interpreted-frames-native-stack"]
    record(js, [*CLOCK, *MONO, "-g"], "node", *flags, js.program("split.js"), 0.5)
    profile = imported(js)
    perf(js, "inject", "--jit", "-i", "perf.data", "-o", "injected.data")
    theirs = perfs_counts(js, "injected.data")
    for name in "hot", "cold":
        expected = sum(n for symbol, n in theirs.items() if re.fullmatch(rf"\w+:\W*{name}", symbol))
        assert profile.function(name)["self"] == expected > 200
    assert profile.count("drive", "callsHot", "hot") >= 0.98 * profile.count("hot")


def test_copies_unwind_through_a_jits_unwind_data(js):
    record_jit(js, [*MONO, "--call-graph", "dwarf"], "frames=opaque", "unwind-data=perf")
    assert_split(imported(js))


@pytest.mark.parametrize("options", [[], ["-z"]], ids=["plain", "zstd"])
def test_a_pipe(js, options):
    need("perf")
    words = " ".join(map(str, [*CLOCK, *MONO, *options]))
    record = f"perf record -q -g --no-bpf-event {words} -o - {js.program('testjit')} seconds=0.3"
    script = f"{record} | {js.binary} import -"
    js.finish(js.spawn("sh", "-c", script))
    assert_split(js.load())


def test_several_events(js):
    record(
        js,
        ["-e", "cpu-clock/freq=4000/,page-faults/period=1/", "-g"],
        js.program("native_fp"),
        "faults_pages",
        0.05,
    )
    events = imported(js).report["events"]
    listed = Counter(perf(js, "script", "-i", "perf.data", "-G", "-F", "event").split())
    assert [event["samples"] for event in events] == [listed[f"{e['name']}:"] for e in events]
    assert len(events) == 2 and all(event["samples"] > 50 for event in events)


@pytest.mark.parametrize("has_dump", [True, False])
def test_a_file_that_was_injected(js, has_dump):
    record_jit(js, [*MONO, "-g"], "scenario=reuse", "count=5", "seconds=0.4")
    perf(js, "inject", "--jit", "-i", "perf.data", "-o", "injected.data")
    expected = imported(js)
    for dump in [] if has_dump else js.directory.glob("jit-*.dump"):
        dump.unlink()
    profile = imported(js, "injected.data")
    for name in "first", "second":
        assert profile.count("call", name) == expected.count("call", name) > 200
    assert profile.function("first")["kind"] == "jit"
    assert js.json("annotate", "first")["versions"][0]["instructions"][0]["text"]


def test_without_the_clock_only_what_is_unambiguous_is_named(js):
    record_jit(js, ["-g"])
    profile = imported(js)
    assert_split(profile)
    assert "-k mono" not in profile.warnings
    record_jit(js, ["-g"], "scenario=reuse")
    profile = imported(js)
    assert profile.count("first") == profile.count("second") == 0 and "-k mono" in profile.warnings


def test_a_map(js):
    record_jit(js, ["-g"], "announce=map")
    assert_split(imported(js))
    record_jit(js, ["-g"], "announce=map", "scenario=reuse")
    profile = imported(js)
    assert profile.count("second") > 0.9 * profile.total and "ambiguous" in profile.warnings


def test_a_forked_child(js):
    record_jit(js, [*MONO, "-g"], "scenario=fork", "count=1", "seconds=0.6")
    profile = imported(js)
    profile.assert_shares({"inherited": 0.75, "in_child": 0.25}, "child")
    assert_share(profile.count("in_parent"), profile.total, 0.375, 0.02)


def test_files_that_have_moved(js):
    record_jit(js, [*MONO, "-g", "--buildid-all"])
    (dump,) = js.directory.glob("jit-*.dump")
    root = js.directory / "root"
    shutil.copytree(js.directory / "bin", root / js.directory.relative_to("/") / "bin")
    shutil.rmtree(js.directory / "bin")
    dump.rename(root / "renamed")
    profile = imported(js)
    assert profile.count("hot") == 0 and f"{dump} was not found" in profile.warnings
    assert profile.count("split") > 1000  # from perf's cache of binaries
    assert_split(imported(js, "--jit", root / "renamed", "perf.data"))

    shutil.rmtree(js.directory / ".debug")
    assert imported(js).count("split") == 0
    (root / "renamed").rename(root / dump.name)
    (js.directory / "perf.data").rename(root / "perf.data")
    assert (
        imported(js, "--symfs", root, root / "perf.data").count("split", "call", "calls_hot", "hot")
        > 500
    )


def test_without_stacks_it_says_so(js):
    record_jit(js, MONO)
    profile = imported(js)
    assert profile.count("[truncated]", "hot") > 500 and "option -g" in profile.warnings


def test_a_file_that_is_cut_short_keeps_its_first_part(js):
    # perf writes one CPU's records after another's, so only on one are they in order of time.
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), js.program("testjit"), "seconds=0.3"]
    record(js, [*CLOCK, *MONO, "-g"], *pinned)
    whole = imported(js).total
    path = js.directory / "perf.data"
    os.truncate(path, path.stat().st_size // 2 + 1)
    profile = imported(js)
    assert 0.3 * whole < profile.count("calls_hot", "hot") + profile.count("cold") < 0.8 * whole
    assert "cut short" in profile.warnings


def test_what_is_no_recording_is_refused(js):
    js.record("true")
    before = (js.directory / "jitscope.data").read_bytes()
    for contents, message in [
        (b"", "empty"),
        (before, "already"),
        (b"2ELIFREP", "big-endian"),
        (b"PERFILE2" + bytes(200), "no events"),
        (b"PERFILE2\x10" + bytes(7), "no events"),
    ]:
        (js.directory / "bad").write_bytes(contents)
        assert message in js.run("import", "bad", status=1).stderr
    assert "would replace" in js.run("import", "-o", "bad", "bad", status=1).stderr
    assert "one file" in js.run("import", status=2).stderr
    assert (js.directory / "jitscope.data").read_bytes() == before


@pytest.mark.skipif(not SAMPLES.exists(), reason="the public sample files are not here")
@pytest.mark.parametrize(
    "name, counts, lost",
    [
        ("quipper-armv7.perf_3.14-3.8", [700], 0),
        ("quipper-callgraph-3.8", [1768], 0),
        ("quipper-lost_samples-4.4", [97, 80, 14], 2),
        ("quipper-branch-4.14", [13], 0),
        ("quipper-piped.header_feautres_group_desc-6.8", [11, 10], 0),
        ("lpd-sleep", [7], 0),
        ("lpd-sleep.compressed.pipe", [8], 0),
        ("lpd-fibo.compressed2.pipe", [547], 0),
        ("simpleperf-perf_no_unwind", [8], 0),
    ],
)
def test_public_samples(js, name, counts, lost):
    profile = imported(js, SAMPLES / f"{name}.data")
    js.pids.clear()  # they are another machine's
    assert [event["samples"] for event in profile.report["events"]] == counts
    assert profile.report["lost"] == lost
    assert "malformed" not in profile.warnings and "cut short" not in profile.warnings
    assert not any(function["kind"] == "kernel" for function in profile.report["functions"])
