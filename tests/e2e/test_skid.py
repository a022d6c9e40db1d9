"""An interrupt comes after the slow instruction, and that one must get the blame."""

import os
import re
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import TESTS, assert_share, line_of, missing, need
from test_import import CLOCK, imported, record
from nodes import NODE


def self_of(profile, name):
    return sum(each["self"] for each in profile.report["functions"] if each["name"] == name)


def assert_blames(profile, slow="waits_for_memory", fast="scrambles"):
    """A load that misses the cache takes at least fifty times as long as an addition."""
    assert self_of(profile, slow) > max(200, 10 * self_of(profile, fast))


def inlined_in(instruction):
    return [each["name"] for each in instruction["inlined"]]


def most_sampled(js, function):
    """The instruction whose address most samples have, after the one that lies before it."""
    listed = js.json("annotate", function)["versions"][0]["instructions"]
    assert sum(each["samples"] for each in listed) == sum(each["blamed_samples"] for each in listed)
    index = max(range(len(listed)), key=lambda i: listed[i]["samples"])
    return listed[index - 1], listed[index]


def test_native_load_is_blamed_and_marked(js):
    profile = js.record(js.program("skid"), "straight", 0.3)
    assert_blames(profile)
    load, after = most_sampled(js, "straight")
    assert (inlined_in(load)[0], inlined_in(after)[0]) == ("waits_for_memory", "scrambles")
    assert load["blamed_samples"] == after["samples"] > 10 * load["samples"]
    assert re.search(r"[89]\d\.\d% \* .* mov ", js.run("annotate").stdout)

    shutil.copy(js.directory / "jitscope.data", js.directory / "first.data")
    again = js.record(js.program("skid"), "straight", 0.1)
    merged = js.load("-i", "first.data", "-i", "jitscope.data")
    counts = [self_of(each, "waits_for_memory") for each in (profile, again, merged)]
    assert counts[0] + counts[1] == counts[2]


def test_figures_of_an_inlined_function_are_those_of_the_report(js):
    profile = js.record(js.program("skid"), "straight", 0.2)
    for asked in (["scrambles"], ["waits_for_memory"], ["straight"], []):
        result = js.json("annotate", *asked)
        reported = profile.function(result["name"])
        assert (result["self"], result["total"]) == (reported["self"], reported["total"])
        assert result["self"] == sum(each["self"] for each in result["versions"])
        assert result["code_samples"] == sum(each["samples"] for each in result["versions"])
        text = js.run("annotate", "--lines", *asked).stdout
        assert f"Shares are of the {result['code_samples']:,} samples in the code below" in text
        assert max(map(float, re.findall(r"([\d.]+)%", text))) <= 100
    for name in "waits_for_memory", "scrambles":
        result, text = js.json("annotate", name), js.run("annotate", name).stdout
        assert "Inlined into straight" in text
        assert ("of them its own" in text) == (result["self"] < result["code_samples"])


def test_native_code_without_a_listing(js):
    profile = js.record(js.program("skid"), "scattered", 0.4)
    assert_blames(profile)
    versions = js.json("annotate", "waits_for_memory")["versions"]
    assert sum(each["self"] for each in versions if each["problem"]) > 500


def test_branch_target_is_not_blamed_on_what_lies_before_it(js):
    profile = js.record(js.program("skid"), "branching", 0.3)
    assert profile.count("branching") > 200 and profile.count("never_runs") == 0
    before, target = most_sampled(js, "branching")
    if inlined_in(before) != ["never_runs"]:
        pytest.skip("this processor takes the interrupt before the branch, not at its target")
    assert target["blamed_samples"] >= target["samples"] > 200


def test_fault_is_blamed_on_its_own_instruction(js, root_only):
    command = js.program("skid"), "faulting", 0.2
    profile = js.record(*command)
    in_faults = profile.where(lambda stack: any("page_fault" in name for name in stack))
    assert in_faults.count("touches_page") > 100 and in_faults.count("scrambles") == 0
    profile = js.record(*command, options=["-e", "page-faults"])
    assert profile.count("touches_page") > 100 and profile.count("scrambles") == 0


def test_system_call_has_the_time_in_the_kernel(js, root_only):
    profile = js.record(js.program("skid"), "faulting", 0.2, options=["--all-code"])
    wrapper = next(name for stack in profile.stacks for name in stack if name.endswith("munmap"))
    listed = js.json("annotate", wrapper)["versions"][0]["instructions"]
    assert max(listed, key=lambda each: each["callee_samples"])["text"] == "syscall"


def relabel_as_cycles(path, precision):
    """Few virtual machines have counters, so a timer's samples stand in for theirs."""
    data = bytearray(path.read_bytes())
    (attribute,) = struct.unpack_from("<Q", data, 24)
    (flags,) = struct.unpack_from("<Q", data, attribute + 40)
    struct.pack_into("<I", data, attribute, 0)
    struct.pack_into("<Q", data, attribute + 40, flags & ~(3 << 15) | precision << 15)
    path.write_bytes(data)


def test_imported_samples_unless_they_are_precise(js):
    record(js, CLOCK, js.program("skid"), "straight", 0.3)
    assert_blames(imported(js))
    relabel_as_cycles(js.directory / "perf.data", precision=0)
    assert_blames(imported(js))
    relabel_as_cycles(js.directory / "perf.data", precision=2)
    assert_blames(imported(js), slow="scrambles", fast="waits_for_memory")


def test_node_line(js):
    if not NODE:
        missing("Node")
    script = js.program("skid.js")
    js.record(NODE, script, 0.4)
    lines = Counter()
    for group in js.json("report", "--group-by", "line")["groups"]:
        lines[group["line"]] += group["self"] if group["file"] == script else 0
    assert lines[line_of(script, "SLOW")] > max(200, 10 * lines[line_of(script, "FAST")])


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    need("javac")
    directory = tmp_path_factory.mktemp("classes")
    source = TESTS / "programs/Blame.java"
    subprocess.run(["javac", "--release", "17", "-d", directory, source], check=True)
    return directory


@pytest.fixture(params=["first", "second"])
def java(request, classes):
    if request.param == "first":
        return ["java", "-cp", classes]
    home = os.environ.get("JITSCOPE_TEST_JDK") or missing("JITSCOPE_TEST_JDK")
    return [Path(home) / "bin/java", "-cp", classes]


def test_java_inlined_method(js, java):
    profile = js.record(*java, "Blame", "chase", 0.6)
    assert_blames(profile, "Blame.waitsForMemory", "Blame.scrambles")


def test_java_call_shows_what_it_reached(js, java):
    apart = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Blame*::*"]
    js.record(*java, *apart, "Blame", "dispatch", 0.6)
    callees = Counter()
    for version in js.json("annotate", "Blame.dispatch")["versions"]:
        for each in version["instructions"]:
            assert "resolve_" not in (each["text"] or "")
            listed = {callee["name"]: callee["samples"] for callee in each.get("callees", [])}
            assert sum(listed.values()) == each["callee_samples"]
            callees.update(listed)
    heavy, light = callees["Blame$Heavy.run"], callees["Blame$Light.run"]
    assert_share(heavy, heavy + light, 0.75, slack=0.02)
    text = js.run("annotate", "Blame.dispatch").stdout
    assert re.search(r"call .*\n +[678]\d\.\d% of that in Blame\$Heavy.run\n.*Light.run\n", text)
    assert "call Blame.spin" in js.run("annotate", "Blame$Heavy.run").stdout
