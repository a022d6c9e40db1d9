"""Names, lines and unwind data are read in each form that distributions ship them in."""

import lzma
import subprocess

import pytest
from harness import TESTS, compile_c, need
from test_native_names import SPLIT, objcopy, split_off_debug_file


def has_lines(js, function="hot"):
    rows = js.json("report", "-s", "line")["groups"]
    return any(row["function"] == function and row["line"] for row in rows)


def test_mini_debug_info(js):
    program, debug = split_off_debug_file(js)
    objcopy("--strip-debug", debug)
    packed = js.directory / "symbols.xz"
    packed.write_bytes(lzma.compress(debug.read_bytes()))
    objcopy(f"--add-section=.gnu_debugdata={packed}", program)
    profile = js.record(program, "split", 0.3)
    profile.assert_shares(SPLIT)
    profile.assert_callers("main", "split", "calls_hot", "hot")


@pytest.mark.parametrize("method", ["zstd", "zlib", "zlib-gnu"])
def test_compressed_sections(js, method):
    objcopy(f"--compress-debug-sections={method}", js.program("native"))
    assert js.record(js.program("native"), "split", 0.1).report["warnings"] == []
    assert has_lines(js)


@pytest.mark.parametrize("place", ["own", "separate"])
def test_debug_frame(js, place):
    """Nothing but its unwind data explains a frame whose size is in a register."""
    (js.directory / "a.c").write_text(
        '#include "cpu_time.h"\n'
        "__attribute__((noipa)) void leaf(long n) {"
        '__asm__ volatile("mov %%rsp, %%rbx; .cfi_def_cfa_register rbx; sub %0, %%rsp;'
        "xor %%ebp, %%ebp; mov $99999, %%ecx; 1: dec %%ecx; jnz 1b; mov %%rbx, %%rsp;"
        '.cfi_def_cfa_register rsp" : : "r"(n) : "rbx", "rbp", "rcx"); }\n'
        "int main(void) { FOR_CPU_SECONDS (0.2) leaf(64); return 0; }"
    )
    program = compile_c(js, "a", "a.c", "-g", "-fno-asynchronous-unwind-tables")
    objcopy("--only-keep-debug", "--compress-debug-sections=zstd", program, f"{program}.debug")
    if place == "separate":
        objcopy("--strip-debug", program)
        assert js.record(program).count_incomplete("leaf") > 500
        objcopy(f"--add-gnu-debuglink={program}.debug", program)
    js.record(program).assert_callers("main", "leaf")


def test_a_relative_link_to_shared_debug_info(js):
    need("dwz")
    (js.directory / "bin").mkdir()
    (js.directory / ".dwz").mkdir()
    source = TESTS / "programs/native.c"
    for name in "ab":
        compile_c(js, f"bin/{name}", source, "-g", "-D_GNU_SOURCE", "-fno-builtin")
    command = ["dwz", "--relative", "--multifile", ".dwz/shared", "bin/a", "bin/b"]
    subprocess.run(command, cwd=js.directory, check=True)
    assert js.record("bin/a", "split", 0.1).report["warnings"] == [] and has_lines(js)
    (js.directory / ".dwz/shared").unlink()
    assert "its .gnu_debugaltlink names is missing" in js.record("bin/a", "split", 0.1).warnings


def test_damaged_debug_info_is_reported(js):
    (js.directory / "junk").write_bytes(b"junk" * 100)
    objcopy(f"--update-section=.debug_info={js.directory}/junk", js.program("native"))
    profile = js.record(js.program("native"), "split", 0.1)
    assert f"Source lines are missing for {js.program('native')}" in profile.warnings
    assert profile.count("hot") > 100 and not has_lines(js)
