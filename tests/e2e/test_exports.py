"""Each export is read back by the tool that it is for."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from harness import node_tool, wait_until
from peers import Pprof
from runtimes import conda

NASTY = '</text><script>alert(1)</script>&"\x1b\uffff'
SVG = "{http://www.w3.org/2000/svg}"


def without_threads(profile):
    stacks = Counter()
    for stack, count in profile.stacks.items():
        stacks[stack[1:]] += count
    return stacks


@pytest.fixture
def mixed(js):
    """JIT code, and native code with inlined calls."""
    return js.record(
        "sh", "-c", f"{js.program('testjit')} seconds=0.2; {js.program('inlined')} 0.2"
    )


def test_pprof(js, mixed):
    js.run("export", "--format", "pprof", "-o", "p.pb.gz")
    pprof = Pprof(js, "p.pb.gz")
    assert pprof.stacks == without_threads(mixed)
    hottest = js.json("report", "--group-by", "line", "--process", "inlined")["groups"][0]
    assert hottest["inlined"]
    row = rf"^ *{hottest['self']} .* {hottest['function']} .*:{hottest['line']} \(inline\)$"
    assert re.search(row, pprof.run("-top", "-lines"), re.M)
    in_thread = sum(count for stack, count in mixed.stacks.items() if stack[0] == "testjit")
    assert f"accounting for {in_thread}," in pprof.run(
        "-top", "-nodefraction=0", "-tagfocus=thread=testjit"
    )


def test_pprof_of_time_off_the_cpu(js, one_build):
    profile = js.record(js.program("native"), "naps", 0.4, 2, options=["--wall"])
    js.run("export", "--format", "pprof", "-o", "p.pb.gz")
    pprof = Pprof(js, "p.pb.gz")
    assert "wall/nanoseconds" in pprof.raw and pprof.stacks == without_threads(profile)
    top = pprof.run("-top", "-nodefraction=0", "-tagfocus=state=off-cpu")
    assert f"accounting for {profile.report['off_cpu']}," in top


def test_firefox_tables_hold_every_stack(js, mixed):
    exported = json.loads(js.run("export", "--format", "firefox").stdout)
    strings, stacks = exported["shared"]["stringArray"], Counter()
    for thread in exported["threads"]:
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        for row, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            names = []
            while row is not None:
                function = thread["frameTable"]["func"][thread["stackTable"]["frame"][row]]
                names.append(strings[thread["funcTable"]["name"][function]])
                row = thread["stackTable"]["prefix"][row]
            stacks[(thread["name"], *reversed(names))] += weight
    assert stacks == mixed.stacks


def test_firefox_tells_namesakes_apart_by_their_library(js):
    first, second = js.program("castor"), js.program("pollux")
    js.record("sh", "-c", f"{first} 0.05; {second} 0.05")
    exported = json.loads(js.run("export", "--format", "firefox").stdout)
    libraries = {
        exported["libs"][thread["resourceTable"]["lib"][resource]]["path"]
        for thread in exported["threads"]
        for name, resource in zip(thread["funcTable"]["name"], thread["funcTable"]["resource"])
        if exported["shared"]["stringArray"][name] == "main"
    }
    assert libraries >= {first, second}


def ask_firefox_profiler(js, *query):
    tool = [conda("nodejs", "bin/node"), node_tool(".bin/profiler-cli")]
    js.environment["PROFILER_CLI_NO_SYMBOLICATE"] = "1"
    js.run("export", "--format", "firefox", "-o", "p.json")
    # `load` gives the daemon that it starts half a second, which a busy machine does not allow.
    # This is the command that the tool offers for running it in the foreground.
    session = ["--session", "test"]
    daemon = js.spawn(*tool, "--daemon", js.directory / "p.json", *session)

    def has_loaded():
        assert daemon.poll() is None, daemon.communicate()
        # A question that comes before this file takes the socket for a stale one, and deletes it.
        if not (js.directory / ".profiler-cli/test.json").exists():
            return False
        question = js.spawn(*tool, "profile", "info", *session)
        answer = "".join(question.communicate())
        assert "Profile load failed" not in answer, answer
        return question.returncode == 0

    wait_until(has_loaded)
    return js.finish(js.spawn(*tool, *query, *session)).stdout


def test_the_firefox_profiler_reads_the_markers(js, one_build):
    js.record(js.program("reporter"), "old", 0.1)
    listed = ask_firefox_profiler(js, "thread", "markers", "--list")
    assert listed.count("loop: <b>overflow") == 3 and listed.count("<i>sweep") == 3, listed


def test_the_firefox_profiler_reads_it(js, one_build):
    profile = js.record(js.program("inlined"), 0.3)
    listed = ask_firefox_profiler(js, "thread", "functions", "--limit", 1000, "--json")
    counts = Counter()
    for function in json.loads(listed)["functions"]:
        counts[function["name"]] += function["selfSamples"]
    expected = Counter()
    for stack, count in profile.stacks.items():
        expected[stack[-1]] += count
    assert +counts == expected


def boxes_of(text):
    boxes = {}
    for group in ElementTree.fromstring(text).iter(SVG + "g"):
        name, count = re.fullmatch(r"(.*) \(([\d,]+) samples?, .*\)", group[0].text).groups()
        boxes[name] = {"count": int(count.replace(",", "")), **group[1].attrib}
    return boxes


def test_svg(js):
    profile = js.record_jit(hot_name=NASTY)
    text = js.run("export", "--format", "svg").stdout
    boxes = boxes_of(text)
    assert "<script" not in text
    assert boxes["all"]["count"] == profile.total
    hot, caller = boxes[NASTY[:-2] + "\\x1b\ufffd"], boxes["calls_hot"]
    assert hot["count"] == profile.function(NASTY)["total"]
    assert float(hot["width"]) == pytest.approx(1180 * hot["count"] / profile.total, abs=1)
    assert int(hot["y"]) < int(caller["y"]) and 0 <= float(hot["x"]) - float(caller["x"]) < 20
    assert hot["fill"] != boxes["split"]["fill"]


@pytest.mark.parametrize("format", ["pprof", "firefox", "svg", "html"])
def test_a_profile_without_samples_exports(js, format):
    js.run("record", "-F", 1, "true")
    js.run("export", "--format", format, "-o", "out")
    assert (js.directory / "out").stat().st_size > 0


def record_as(js, name, *command):
    js.record(*command)
    (js.directory / "jitscope.data").rename(js.directory / name)


def changes(js, *options):
    return {each["name"]: each for each in js.json("diff", *options, "old", "new")["functions"]}


def test_diff_finds_what_changed_and_gates_on_it(js):
    castor, pollux = js.program("castor"), js.program("pollux")
    record_as(js, "old", "sh", "-c", f"{castor} 0.3; {pollux} 0.1")
    record_as(js, "new", "sh", "-c", f"{castor} 0.3; {pollux} 0.3")
    found = changes(js)
    assert set(list(found)[:2]) == {"castor", "pollux"}
    assert abs(found["pollux"]["change"] - 25) < 4 and abs(found["castor"]["change"] + 25) < 4
    found = changes(js, "--absolute")
    assert abs(found["pollux"]["change"] - 50) < 6 and not found["castor"]["significant"]
    assert changes(js, "--absolute", "--total")["main"]["significant"]

    failed = js.run("diff", "--threshold", 10, "--svg", "d.svg", "old", "new", status=1)
    assert "regression: pollux grew by" in failed.stderr
    assert "2 functions changed by more than noise" in failed.stdout
    js.run("diff", "--threshold", 35, "old", "new")
    js.run("diff", "--absolute", "--threshold", 0, "new", "old")
    colours = {
        name: bytes.fromhex(box["fill"][1:])
        for name, box in boxes_of((js.directory / "d.svg").read_text()).items()
    }
    assert (
        colours["pollux"][0] > colours["pollux"][2] and colours["castor"][0] < colours["castor"][2]
    )


def test_diff_matches_across_runs_and_takes_noise_for_noise(js):
    record_as(js, "old", js.program("testjit"), "scenario=tiers", "seconds=0.2")
    record_as(js, "new", js.program("testjit"), "scenario=tiers", "seconds=0.6", "announce=map")
    work = changes(js, "--total")["work"]  # on a busy machine, much is the scheduler's
    assert min(work["old"]["points"], work["new"]["points"]) > 90 and abs(work["change"]) < 5
    record_as(js, "old", js.program("testjit"), "seconds=0.2")
    record_as(js, "new", js.program("testjit"), "seconds=0.6")
    found = changes(js)
    assert not found["hot"]["significant"] and not found["cold"]["significant"]
    assert 5 < found["hot"]["noise"] < 9  # 4 * sqrt(0.75 * 0.25 * (1 / 800 + 1 / 2400))


def test_diff_refuses_what_it_cannot_compare(js):
    js.run("record", "-F", 1, "-o", "empty", "true")
    assert "no samples" in js.run("diff", "empty", "empty", status=1).stderr
    assert "two profiles" in js.run("diff", "empty", status=2).stderr
    assert "overwrite" in js.run("diff", "--svg", "empty", "empty", "empty", status=2).stderr
