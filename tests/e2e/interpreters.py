"""Checks that hold for each runtime whose own stack is read."""

import json
import os
import re
import shutil

from harness import TESTS, assert_share, line_of

CALLS = ("drive", "calls_hot", "hot"), ("drive", "calls_cold", "cold")


def copy_program(js, path):
    return shutil.copy(TESTS / "programs" / path, js.directory)


def in_language(js, *options, marks=False):
    """The stacks without their native frames, and unless asked, without their marks."""
    profile = js.load("--frames", "language", *options)
    for stack in list(profile.stacks):
        count = profile.stacks.pop(stack)
        kept = (n for n in stack[1:] if n[0] != "[" or marks and n in ("[broken]", "[truncated]"))
        profile.stacks[(stack[0], *kept)] += count
    return profile


def assert_order(profile, *names):
    """Every stack that reaches `outer` has these frames in this order, as far as it goes."""
    whole = profile.only_complete().where(lambda stack: "outer" in stack)
    assert whole.count(names[-1]) > 30
    for stack in whole.stacks:
        found = tuple(name for name in stack if name in names)
        assert found == names[: len(found)], stack


def assert_split(js, slack=0.012, profile=None):
    profile = profile or in_language(js)
    hot, cold = profile.count("hot"), profile.count("cold")
    assert_share(hot, hot + cold, 0.75, slack)
    is_exact = profile.report["unwind"] == "bpf"
    assert sum(profile.count(*calls) for calls in CALLS) >= (0.99 if is_exact else 0.95) * (
        hot + cold
    )
    assert js.leftovers() == []


def assert_lines_as_traced(js, script, is_interpreted=True):
    """The script has printed its own backtraces from `spin`, as lists of names and lines."""
    seen = {line for trace in json.loads(js.recording.stdout) for _, line in trace if line > 0}
    report = js.json("report", "-s", "line", "--frames", "language", "--function", "spin")
    own = [row for row in report["groups"] if row["function"] == "spin"]
    callers = [row for row in report["groups"] if row["function"] != "spin" and row["file"]]
    assert seen <= {row["line"] for row in callers}
    samples = sum(row["self"] for row in own)
    on_line = sum(row["self"] for row in own if row["line"] == line_of(script, " HOT"))
    assert on_line >= 0.95 * samples or not is_interpreted


def assert_no_name_crosses_over(js):
    """Each `outerN` calls `innerN`, and is called by the lane whose number is N modulo 16."""
    named = 0
    for stack, count in in_language(js).stacks.items():
        numbers = re.findall(r";(lane|outer|inner)(\d+)", ";".join(stack))
        assert len({int(number) % 16 for _, number in numbers}) <= 1, stack
        assert len({number for kind, number in numbers if kind != "lane"}) <= 1, stack
        named += count * any(kind == "inner" for kind, _ in numbers)
    assert named > 200


def assert_generated_files(js, extension):
    for function in js.json("report")["functions"]:
        if match := re.fullmatch(r"(?:outer|inner)(\d+)", function["name"]):
            assert function["file"] == f"/generated/{match[1]}.{extension}"


def assert_a_thousand_frames(js, file):
    whole = (f"(top level of {file})", *["descend"] * 1000, "spin")
    profile = in_language(js)
    assert profile.count(*whole) == profile.count("spin") > 500


def assert_machine_code(js, tier):
    """Nearly all of `hot` is listed, and is said to have no line."""
    annotation = js.json("annotate", "hot")
    compiled = [each for each in annotation["versions"] if each["tier"] == tier]
    assert sum(each["self"] for each in compiled) > 0.9 * annotation["self"]
    listed = [each for each in compiled if each["size"]]
    # On a busy machine, late reads disagree too often about whose code it is. That must be said.
    if sum(each["self"] for each in listed) <= 0.9 * annotation["self"]:
        assert js.unwind == "dwarf" or os.geteuid()
        assert "could not be tied" in js.run("annotate", "hot").stdout
        return
    assert all(each["text"] for each in listed[0]["instructions"])
    assert re.search(r"No source lines|\(no line\)", js.run("annotate", "hot").stdout)
