"""Lines and inlined calls of native code, from DWARF."""

import json
import re
import shutil
import subprocess

import pytest
from harness import TESTS, line_of, need

MAIN, HEADER = TESTS / "programs/inlined.c", TESTS / "programs/inlined.h"
SYMBOLIZER = shutil.which("llvm-symbolizer-19") or "llvm-symbolizer"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    directory = tmp_path_factory.mktemp("compiled")

    def compile_with(compiler, version):
        program = directory / f"{compiler}-{version}"
        if not program.exists():
            language = "c++" if "++" in compiler else "c"
            options = ["-O2", f"-gdwarf-{version}", "-x", language, "-o", program]
            if compiler != "clang":  # this takes most of gcc's time, and only variables need it
                options.append("-fno-var-tracking")
            subprocess.run([compiler, *options, MAIN], check=True)
        return program

    return compile_with


def chain_of(instruction, outermost):
    """The names, files and lines from the innermost function outwards."""
    calls = instruction["inlined"]
    names = [call["name"] for call in calls] + [outermost]
    places = [(instruction["file"], instruction["line"])]
    places += [(call["call_file"], call["call_line"]) for call in calls]
    return [(name, file if line else None, line) for name, (file, line) in zip(names, places)]


def chain_by_llvm(answer):
    return [
        (
            re.sub(r"[(.].*", "", frame["FunctionName"]),
            frame["FileName"] if frame["Line"] else None,
            frame["Line"] or None,
        )
        for frame in answer["Symbol"]
    ]


@pytest.mark.parametrize("compiler, version", [("gcc", 4), ("gcc", 5), ("clang", 5), ("g++", 5)])
def test_agrees_with_llvm_symbolizer(js, compiled, compiler, version):
    need(SYMBOLIZER, compiler)
    program = compiled(compiler, version)
    js.record(program, 0.1)
    listed = js.json("annotate", "digest")["versions"][0]["instructions"]
    assert len(listed) >= 10_000
    addresses = "\n".join(each["address"] for each in listed)
    command = [SYMBOLIZER, "--output-style=JSON", f"--obj={program}"]
    answers = subprocess.check_output(command, input=addresses, text=True).splitlines()
    assert len(answers) == len(listed)
    for instruction, answer in zip(listed, answers):
        assert chain_of(instruction, "digest") == chain_by_llvm(json.loads(answer))


def test_inlined_calls_are_frames_that_can_be_folded_away(js):
    js.drop_privileges()  # or the kernel's interrupts would take from the function's own samples
    profile = js.record(js.program("inlined"), 0.4)
    profile.assert_callers("main", "digest", "round_of", "mix", "square")
    assert profile.function("square")["inlined"] and not profile.function("digest")["inlined"]
    assert profile.function("square")["kind"] == "native"
    assert re.search(r"square +inlined \(inlined\)", js.run("report", "--top-down").stdout)
    marked = js.run("export", "--format", "folded", "--mark-inlines").stdout
    assert ";digest;round_of_[i];mix_[i];square_[i] " in marked
    assert js.load("--function", "square").total == profile.count("square")

    folded = js.load("--no-inline")
    assert folded.count("square") == 0
    assert folded.function("digest")["self"] >= 0.99 * profile.function("digest")["total"]


def test_every_level_of_a_chain_has_its_own_line(js):
    js.record(js.program("inlined"), 0.4)
    groups = js.json("report", "--group-by", "line")["groups"]
    warm = {(each["function"], each["line"]) for each in groups if each["total"] > 50}
    assert ("main", line_of(MAIN, "// AFTER")) not in warm
    assert warm >= {
        ("main", line_of(MAIN, "// CALL")),
        ("digest", line_of(MAIN, "// DIGEST")),
        ("round_of", line_of(HEADER, "// ROUND")),
        ("mix", line_of(HEADER, "// MIX")),
        ("square", line_of(HEADER, "// SQUARE")),
    }


def test_annotating_an_inlined_function_shows_its_host(js):
    js.record(js.program("inlined"), 0.2)
    assert js.json("annotate")["name"] == "digest"
    result = js.json("annotate", "square")
    assert (result["name"], result["versions"][0]["function"]) == ("square", "digest")
    assert "Inlined into digest" in js.run("annotate", "square").stdout
