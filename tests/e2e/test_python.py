"""What jitscope reads of CPython from outside, in each version, against what its source says."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from containers import NEW_PIDS, need_namespaces
from harness import compile_c, cpu_seconds, line_of, missing, need, remedy, wait_until
from interpreters import (
    assert_a_thousand_frames,
    assert_generated_files,
    assert_no_name_crosses_over,
    assert_split,
    copy_program,
    in_language,
)
from runtimes import conda, debian
from test_bpf import need_bpf

VERSIONS = ["debian", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
every_version = pytest.mark.parametrize("version", VERSIONS)
one_of_each_kind = pytest.mark.parametrize("version", ["3.9", "debian", "3.14"])


def python_of(version):
    if version == "debian":
        return debian("python3")
    return conda("python" if version == "3.14" else f"python-{version}", "bin/python3")


def program(js, name):
    return copy_program(js, f"python/{name}")


@every_version
def test_every_kind_of_call_has_the_lines_that_python_sees(js, version):
    script = program(js, "kinds.py")
    js.record(python_of(version), script, 0.06)
    traces = json.loads(js.recording.stdout)
    profile = in_language(js)
    # Before 3.11, a code object does not know its class.
    shape = "" if version in ("3.9", "3.10") else "Shape."
    for frames in [
        ("repeat", f"{shape}__init__"),
        ("repeat", "<lambda>", f"{shape}größe"),
        ("repeat", f"{shape}面积"),
        ("repeat", "generates", "numbers"),
        ("repeat", "sorts", "by_key"),
        ("outer", "inner", "repeat"),
        ("(top level of kinds.py)", "in_child", "repeat"),
        ("in_thread", "repeat"),
    ]:
        assert profile.count(*frames, "spin") > 40, frames
    rows = js.json("report", "-s", "line", "--frames", "language", "--function", "spin")["groups"]
    rows = [row for row in rows if row["file"] == script]
    seen = {(name, line) for trace in traces for name, line in trace if name != "<module>"}
    found = {(row["function"].split(".")[-1], row["line"]): row["total"] for row in rows}
    names = {name for name, _ in seen}
    strays = sum(n for place, n in found.items() if place[0] in names and place not in seen)
    assert seen <= set(found)
    # A late read may find that a caller has just moved on. With BPF, only the first are late.
    assert strays <= 0.02 * min(profile.report["copied"], profile.count("spin"))
    own = [row for row in rows if row["function"] == "spin"]
    on_line = sum(row["self"] for row in own if row["line"] == line_of(script, "# HOT"))
    assert on_line >= 0.95 * sum(row["self"] for row in own)


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.14"])
def test_native_frames_are_in_their_true_order(js, root_only, version):
    need_bpf(js)
    command = [python_of(version), program(js, "kinds.py"), 0.05]
    profile = js.record(*command, unwind="bpf").only_complete()
    stacks = [stack for stack in profile.stacks if "by_key" in stack]
    assert profile.count("by_key") > 30
    for stack in stacks:
        between = stack[stack.index("sorts") : stack.index("by_key")]
        assert any("sort" in name for name in between[1:]), stack
        assert stack.index("Py_RunMain") < stack.index("(top level of kinds.py)")


@one_of_each_kind
@pytest.mark.parametrize("user", ["own", "nobody"])
def test_calls_of_microseconds(js, version, user, request):
    if version == "3.9" and (user == "nobody" or js.unwind == "dwarf" or os.geteuid()):
        reason = "before 3.11, a late read is off by some points for such calls"
        request.applymarker(pytest.mark.xfail(reason=reason))
    if user == "nobody":
        js.drop_privileges()
    js.record(python_of(version), program(js, "brief.py"), 1.2)
    assert_split(js)


def test_a_late_read_whose_frames_form_a_ring_is_dropped(js, one_build):
    """Python's own 2to3 starts and ends generators all the time, and so tears many reads."""
    python = python_of("3.12")
    source = Path(python).parents[1] / "lib/python3.12/argparse.py"
    profile = js.record(python, "-m", "lib2to3", source, unwind="dwarf")
    assert profile.count("RefactoringTool.refactor_file") > 500
    assert max(map(len, profile.stacks)) < 1000  # a ring goes on to the limit of 1,500


@one_of_each_kind
def test_attach(js, version):
    python = js.spawn(python_of(version), js.program("split.py"), 100)
    wait_until(lambda: cpu_seconds(python.pid) > 0.2)
    js.record_for_cpu_time(python.pid, 0.6)
    assert_split(js)


@pytest.mark.parametrize("version", ["3.10", "debian", "3.14"])
def test_a_thousand_frames(js, one_build, root_only, version):
    need_bpf(js)
    (js.directory / "deep.py").write_text(
        "import sys, time\nsys.setrecursionlimit(2000)\n"
        "def spin():\n    while time.process_time() < 0.5: pass\n"
        "def descend(n): descend(n - 1) if n else spin()\ndescend(999)"
    )
    js.record(python_of(version), "deep.py", unwind="bpf")
    assert_a_thousand_frames(js, "deep.py")


@pytest.mark.parametrize("version", ["3.9", "debian", "3.12", "3.14t"])
def test_no_name_crosses_over_when_code_is_freed(js, version):
    js.record(python_of(version), program(js, "churn.py"), 1)
    assert_no_name_crosses_over(js)
    assert_generated_files(js, "py")


def test_brief_threads(js, root_only, one_build):
    """As in a server that starts one for each request."""
    need_bpf(js)
    (js.directory / "server.py").write_text(
        "import threading, time\n"
        "def idles(): time.sleep(100)\n"
        "def serves():\n    while time.thread_time() < 0.002: pass\n"
        "for _ in range(30): threading.Thread(target=idles, daemon=True).start()\n"
        "for _ in range(200):\n"
        "    thread = threading.Thread(target=serves); thread.start(); thread.join()"
    )
    js.record(python_of("debian"), "server.py", unwind="bpf")
    profile = in_language(js)
    assert profile.count("Thread.run", "serves") > 0.6 * profile.total
    assert profile.count("idles") < 0.02 * profile.total


@pytest.mark.parametrize("user", ["own", "nobody"])
def test_waits(js, user):
    if user == "nobody":
        js.drop_privileges()
    script = "import time\ndef naps(): time.sleep(0.5)\ndef outer(): naps()\nouter()"
    js.record(python_of("3.14"), "-c", script, options=["--wall"])
    assert in_language(js, "--off-cpu").count("outer", "naps") >= 1900


def test_a_shared_library_in_another_program(js):
    (js.directory / "host.c").write_text(
        "#include <dlfcn.h>\nint main(int count, char **words) {"
        'void *library = dlopen("libpython3.11.so.1.0", RTLD_NOW | RTLD_GLOBAL);'
        'int (*run)(int, char **) = dlsym(library, "Py_BytesMain");'
        "return library ? run(count, words) : 77;}"
    )
    host = compile_c(js, "host", "host.c")
    if js.spawn(host, "-c", "0").wait() == 77:
        missing("libpython3.11")
    js.record(host, js.program("split.py"), 0.6)
    assert_split(js)


def test_what_does_not_fit_the_native_stack_is_counted(js, root_only, one_build):
    """Each call of `key` has an evaluator of its own, and lasts for less than a late read does."""
    need_bpf(js)
    script = (
        "import time\ndef key(item): return -item\ntime.sleep(0.05)\n"
        "def sorts():\n    while time.process_time() < 0.5: sorted(range(1000), key=key)\nsorts()"
    )
    command = [python_of("3.14"), "-c", script]
    profile = js.record(*command, unwind="dwarf")
    assert profile.report["stacks"]["broken"] > 0.05 * profile.total
    for stack in profile.only_complete().stacks:
        assert "key" not in stack or any(
            "sort" in name for name in stack[stack.index("sorts") + 1 :]
        )
    profile = js.record(*command, options=remedy(profile, "a moment apart"))
    assert profile.report["stacks"]["broken"] < 0.05 * profile.total
    assert profile.count("key") > 100


def test_julia_inside_python(js, one_build):
    """Julia calls back, so each language is the other's caller."""
    library = conda("julia", "lib/libjulia.so")
    (js.directory / "both.py").write_text(
        "import ctypes, time\n"
        f"julia = ctypes.PyDLL('{library}', ctypes.RTLD_GLOBAL); julia.jl_init()\n"
        "def called_back():\n"
        "    end = time.thread_time() + 0.3\n"
        "    while time.thread_time() < end: pass\n"
        "callback = ctypes.CFUNCTYPE(None)(called_back)\n"
        "address = ctypes.cast(callback, ctypes.c_void_p).value\n"
        "code = f'@noinline calls_back(p) = (ccall(p, Cvoid, ()); 1); "
        "calls_back(Ptr{{Cvoid}}({address}))'\n"
        "def calls_julia(): julia.jl_eval_string(code.encode())\n"
        "calls_julia()"
    )
    js.record(python_of("3.14"), "both.py")
    stacks = in_language(js).stacks.items()
    ours = ["calls_julia", "calls_back", "called_back"]
    assert sum(n for stack, n in stacks if [name for name in stack if name in ours] == ours) > 200


def test_in_a_container(js):
    need_namespaces()
    js.record(*NEW_PIDS, python_of("debian"), js.program("split.py"), 0.6)
    assert_split(js)


def test_with_its_jit_on(js):
    js.environment["PYTHON_JIT"] = "1"
    command = [python_of("3.14"), "-c", "import sys; print(sys._jit.is_enabled())"]
    assert js.run("record", "--", *command).stdout == "True\n"
    js.record(python_of("3.14"), js.program("split.py"), 0.6)
    assert_split(js)


def test_functions_that_are_announced_too_appear_once(js):
    js.record(python_of("3.14"), js.program("split.py"), 0.6, options=["--setup"])
    assert_split(js)


@pytest.mark.parametrize("version, depth", [("3.12", 900), ("3.14", 50000)])
def test_deep_recursion_runs_as_it_does_alone(js, version, depth):
    script = (
        f"import sys; sys.setrecursionlimit({depth} + 100)\n"
        f"def count(n): return n and 1 + count(n - 1)\nprint(count({depth}))"
    )
    assert js.run("record", "--", python_of(version), "-c", script).stdout == f"{depth}\n"


def test_nothing_is_written_to_the_programs_files(js):
    script = (
        "import os; os.closerange(3, 256); out = open('result.csv', 'w')\n"
        "def row(): return 'a,b'\nout.write(row()); out.close()"
    )
    js.run("record", "--", python_of("3.14"), "-c", script)
    assert (js.directory / "result.csv").read_text() == "a,b"


def test_unknown_version_is_refused_by_name(js, one_build):
    need("readelf")
    original = python_of("3.14").resolve()
    listing = subprocess.check_output(["readelf", "-W", "--dyn-syms", "-l", original], text=True)
    address = int(re.search(r": (\w+) .* Py_Version$", listing, re.MULTILINE)[1], 16)
    segments = [(int(s, 16), int(o, 16)) for o, s in re.findall(r"LOAD +(\w+) (\w+)", listing)]
    start, offset = max(segment for segment in segments if segment[0] <= address)
    contents = bytearray(original.read_bytes())
    contents[address - start + offset + 2] = 40
    copy = js.directory / "python3"
    copy.write_bytes(contents)
    copy.chmod(0o755)
    js.environment.update(PYTHONHOME=str(original.parents[1]))
    js.environment.update(LD_LIBRARY_PATH=str(original.parents[1] / "lib"))
    profile = js.record(copy, js.program("split.py"), 0.2)
    assert "Python 3.40" in profile.warnings and "--setup" in profile.warnings
    assert profile.count("hot") == 0
    profile = js.record(copy, js.program("split.py"), 0.2, options=["--setup"])
    assert profile.count("hot") > 100 and "Python 3.40" not in profile.warnings


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_the_collector_is_an_activity(js, one_build, version):
    script = "import gc, time\nwhile time.process_time() < 0.3: gc.collect()"
    js.record(python_of(version), "-c", script)
    report = js.json("report", "--activity", "garbage collection")
    assert report["selected"] > 0.7 * report["samples"]
