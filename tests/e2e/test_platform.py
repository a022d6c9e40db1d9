"""Each kind of program is profiled rightly, with Debian's own runtimes on any processor and kernel.

These are the tests that `./dev vmtest` adds for another machine.
"""

import shutil
import subprocess

import pytest
from harness import IS_ARM, SLOWNESS, TESTS, assert_share, line_of, missing, need
from interpreters import in_language
from runtimes import debian
from test_bpf import IN_GUEST, need_bpf

MULTIPLY = ("mul", "madd") if IS_ARM else "imul"
# An emulated runtime warms up slowly, and at a high rate its stack would be read too late.
SECONDS, RATE = 1.2 * SLOWNESS**2, ["-F", 4000 // SLOWNESS**3]
CALLS = ("drive", "calls_hot", "hot")
elsewhere = pytest.mark.skipif(not (IN_GUEST or IS_ARM), reason="its own tests cover this machine")


@pytest.fixture(params=["bpf", "dwarf"])
def walker(js, request, one_build):
    if request.param == "bpf":
        request.getfixturevalue("root_only")
        need_bpf(js)
    js.unwind = request.param
    return js


def assert_profile(profile, callers, cold="cold"):
    """The last of the callers takes three quarters, and its stacks are whole."""
    hot, cold = profile.count(callers[-1]), profile.count(cold)
    whole = profile.only_complete().count(*callers)
    print(f"{hot / (hot + cold):.1%} hot of {hot + cold}, {whole / hot:.1%} whole")
    assert_share(hot, hot + cold, 0.75, slack=0.01)
    assert whole >= 0.98 * hot, profile.stacks.most_common(5)


def assert_hot_code(js, function, line=None):
    """Its loop multiplies, and lies on that line."""
    instructions = js.json("annotate", function)["versions"][0]["instructions"]
    assert any(each["text"].startswith(MULTIPLY) for each in instructions)
    assert line in (None, max(instructions, key=lambda each: each["samples"])["line"])


def test_native_code(walker):
    profile = walker.record(walker.program("native"), "split", 0.8)
    assert_profile(profile, ("main", "split", "calls_hot", "hot"))
    assert_hot_code(walker, "hot")


@pytest.mark.parametrize("frames, data", [("opaque", "perf"), ("plain", "none")])
def test_generated_code(walker, frames, data):
    profile = walker.record_jit(frames=frames, unwind_data=data, lines="true", seconds=0.8)
    assert_profile(profile, ("main", "split", "call", "calls_hot", "hot"))
    assert_hot_code(walker, "hot", 11)


def test_the_librarys_steps(walker):
    profile = walker.record(walker.program("announcer"), "plain", 0.4)
    profile.assert_callers("main", "run", "compiled", "wrapper", "loop")


@pytest.fixture(scope="module")
def bitcode(tmp_path_factory):
    need("clang-19", "lli-19")
    path = tmp_path_factory.mktemp("llvm") / "work.ll"
    flags = ["-O2", "-g", "-fomit-frame-pointer", "-fPIC", "-S", "-emit-llvm"]
    subprocess.run(["clang-19", *flags, "-o", path, TESTS / "programs/llvm_workload.c"], check=True)
    return path


@pytest.mark.parametrize("host", ["lli-19", "orc_host"])
def test_llvm(walker, bitcode, host):
    program = shutil.which(host) or walker.build / "examples" / host
    if not shutil.which(program):
        missing("llvm-19-dev")
    profile = walker.record(program, bitcode, 0.8)
    assert_profile(profile, ("main", "outer", "middle", "hot"))
    assert_hot_code(walker, "hot")


@elsewhere
def test_node(walker):
    need("node")
    script = walker.program("split.js")
    walker.record("node", script, SECONDS, options=RATE)
    assert_profile(in_language(walker, marks=True), ("drive", "callsHot", "hot"))
    assert walker.json("annotate", "hot")["versions"][0]["tier"].startswith("turbofan")


@elsewhere
@pytest.mark.parametrize("java", [17], indirect=True)
@pytest.mark.parametrize("flags", [[], ["-Xint"]], ids=["compiled", "interpreted"])
def test_hotspot(walker, java, flags):
    java.record("split", *flags, seconds=SECONDS, options=RATE)
    profile = in_language(walker, marks=True)
    assert_profile(profile, ("example.Work.split", "example.Work.hot"), "example.Work.cold")
    assert profile.count("example.Work.main") >= 0.98 * profile.count("example.Work.hot")
    if not flags:
        assert_hot_code(walker, "example.Work.hot", line_of(TESTS / "programs/Work.java", "// HOT"))


@elsewhere
@pytest.mark.parametrize(
    "program, script", [("python3", "split.py"), ("ruby", "split.rb"), ("php", "split.php")]
)
def test_interpreters(walker, program, script):
    walker.record(debian(program), walker.program(script), SECONDS, options=RATE)
    assert_profile(in_language(walker, marks=True), CALLS)
