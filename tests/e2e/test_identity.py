"""Functions of one name are told apart by their places, and unannounced code by its regions."""

import subprocess

import pytest
import runtimes
from harness import TESTS, assert_share, line_of, need

SAME_NAME = TESTS / "programs/same_name.c"


def named(profile, name):
    return [f for f in profile.report["functions"] if f["name"] == name]


def assert_split(functions, key, shares):
    totals = {key(function): function["total"] for function in functions}
    assert len(functions) == len(totals) and set(totals) == set(shares)
    for place, share in shares.items():
        assert_share(totals[place], sum(totals.values()), share, 0.03)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_static_functions_of_one_name(js, compiler):
    need(compiler)
    for part in "123":
        options = ["-O2", "-g", "-c", f"-DPART={part}", "-o", f"{part}.o", SAME_NAME]
        subprocess.run([compiler, *options], cwd=js.directory, check=True)
    subprocess.run([compiler, "1.o", "2.o", "3.o", "-o", "same"], cwd=js.directory, check=True)
    functions = named(js.record("./same"), "spin")
    shares = {"HALF": 1 / 2, "THIRD": 1 / 3, "SIXTH": 1 / 6}
    places = {(str(SAME_NAME), line_of(SAME_NAME, mark)): n for mark, n in shares.items()}
    assert_split(functions, lambda f: (f["file"], f["line"]), places)
    text = js.run("report", "--functions").stdout
    assert all(f"same_name.c:{line}" in text for _, line in places)


def test_methods_on_one_line(js):
    need("node")
    run = "run(n){let x=1;for(let i=0;i<n;i++)x=Math.imul(x,x+i)^x>>>7;return x}"
    source = (
        f"const a={{{run}}},b={{{run}}},callers=[a,b];"
        "while(process.cpuUsage().user<12e5){const n=1e5+Math.random()*1e5|0;"
        "callers.forEach((each,i)=>each.run(i?n:3*n))}"
    )
    (js.directory / "one.js").write_text(source)
    profile = js.record("node", "--no-turbo-inlining", "one.js")
    # V8 places a function at its parameters.
    columns = [source.index("run(n)") + 4, source.rindex("run(n)") + 4]
    functions = [f for f in named(profile, "run") if f["file"].endswith("one.js")]
    assert_split(functions, lambda f: f["column"], dict(zip(columns, (0.75, 0.25))))
    text = js.run("report", "--functions").stdout
    assert all(f"one.js:1:{column}" in text for column in columns)
    for function in functions:
        chosen = js.json("annotate", f"run@one.js:1:{function['column']}")
        assert (chosen["column"], chosen["self"]) == (function["column"], function["self"])
        assert chosen["other_matches"] == []
    js.run("annotate", "run@ne.js", status=1)


def test_julia_methods_of_one_function(js, one_build):
    (js.directory / "m.jl").write_text(
        "@noinline work(x::Float64, n) = (for i in 1:n; x = x + 1.5; end; x)\n"
        "@noinline work(x::Int, n) = (for i in 1:n; x = (x + i) * x; end; x)\n"
        "for i in 1:300; global a = work(1.0 * i, 10^6); global b = work(i, 10^6); end\n"
    )
    profile = js.record(runtimes.conda("julia", "bin/julia"), "m.jl")
    assert sorted(function["line"] for function in named(profile, "work")) == [1, 2]
    sums = {f["file"].split("/")[-1]: f["self"] for f in named(profile, "+") if f["kind"] == "jit"}
    assert sums["float.jl"] > 100 and sums.get("pointer.jl", 0) < 10


def regions(profile):
    found = [f for f in profile.report["functions"] if f["name"].startswith("[unknown 0x")]
    return sorted(found, key=lambda function: -function["self"])


def test_unannounced_functions_become_regions(js):
    js.record_jit()
    expected = {name: js.json("annotate", name)["versions"][0] for name in ("hot", "cold")}
    profile = js.record_jit(announce="none")
    hot, cold, *_ = regions(profile)
    assert_share(hot["self"], hot["self"] + cold["self"], 0.75)
    assert hot["self"] + cold["self"] > 0.9 * profile.total
    for name, region in (("hot", hot), ("cold", cold)):
        (version,) = js.json("annotate", region["name"])["versions"]
        code = "".join(each["bytes"] for each in version["instructions"])
        whole = "".join(each["bytes"] for each in expected[name]["instructions"])
        assert whole.endswith(code) and "imul" in version["instructions"][2]["text"]
        assert sum(each["samples"] for each in version["instructions"]) == region["self"]


def test_regions_are_one_function_to_a_diff(js):
    for name in ("a", "b"):
        js.run("record", "-o", name, "--", js.program("testjit"), "announce=none", "seconds=0.3")
    text = js.run("diff", "--json", "a", "b").stdout
    assert '"[unknown]"' in text and "[unknown 0x" not in text
