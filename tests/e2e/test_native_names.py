import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import cpu_seconds, need, wait_until

SPLIT = {"hot": 0.75, "cold": 0.25}


def objcopy(*arguments):
    subprocess.run(["objcopy", *arguments], check=True)


def split_off_debug_file(js):
    program, debug = js.program("native"), js.directory / "bin/native.debug"
    objcopy("--only-keep-debug", program, debug)
    objcopy("--strip-all", program)
    return program, debug


def test_cxx_and_rust_are_demangled(js):
    names = ["engine::Parser<int>::parse", "demo::lexer::scan", "demo::eval::run", "cloned"]
    js.record(js.program("native"), "mangled", 0.4).assert_shares(dict.fromkeys(names, 0.25))


def test_stripped_code_is_unnamed_but_still_told_apart(js):
    program, _ = split_off_debug_file(js)
    profile = js.record(program, "split", 0.4)
    first, second = (entry["name"] for entry in profile.report["functions"][:2])
    assert re.fullmatch(r"\[unknown native\+0x[0-9a-f]+\]", first)
    profile.assert_shares({first: 0.75, second: 0.25})
    assert profile.report["stacks"]["complete"] >= 0.99 * profile.total
    assert f"without symbols, mostly {program}" in profile.warnings


@pytest.mark.parametrize("has_build_id", [True, False])
@pytest.mark.parametrize("is_right_file", [True, False])
def test_debuglink(js, has_build_id, is_right_file):
    if not has_build_id:
        objcopy("--remove-section=.note.gnu.build-id", js.program("native"))
    program, debug = split_off_debug_file(js)
    objcopy(f"--add-gnu-debuglink={debug}", program)
    if not is_right_file:
        objcopy("--only-keep-debug", js.program("native_fp"), debug)
    profile = js.record(program, "split", 0.3)
    assert (profile.count("main", "split", "calls_hot", "hot") > 500) == is_right_file
    assert (profile.report["named"] > 0.9 * profile.total) == is_right_file


def build_id_of(program):
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    return re.search(r"Build ID: (\w+)", notes)[1]


def test_debug_file_by_build_id(js):
    program, debug = split_off_debug_file(js)
    build_id = build_id_of(program)
    place = js.directory / "debug/.build-id" / build_id[:2]
    place.mkdir(parents=True)
    debug.rename(place / f"{build_id[2:]}.debug")
    js.record(program, "split", 0.3, options=["--debug-dir", "debug"]).assert_shares(SPLIT)


@pytest.mark.parametrize("variable", [None, "XDG_CACHE_HOME", "DEBUGINFOD_CACHE_PATH"])
def test_debug_file_that_debuginfod_fetched(js, variable):
    need("debuginfod-find")
    program, debug = split_off_debug_file(js)
    served = js.directory / "server/buildid" / build_id_of(program)
    served.mkdir(parents=True)
    debug.rename(served / "debuginfo")
    js.environment["DEBUGINFOD_URLS"] = f"file://{js.directory}/server"
    if variable:
        js.environment[variable] = str(js.directory / "elsewhere")
    assert js.record(program, "split", 0.1).count("hot") == 0
    js.finish(js.spawn("debuginfod-find", "debuginfo", program))
    js.record(program, "split", 0.3).assert_shares(SPLIT)


def test_attach_to_a_binary_that_was_replaced(js):
    js.drop_privileges()
    program = js.program("native")
    target = js.spawn(program, "split", 100)
    wait_until(lambda: cpu_seconds(target.pid) > 0.02)
    Path(program).unlink()
    shutil.copy(js.program("testjit"), program)
    js.run("record", "-F", "4000", "-p", target.pid, "-d", "1")
    js.load().assert_shares(SPLIT)
