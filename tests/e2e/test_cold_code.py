"""What a recording leaves out of code that is hardly sampled, and what it must still have."""

import pytest
from harness import node_tool
from nodes import NODE
from test_python import python_of

with_and_without = pytest.mark.parametrize("options", [[], ["--all-code"]], ids=["usual", "all"])


def compilations(js, functions):
    for each in functions:
        versions = js.json("annotate", f"{each['name']}@tsc.js:{each['line']}")["versions"]
        yield from (version for version in versions if version["kind"] == "jit")


@with_and_without
def test_generated_code_is_stored_once_it_is_warm(js, options):
    (js.directory / "empty.ts").write_text("")
    js.record(NODE, node_tool("typescript/lib/tsc.js"), "--noEmit", "empty.ts", options=options)
    functions = [
        each
        for each in js.json("report", "--no-inline")["functions"]
        if each["kind"] == "jit"
        and each["name"].isidentifier()
        and "tsc.js" in (each["file"] or "")
    ]
    warm = [each for each in compilations(js, functions[:6]) if each["samples"] >= 4]
    assert warm and all(each["problem"] is None for each in warm)
    cold = [*compilations(js, [each for each in functions if each["total"] == 1][:12])]
    assert all(any(row["line"] for row in each["instructions"]) for each in warm)
    assert any("too few samples" in (each["problem"] or "") for each in cold) == (not options)


@with_and_without
def test_a_runtimes_own_functions_have_lines_once_they_are_slow(js, one_build, options):
    script = "import time\nn = 7**20000\nwhile time.process_time() < 0.6: n * n"
    js.record(python_of("3.12"), "-c", script, options=options)
    functions = {each["name"]: each for each in js.json("report", "--no-inline")["functions"]}
    assert functions["k_mul"]["file"].endswith("longobject.c")
    assert bool(functions["Py_RunMain"]["file"]) == bool(options)
