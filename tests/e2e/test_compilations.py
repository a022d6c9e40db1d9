"""`compilations`, `diff --code` and annotate's notes, on a JIT whose history is known."""

import re

import pytest
from harness import TESTS, assert_share
from peers import Perf

REASON = "<b>overflow"


def record(js, variant="old", *options):
    js.record(js.program("reporter"), variant, 0.4, options=options)


def test_each_compilation_with_its_life_and_its_end(js):
    record(js)
    found = js.json("compilations")
    *replaced, last, stuck = found["compilations"]
    assert [each["function"] for each in [*replaced, last, stuck]] == ["loop"] * 4 + ["stuck"]
    assert [(each["tier"], each["size"], each["inlined"]) for each in (last, stuck)] == [
        ("top", 23, ["bump"]),
        ("baseline", 23, ["bump"]),
    ]
    assert_share(stuck["samples"], stuck["samples"] + last["samples"], 0.2, slack=0.02)
    assert stuck["until_ns"] < replaced[0]["from_ns"]
    assert (last["from_basis"], last["until_basis"]) == ("announcement", "sample")
    for compilation, event, pause in zip(
        replaced, found["deoptimizations"], found["pauses"], strict=True
    ):
        assert compilation["until_basis"] == "deoptimization"
        assert compilation["from_ns"] < compilation["until_ns"] == event["time_ns"]
        assert [event[key] for key in ("function", "reason", "file", "line")] == [
            *("loop", REASON, "loop.x", 3)
        ]
        assert (pause["kind"], pause["duration_ns"]) == ("<i>sweep", 5_000_000)
        assert event["time_ns"] <= pause["start_ns"] < last["from_ns"]


def test_findings_come_dearest_first(js):
    record(js)
    found = js.json("compilations")
    findings = {each["kind"]: each for each in found["findings"]}
    weights = [each["weight"] for each in found["findings"]]
    assert weights == sorted(weights, reverse=True) and len(findings) == len(weights) == 4
    assert findings["low tier"]["function"] == "stuck"
    assert findings["low tier"]["weight"] == pytest.approx(0.1e9, rel=0.25)
    assert findings["pauses"]["weight"] == 15_000_000
    stuck, loop = found["compilations"][-1], found["compilations"][1]
    assert (stuck["from_ns"] + stuck["until_ns"]) / 4 < findings["warm-up"]["time_ns"]
    assert findings["warm-up"]["time_ns"] < loop["from_ns"]
    text = js.run("compilations").stdout
    assert f"loop was compiled 4 times by top, and was deoptimised 3 times, for {REASON}" in text
    assert re.search(r"baseline +23 +\d\.\d{3} +~\d\.\d{3}  bump", text), text


def test_choosing_a_function_a_tier_and_a_time(js):
    record(js)

    def counts(*options):
        found = js.json("compilations", *options)
        return [len(found[key]) for key in ("compilations", "deoptimizations", "pauses")]

    assert counts("stu") == counts("--tier", "baseline") == [1, 0, 3]
    assert counts("loop") == [4, 3, 3]
    assert counts("--time", js.json("compilations")["compilations"][3]["from_ns"] / 1e9) == [
        1,
        0,
        0,
    ]
    assert "annotate" in js.run("compilations", "bump", status=1).stderr


def test_a_profile_of_the_first_release(js):
    path = TESTS / "fixtures/version1.data"
    found = js.json("compilations", "-i", path)
    assert found["deoptimizations"] == found["pauses"] == [] and not found["jit_events"]
    in_language = js.json("report", "-i", path)["language"]
    assert sum(each["samples"] for each in found["compilations"]) == in_language > 0
    assert "--jit-events" in js.run("compilations", "-i", path).stdout


def test_an_interpreter_without_a_jit(js, one_build):
    js.record("/usr/bin/python3", js.program("split.py"), 0.2)
    (finding,) = js.json("compilations")["findings"]
    assert "All of the program was interpreted" in finding["text"]


def test_annotate_shows_remarks_and_marks_the_line(js):
    (js.directory / "loop.x").write_text("one\ntwo\nthree\nfour\n")
    record(js)
    text = js.run("annotate", "loop").stdout
    remark = r"; v1 = add v0, 3\n.*; v2 = \\x1b\[2Jcheck v1\n.*add rax, 0x3"
    assert re.search(remark, text) and "\x1b" not in text and "; block 0" in text
    assert re.search(rf"loop.x:3 +three .* deoptimised: {REASON} \(3 times\)", text)
    assert len(re.findall(rf"add rax, 0x3 .* left here: {REASON}", text)) == 3
    assert re.search(r"3  three .* deoptimised", js.run("annotate", "--lines", "loop").stdout)
    assert "deoptimised" not in js.run("annotate", "stuck").stdout
    annotation = js.json("annotate", "loop")
    assert annotation["deoptimizations"] == [dict(reason=REASON, file="loop.x", line=3, count=3)]
    assert [each["size"] for each in annotation["versions"][0]["remarks"]] == [23, 4]


def test_a_diff_of_the_code_ignores_addresses_and_registers(js):
    for name, variant in ("a", "old"), ("b", "old"), ("c", "new"):
        js.run("record", "-o", name, js.program("reporter"), variant, 0.2)

    def changes(old, new):
        text = js.run("diff", "--code", "loop", old, new).stdout
        return text, [line for line in text.splitlines() if line.startswith(("+", "-"))]

    text, lines = changes("a", "b")
    assert lines == [] and "All 6 instructions are the same" in text and "Inlined" not in text
    text, (line,) = changes("a", "c")
    assert re.fullmatch(r"\+ +([\d.]+% +)?0x11 +imul rsi, rsi, 0x7", line)
    assert "Inlined only in the old: bump\nInlined only in the new: scale\n" in text
    assert changes("c", "a")[1][0].startswith("-")
    diff = js.json("diff", "--code", "loop", "a", "c")
    for side in "old", "new":
        samples = sum(row[side]["samples"] for row in diff["instructions"] if row[side])
        assert samples == diff[side]["samples"] > 100
    assert "in a, no sampled function" in js.run("diff", "--code", "?", "a", "c", status=1).stderr
    js.run("diff", "--code", "loop", "--threshold", 1, "a", "c", status=2)


def test_stock_perf_and_import_read_the_dump(js, one_build):
    js.environment.update(JITSCOPE_OUTPUT="jitdump", JITSCOPE_DIRECTORY=str(js.directory))
    perf = Perf(js, js.program("reporter"), "old", 0.2)
    assert perf.share("loop", "run", "main") > 0.95 and perf.hottest_line("loop") == "loop.x:3"
    (dump,) = js.directory.glob("jitscope-*/jit-*.dump")
    js.run("inspect", dump)
    js.run("import", "perf.data")
    found = js.json("compilations")
    assert [len(found[key]) for key in ("compilations", "deoptimizations", "pauses")] == [5, 3, 3]
