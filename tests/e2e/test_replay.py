"""Saved samples go through the real readers and both walkers, without their process."""

import fnmatch
import platform
import re
import shutil
import sys

import pytest
from harness import TESTS, line_of, missing, need

sys.path.insert(0, str(TESTS / "replay"))
from recipes import WORK  # noqa: E402
from save import PROCESSORS  # noqa: E402

CASES = sorted((TESTS / "replay").rglob("*.case"))
LARGEST_CASE = 16 << 10


def name_of(case):
    return str(case.relative_to(TESTS / "replay"))


def tool_for(js, processor):
    if processor == platform.machine():
        js.drop_privileges()
        return [shutil.copy(js.build / "tools/replay/replay", js.directory)]
    need(f"qemu-{processor}")
    build = TESTS.parent / "build"
    tool = build / processor / "tools/replay/replay"
    if not tool.exists():
        missing("what ./dev cross builds")
    root = build / "roots" / {"aarch64": "bookworm-arm64", "x86_64": "bookworm-amd64"}[processor]
    return [f"qemu-{processor}", "-L", root, tool]


def replay(js, *cases, status=0, processor="x86_64"):
    """With nothing at hand but the tool and the cases."""
    return js.finish(js.spawn(*tool_for(js, processor), "run", *cases), status)


def field(text, keyword):
    return re.findall(rf"^{keyword} (.*)$", text, re.MULTILINE)


def assert_known_stack(text, recipe):
    names = [frame.split(" at ")[0] for frame in reversed(field(text, "frame"))]
    assert fnmatch.fnmatchcase(";".join(names), recipe.stack), names
    assert field(text, "end") == [recipe.end]


@pytest.mark.parametrize("processor", PROCESSORS)
def test_every_case_under_both_walkers(js, processor):
    names = [shutil.copy(case, js.directory) for case in PROCESSORS[processor][0].glob("*.case")]
    lines = replay(js, *names, processor=processor).stdout.splitlines()
    assert lines == [f"{name}, {walker}: ok" for name in names for walker in ("dwarf", "bpf")]


@pytest.mark.parametrize("processor", PROCESSORS)
def test_cases_expect_what_their_programs_are_known_to_do(processor):
    folder, recipes = PROCESSORS[processor]
    assert {case.stem for case in folder.glob("*.case")} == set(recipes)
    for name, recipe in recipes.items():
        assert_known_stack((folder / f"{name}.case").read_text(), recipe)
        # A stripped V8 has its builtins only in a long table.
        scale = 8 if recipe.is_debians and name.startswith("node") else 1
        assert (folder / f"{name}.case").stat().st_size <= scale * LARGEST_CASE


@pytest.mark.parametrize(
    "name, keyword",
    [
        ("native-leaf", "  eh-frame"),
        ("native-leaf", "stack"),
        ("jit-inferred", "  code 7"),
        ("jit-unwind-data", "  eh-frame"),
        ("hotspot-25-interpreted", "memory"),
        ("hotspot-17-compiled", "  export"),
        ("node-26-ignition", "memory"),
    ],
)
def test_a_case_fails_without_what_it_needs(js, name, keyword):
    lines = (TESTS / f"replay/{name}.case").read_text().splitlines(keepends=True)
    (js.directory / "cut.case").write_text("".join(x for x in lines if not x.startswith(keyword)))
    assert ": ok" not in replay(js, "cut.case", status=1).stdout


def test_a_malformed_case_is_named_with_its_line(js):
    (js.directory / "bad.case").write_text("arch x86_64\nstack 10 xyz\n")
    assert "line 2" in replay(js, "bad.case", status=1).stderr


@pytest.mark.parametrize("name", ["signal-raised", "jit-unwind-data"])
def test_saving_a_case(js, name):
    recipe = PROCESSORS[platform.machine()][1][name]
    assert recipe.save(js.build, js.directory / "new.case")
    js.finish(js.spawn(js.build / "tools/replay/replay", "reduce", "new.case"))
    assert_known_stack((js.directory / "new.case").read_text(), recipe)
    assert (js.directory / "new.case").stat().st_size <= LARGEST_CASE
    replay(js, "new.case", processor=platform.machine())


def test_saving_a_case_of_a_jvm(js, one_build):
    need("javac")
    recipe = PROCESSORS[platform.machine()][1]["hotspot-17-interpreted"]
    assert recipe.save(js.build, js.directory / "new.case")
    text = (js.directory / "new.case").read_text()
    assert_known_stack(text, recipe)
    lines = dict(re.findall(r"Work\.(\w+) \(interpreter\) at example/Work.java:(\d+)", text))
    marks = {"hot": "HOT", "split": "CALL HOT", "repeat": "STEP", "main": "MAIN"}
    assert lines == {name: str(line_of(WORK, f"// {mark}")) for name, mark in marks.items()}


@pytest.mark.parametrize("case", [c for c in CASES if c.name.startswith("node")], ids=name_of)
def test_cases_of_node_expect_the_lines_of_their_script(case):
    places = re.findall(r"^frame ([\w.]+) \(.*\) at mill.js:(\d+)$", case.read_text(), re.MULTILINE)
    calls = [("stir", "1"), ("Mill.grind", "5"), ("repeat", "11")]
    assert places == (calls[2:] if case.stem.endswith(("regexp", "wasm")) else calls)


@pytest.mark.parametrize("case", [c for c in CASES if c.name.startswith("python")], ids=name_of)
def test_cases_of_python_expect_the_lines_of_their_script(case):
    assert re.findall(r" at replayed.py:(\d+)$", case.read_text(), re.MULTILINE) == [
        "5",
        "10",
        "14",
    ]
