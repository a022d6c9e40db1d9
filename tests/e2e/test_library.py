"""Programs that use libjitscope, under the recorder and under other profilers."""

import os
import shutil
import signal
import subprocess

import pytest
from harness import TESTS, child_of, line_of, need, wait_until
from peers import Perf, samply_names

ROOT = TESTS.parent
LOADED = TESTS / "programs/loaded.c"
BAD_DEBUG_INFO, BAD_UNWIND_INFO, BAD_OBJECT = -5000, -5001, -5002


def write_dumps(js, outputs="jitdump"):
    js.environment.update(JITSCOPE_OUTPUT=outputs, JITSCOPE_DIRECTORY=str(js.directory))


def only_dump(js):
    (dump,) = js.directory.glob("jitscope-*/jit-*.dump")
    return dump


def dump_mappings(pid):
    with open(f"/proc/{pid}/maps") as maps:
        return [line for line in maps if "/tmp/jitscope-recording-" in line]


@pytest.mark.parametrize("scenario, status", [("plain", 0), ("kill", 128 + signal.SIGKILL)])
def test_the_recorder_switches_it_on(js, scenario, status):
    js.drop_privileges()
    profile = js.record(js.program("announcer"), scenario, 0.3, status=status)
    profile.assert_callers("main", "run", "compiled", "wrapper", "loop")
    (version,) = js.json("annotate")["versions"]
    assert version["tier"] == "baseline"
    hottest = max(version["instructions"], key=lambda each: each["samples"])
    assert (hottest["file"], hottest["line"]) == ("loop.x", 21)
    calls = [(each["name"], each["call_file"], each["call_line"]) for each in hottest["inlined"]]
    assert calls == [("loop", "wrapper.x", 7), ("wrapper", "main.x", 4)]


def test_it_is_off_unless_asked_for(js):
    def outputs(*command):
        return js.finish(js.spawn(*command, js.program("announcer"), "outputs")).stdout.strip()

    assert outputs() == "0"
    assert outputs(js.binary, "record", "--") == "4"
    assert outputs(js.binary, "record", "--no-setup", "--") == "0"
    # A process that outlives the recording keeps the variable.
    mark = js.run("record", "printenv", "JITSCOPE_RECORDER").stdout.strip()
    assert outputs("env", f"JITSCOPE_RECORDER={mark}") == "0"
    write_dumps(js, "jitdump,perf-map")
    assert outputs() == "3"
    write_dumps(js, "yes")
    assert "JITSCOPE_OUTPUT must be" in js.finish(js.spawn(js.program("announcer")), 1).stderr


def test_the_recorders_dump_is_removed_and_the_users_is_kept(js):
    recorder = js.start("record", "--", js.program("announcer"), "plain", 60)
    target = child_of(recorder.pid)
    wait_until(lambda: [name for name in dump_mappings(target) if "(deleted)" in name])
    recorder.terminate()
    js.finish(recorder, 128 + signal.SIGTERM)

    write_dumps(js)
    js.record(js.program("announcer"), "plain", 0.1).assert_callers("run", "compiled")
    assert js.json("inspect", only_dump(js))["problems"] == []


def test_a_tmp_that_allows_no_marker(js, root_only):
    script = 'exec 3<"$0"; mount -t tmpfs -o noexec none /tmp && exec /proc/self/fd/3 plain 0.3'
    command = ["unshare", "--mount", "sh", "-c", script, js.program("announcer")]
    js.record(*command).assert_callers("compiled", "wrapper", "loop")


def test_moved_code(js):
    profile = js.record(js.program("announcer"), "move", 0.2)
    profile.assert_callers("run", "mover", "wrapper", "loop")
    assert profile.count("mover") >= 0.85 * profile.total


def test_retired_code_lends_its_name_to_nothing(js):
    write_dumps(js)
    profile = js.record(js.program("announcer"), "retire", 0.2)
    profile.assert_shares({"first": 0.5, "second": 0.5}, slack=0.02)
    assert js.json("inspect", only_dump(js))["problems"] == []


def test_forks(js):
    profile = js.record(js.program("announcer"), "fork", 0.2)
    profile.assert_shares({"inherited": 1 / 3, "in_parent": 1 / 3, "in_child": 1 / 3}, slack=0.02)
    profile.assert_callers("run", "in_child")


def test_code_that_runs_in_another_process(js):
    profile = js.record(js.program("announcer"), "remote", 0.3)
    profile.assert_callers("run", "remote", "wrapper", "loop")
    assert js.json("annotate")["versions"][0]["instructions"][0]["text"] == "push rbp"


def test_a_full_disk(js, root_only):
    write_dumps(js)
    disk = js.directory / "disk"
    disk.mkdir()
    script = """mount -t tmpfs -o size=64k none disk && head -c 8192 /dev/zero >disk/ballast &&
        JITSCOPE_DIRECTORY=disk "$0" fill && cp disk/*/*.dump copy"""
    process = js.spawn("unshare", "--mount", "sh", "-c", script, js.program("announcer"))
    count, reason = process.stdout.readline().split(" ", 1)
    assert reason == "No space left on device\n"
    os.unlink(f"/proc/{process.pid}/root{disk}/ballast")
    assert js.finish(process, stdin="\n").stderr == ""
    result = js.json("inspect", "copy")
    names = [function["name"] for function in result["functions"]]
    assert names == ["filler"] * int(count) + ["afterwards"] and result["problems"] == []


def test_the_tiny_jit(js):
    command = [js.build / "examples/tiny_jit", ROOT / "examples/tiny.txt", 0.5]
    profile = js.record(*command)
    profile.assert_shares({"slow": 0.75, "quick": 0.25})
    profile.assert_callers("main", "round", "slow")


def test_perf_unwinds_the_tiny_jit_and_samply_names_it(js):
    write_dumps(js)
    perf = Perf(js, js.build / "examples/tiny_jit", ROOT / "examples/tiny.txt", 0.5)
    assert js.json("inspect", only_dump(js))["problems"] == []
    assert perf.share("slow", "round", "main") >= 0.95
    assert perf.hottest_line("quick") == "tiny.txt:2"
    assert {"slow", "quick"} <= samply_names(js)


def test_perf_reads_the_map(js):
    write_dumps(js, "perf-map")
    assert Perf(js, js.program("announcer"), "plain", 0.3).share("compiled") == 1


def compile_object(js, name, *options):
    path = js.directory / f"{name}.o"
    command = ["gcc", "-O2", "-g", f"-DNAME={name}", *(options or ["-c"]), "-o", path, LOADED]
    subprocess.run(command, check=True)
    return path


def announce_object(js, path, flags=0):
    write_dumps(js)
    command = [js.program("object_loader"), "library", f"flags={flags}", 0, path]
    result = js.finish(js.spawn(*command))
    assert result.stderr == ""
    dump = only_dump(js)
    listing = js.json("inspect", dump)
    shutil.rmtree(dump.parent)
    return int(result.stdout), listing["functions"]


@pytest.mark.parametrize(
    "options", ["-c", "-c -gdwarf-4 -ffunction-sections", "-c -gz", "-shared -nostdlib"]
)
def test_a_whole_object(js, options):
    path = compile_object(js, "first", *options.split())
    status, (function,) = announce_object(js, path)
    assert (status, function["name"], function["unwind"]) == (0, "first", True)
    (line,) = [each for each in function["lines"] if each["line"] == line_of(LOADED, "// LOOP")]
    call = dict(name="count_down", call_file=str(LOADED), call_line=line_of(LOADED, "// CALL"))
    assert (line["file"], line["inlined"]) == (str(LOADED), [call])
    profile = js.record(js.program("object_loader"), "library", 0.2, path)
    profile.assert_callers("main", "run", "first", "count_down")


@pytest.mark.parametrize("flags", [1, 2, 3])
def test_debug_and_unwind_info_have_their_own_switches(js, flags):
    status, (function,) = announce_object(js, compile_object(js, "first"), flags)
    assert (status, bool(function["lines"]), function["unwind"]) == (0, flags == 2, flags == 1)


def spoil_section(path, name):
    listing = subprocess.check_output(["objdump", "-h", path], text=True).splitlines()
    (fields,) = [line.split() for line in listing if f" {name} " in line]
    with path.open("r+b") as file:
        file.seek(int(fields[5], 16))
        file.write(b"\xee" * int(fields[2], 16))


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line", ".eh_frame"])
def test_a_bad_section_has_its_own_error_and_the_code_is_announced(js, section):
    path = compile_object(js, "first")
    spoil_section(path, section)
    status, (function,) = announce_object(js, path)
    expected = (BAD_UNWIND_INFO, True, False) if "eh" in section else (BAD_DEBUG_INFO, False, True)
    assert (status, bool(function["lines"]), function["unwind"]) == expected


def test_an_object_without_dwarf_is_no_error_but_one_without_symbols_is(js):
    status, (function,) = announce_object(js, compile_object(js, "first", "-c", "-g0"))
    assert (status, function["lines"], function["unwind"]) == (0, [], True)
    subprocess.run(["strip", js.directory / "first.o"], check=True)
    assert announce_object(js, js.directory / "first.o") == (BAD_OBJECT, [])


def test_the_gdb_interface_when_one_object_takes_the_place_of_another(js):
    first, other, unlisted = (compile_object(js, name) for name in ("first", "other", "unlisted"))
    profile = js.record(js.program("object_loader"), "gdb", 0.4, first, other, f"-{unlisted}")
    profile.assert_shares({"first": 1 / 3, "other": 1 / 3, "[unknown]": 1 / 3}, slack=0.05)
    profile.assert_callers("main", "run", "other")


def test_the_gdb_interface_with_a_looped_list_or_bad_objects(js):
    path = compile_object(js, "first")
    loader = js.program("object_loader")
    js.record(loader, "gdb-loop", 0.2, path).assert_callers("run", "first", "count_down")
    spoil_section(path, ".debug_line")
    profile = js.record(loader, "gdb", 0.2, path)
    profile.assert_callers("run", "first")
    assert "DWARF" in profile.warnings and "malformed" in profile.warnings
    subprocess.run(["strip", path], check=True)
    assert "Skipped 1 object" in js.record(loader, "gdb", 0.2, path).warnings


CONSUMER = """
#include <jitscope.h>
// Names that the library uses inside itself.
extern "C" { int buffer_append, memory_copy; }
int main()
{
    jitscope *profiler;
    jitscope_object object = {sizeof object, "junk", 4};
    return jitscope_open(nullptr, &profiler) ||
           jitscope_announce_object(profiler, &object) != JITSCOPE_BAD_OBJECT;
}
"""


def test_an_installed_library_links_into_cpp_in_every_way(js):
    need("pkg-config", "g++")
    if js.build.name == "sanitized":
        pytest.skip("an installed library is not sanitised")

    def run(*command):
        return js.finish(js.spawn(*command)).stdout

    prefix = js.directory / "prefix"
    run("cmake", "--install", js.build, "--prefix", prefix)
    (library,) = prefix.glob("**/libjitscope.so")
    assert run("objdump", "-p", library).count("NEEDED") == 1
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    assert "jitscope_open@@JITSCOPE_1" in exported and all("JITSCOPE_" in s for s in exported)
    later = {"JITSCOPE_2", "jitscope_deoptimized@@JITSCOPE_2", "jitscope_paused@@JITSCOPE_2"}
    assert {s for s in exported if "JITSCOPE_1" not in s} == later

    write_dumps(js)
    js.environment.update(PKG_CONFIG_PATH=library.parent / "pkgconfig")
    (js.directory / "main.cc").write_text(CONSUMER)
    flags = run("pkg-config", "--cflags", "--libs", "jitscope-object").split()
    run("g++", "-Wall", "-Werror", "-pedantic", "main.cc", *flags, f"-Wl,-rpath,{library.parent}")
    run("./a.out")

    (js.directory / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.18)
        project(consumer C CXX)
        find_package(jitscope 0.1 REQUIRED)
        foreach(kind object object_static)
          add_executable(${kind} main.cc)
          target_link_libraries(${kind} jitscope::${kind})
        endforeach()"""
    )
    run("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "out")
    run("out/object")
    library.with_suffix(".so.1").unlink()
    run("out/object_static")
