"""Language frames, activities and origins, and that every view agrees on them."""

import gzip
import json
import re
import unicodedata
from collections import Counter

import pytest
from harness import SLOWNESS, assert_share, need
from runtimes import conda, python
from terminal import Terminal

LANGUAGE = ("--frames", "language")
COLLECTION = "[garbage collection]"
PLACEHOLDERS = {COLLECTION, "[compiler]", "[runtime]", "[native]"}
# It is too long for V8 to inline, which would leave it no frame.
PACKAGE = f"""module.exports = function work(turns) {{
  let value = 3;
  for (let i = 0; i < turns; i++) {{ {"value = (Math.imul(value, value) + i) | 0;" * 50} }}
  return value;
}};
"""
recordings = {}


def record_phases(js, node):
    for name in "first", "second":
        folder = js.directory / "bin/node_modules" / name
        folder.mkdir(parents=True)
        (folder / "index.js").write_text(PACKAGE)
    js.record(node, "--expose-gc", "--single-threaded", js.program("phases.js"), SLOWNESS)
    return json.loads(js.recording.stdout)


@pytest.fixture
def phases(js):
    """Puts a recording of phases.js in place, and gives the CPU time of each phase."""
    need("node")
    path = js.directory / "jitscope.data"
    if js.build not in recordings:
        recordings[js.build] = record_phases(js, "node"), path.read_bytes()
    path.write_bytes(recordings[js.build][1])
    return recordings[js.build][0]


def groups(js, grouping, *options):
    report = js.json("report", "-s", grouping, *options)
    return Counter({group["name"]: group["self"] for group in report["groups"]})


def selected(js, *options):
    return js.json("report", *options)["selected"]


def assert_phases(js, spent):
    profile = js.load(*LANGUAGE)
    whole = sum(profile.count(name) for name in spent)
    for name, leaf, activity in [
        ("callsBuiltin", "callsBuiltin", "program"),
        ("callsFirst", "work", "program"),
        ("collects", COLLECTION, "garbage collection"),
        ("reads", "readSync", "kernel"),
    ]:
        assert_share(profile.count(name), whole, spent[name] / sum(spent.values()), slack=0.02)
        assert profile.stopping_in(leaf).count(name) >= 0.9 * profile.count(name)
        assert groups(js, "activity", "--function", name)[activity] >= 0.9 * profile.count(name)
    for row in profile.report["functions"]:
        assert row["kind"] in ("jit", "interpreted") or row["name"] in PLACEHOLDERS


def test_time_counts_for_the_nearest_caller_in_the_language(js, phases):
    assert_phases(js, phases)
    mixed = js.load()
    assert mixed.function("callsBuiltin")["self"] < 0.1 * mixed.count("callsBuiltin")


def test_a_newer_node(js, one_build):
    assert_phases(js, record_phases(js, conda("nodejs", "bin/node")))


def test_only_what_people_read_opens_with_language_frames(js, phases):
    plain = js.run("report").stdout
    assert COLLECTION in plain and "--frames all" in plain and "v8::" not in plain.split("\n\n")[1]
    assert "v8::" in js.run("report", "--frames", "all").stdout
    for option in "--json", "--functions", "--top-down", "--bottom-up", "-sfunction":
        assert COLLECTION not in js.run("report", option).stdout
        assert COLLECTION in js.run("report", option, *LANGUAGE).stdout
    assert COLLECTION not in js.run("export", "--format", "folded").stdout
    assert "--frames takes" in js.run("report", "--frames", "java", status=2).stderr


def test_every_view_has_the_same_figure(js, phases):
    profile, mixed = js.load(*LANGUAGE), js.load().report
    count = profile.function(COLLECTION)["self"]
    share = f"{100 * count / profile.total:.1f}%"
    assert count == groups(js, "activity")["garbage collection"]
    assert count == selected(js, "--activity", "garbage")
    assert count == selected(js, "--function", COLLECTION, *LANGUAGE)
    assert count == profile.count(COLLECTION)
    assert re.search(f"^Activity:.* {share} garbage collection", js.run("report").stdout, re.M)
    for key in "selected", "language", "named", "stacks", "warnings":
        assert profile.report[key] == mixed[key]
    marks = PLACEHOLDERS | {"[broken]", "[truncated]"}
    in_language = profile.where(lambda stack: set(stack[1:]) - marks)
    assert mixed["language"] == sum(in_language.stacks.values())

    def export(kind):
        js.run("export", "--format", kind, "-o", "exported", *LANGUAGE)
        return (js.directory / "exported").read_bytes()

    for text in export("svg"), export("firefox"), gzip.decompress(export("pprof")):
        assert COLLECTION.encode() in text and b"v8::internal::Heap" not in text
    changes = js.json("diff", "--full", *LANGUAGE, "jitscope.data", "jitscope.data")["functions"]
    assert [row["new"]["samples"] for row in changes if row["name"] == COLLECTION] == [count]


def test_annotate_chooses_a_function_in_the_language(js, phases):
    only = "--function", "callsBuiltin"
    assert js.json("annotate", *only, *LANGUAGE)["name"] == "callsBuiltin"
    assert js.json("annotate", *only)["name"] != "callsBuiltin"
    work = "work@first/index.js"
    assert js.json("annotate", work, *LANGUAGE)["versions"] == js.json("annotate", work)["versions"]
    js.run("annotate", COLLECTION, *LANGUAGE, status=1)


def test_dependencies_are_told_apart_and_can_be_left_out(js, phases):
    profile = js.load(*LANGUAGE)
    origins = {row["name"]: row["origin"] for row in profile.report["functions"]}
    assert origins["callsFirst"] == "own" and origins["work"] == origins["readSync"] == "dependency"
    text = js.run("report").stdout
    for package in "first", "second":
        assert re.search(rf" work +{package}/index\.js:1 .*\(dependency\)", text)
    assert re.search(r" callsBuiltin +phases\.js:\d+( \(inlined\))?\n", text)

    own = js.load("--frames", "own")
    assert not own.count("work") and own.count("[dependencies]")
    for name in "callsFirst", "reads":
        assert own.count(name) == profile.count(name)
        assert own.function(name)["self"] >= 0.95 * own.count(name)
    in_first = groups(js, "origin", "--function", "callsFirst")
    assert in_first["dependency"] >= 0.9 * profile.count("callsFirst")


def test_choosing_a_tier(js, phases):
    outside = ("--activity", "program")  # of the collector, whose frame has no tier
    tiers = groups(js, "tier", *outside, *LANGUAGE)
    optimized = max("turbofan", "turbofan-osr", key=lambda tier: tiers[tier])
    for tier in optimized, "ignition":
        assert selected(js, "--tier", tier, *outside) == tiers[tier] > 0
    assert "--group-by tier" in js.run("report", "--tier", "absent", status=1).stderr


def test_the_browser_switches_frames(js, phases):
    terminal = Terminal(js, js.binary, "report", "--tui")
    terminal.wait_for("language frames", "Activity: ", COLLECTION, "first/index.js:1")
    terminal.press("/", "garbage c", "Enter", "Enter")
    terminal.wait_for("stands for many functions")
    terminal.press("Left", "Left", "f")
    terminal.wait_for("all frames", "v8::", gone=[COLLECTION])
    terminal.press("f")
    terminal.wait_for("own frames", "callsFirst", gone=["index.js"])


JAVA = """import java.util.*;

public class Mine {
    static int fills() {
        Map<Integer, Integer> map = new TreeMap<>();
        for (int i = 0; i < 1000; i++) map.put(i * 31 % 1000, i);
        return map.size();
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 4000; i++) {
            if (fills() > 0 && i % 500 == 0) System.gc();
        }
    }
}
"""


def test_the_jvms_threads_and_the_jdk(js, one_build):
    need("java")
    (js.directory / "Mine.java").write_text(JAVA)
    js.record("java", "-XX:+UseG1GC", "Mine.java")
    profile = js.load(*LANGUAGE)
    for thread, frame in ("CompilerThre", "[compiler]"), ("GC Thread", COLLECTION):
        its = profile.where(lambda stack, thread=thread: thread in stack[0])
        assert its.count(frame) >= 0.95 * sum(its.stacks.values()) > 0
    origins = {row["name"]: row["origin"] for row in profile.report["functions"]}
    assert origins["Mine.fills"] == "own" and "call_stub" not in origins
    assert {origins[name] for name in origins if name.startswith("java.")} == {"dependency"}
    # The map's methods were inlined into `fills`, or called by it.
    own = js.load("--frames", "own")
    assert own.count("Mine.main", "Mine.fills") == profile.count("Mine.main", "Mine.fills") > 100
    assert not [name for stack in own.stacks for name in stack[1:] if name.startswith("java.")]


PYTHON = """import gc, textwrap, time

def wraps():
    textwrap.wrap("some words " * 500)

def collects():
    gc.collect()

for phase in wraps, collects:
    end = time.process_time() + 0.2
    while time.process_time() < end:
        phase()
"""


def test_python_has_only_its_own_frames(js):
    (js.directory / "mine.py").write_text(PYTHON)
    js.record(python(), "mine.py")
    profile = js.load(*LANGUAGE)
    wraps, collects = profile.count("wraps"), profile.count("collects")
    assert_share(wraps, wraps + collects, 0.5, slack=0.02)
    assert profile.count("(top level of mine.py)", "collects", COLLECTION) >= 0.95 * collects
    assert profile.count("wraps", "wrap", "TextWrapper.wrap") >= 0.95 * wraps
    assert [profile.function(name)["origin"] for name in ("wraps", "wrap")] == ["own", "dependency"]
    assert groups(js, "activity", "--function", "wraps")["program"] >= 0.9 * wraps


def test_a_stripped_native_program(js):
    need("strip")
    js.finish(js.spawn("strip", js.program("native")))
    profile = js.record(js.program("native"), "split", 0.2)
    assert profile.report["language"] == 0 and profile.report["named"] < 0.5 * profile.total
    assert set(groups(js, "activity")) <= {"program", "kernel"}
    assert groups(js, "tier")["native"] >= 0.99 * groups(js, "activity")["program"]
    assert js.load(*LANGUAGE).count("[native]") == profile.total
    assert "[native]" not in js.run("report").stdout


def test_inlined_calls_keep_their_tier(js):
    js.record(js.program("inlined"), 0.1)
    exported = json.loads(js.run("export", "--format", "firefox").stdout)
    names = [category["name"] for category in exported["meta"]["categories"]]
    frames = exported["threads"][0]["frameTable"]
    inlined = [each for each, depth in zip(frames["category"], frames["inlineDepth"]) if depth]
    assert {names[each] for each in inlined} == {"Native"}


def width_of(text):
    return sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in text)


def test_columns_align_with_wide_characters(js):
    js.environment["LC_ALL"] = "C.UTF-8"
    js.record_jit(hot_name="とても熱い関数")
    table = js.run("report").stdout.split("\n\n")[1].splitlines()
    rows = [row for row in table if "[jit]" in row]
    assert "熱" in rows[0] and "cold" in rows[1]
    assert len({width_of(row.split("[jit]")[0]) for row in rows}) == 1


RECURSION = """let seed = 1;
const next = () => ((seed = (Math.imul(seed, 1103515245) + 12345) | 0) & 65536 ? left : right);
function spin() { for (let i = 0; i < 1e5; i++) seed = (seed + i) | 0; return 0; }
function left(depth) { return (depth ? next()(depth - 1) : spin()) + 1; }
function right(depth) { return (depth ? next()(depth - 1) : spin()) + 2; }
while (process.cpuUsage().user < 4e5) left(500);
"""


def test_an_svg_of_deep_recursion_stays_small(js):
    need("node")
    (js.directory / "deep.js").write_text(RECURSION)
    profile = js.record("node", "deep.js")
    assert sum(len(stack) for stack in profile.stacks) > 50_000
    svg = js.run("export", "--format", "svg").stdout
    assert len(svg) < 4_000_000 and "are left out" in svg
    assert "<title>left (" in svg and "<title>right (" in svg
