"""C without frame pointers, run by LLVM's JITs."""

import subprocess

import pytest
from harness import TESTS, cpu_seconds, line_of, missing, need, wait_until
from peers import Perf

SOURCE = TESTS / "programs/llvm_workload.c"
HOSTS = {
    "orc_host": "orc_host work.ll",
    "lli-19": "lli-19 work.ll",
    "lli-22": "lli-22 work.ll",
    "mcjit": "lli-19 --jit-kind=mcjit work.ll",
    "jitlink-19": "llvm-jitlink-19 --perf-support work.o --args",
    "jitlink-22": "llvm-jitlink-22 --perf-support work.o --args",
    "jitlink-19-dump-only": "llvm-jitlink-19 --perf-support --debugger-support=0 work.o --args",
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    need("clang-19")
    directory = tmp_path_factory.mktemp("llvm")
    outputs = {"work.ll": ["-S", "-emit-llvm"], "work.o": ["-c"], "work": []}
    for name, options in outputs.items():
        flags = ["-O2", "-g", "-fomit-frame-pointer", "-fPIC", *options]
        subprocess.run(["clang-19", *flags, "-o", directory / name, SOURCE], check=True)
    return directory


def command_for(js, compiled, host):
    program, *words = HOSTS[host].split()
    if program == "orc_host":
        program = js.build / "examples/orc_host"
        if not program.exists():
            missing("llvm-19-dev")
    else:
        need(program)
    js.environment["JITDUMPDIR"] = str(js.directory)
    return [program, *(compiled / word if word.startswith("work") else word for word in words)]


def warm_lines(js):
    groups = js.json("report", "--group-by", "line", "--function", "middle")["groups"]
    warm = [each for each in groups if each["total"] > 100 and each["file"] == str(SOURCE)]
    return {(each["function"], each["line"]) for each in warm}


EXPECTED_LINES = {
    (function, line_of(SOURCE, f"// {mark}"))
    for function, mark in [
        ("main", "CALL OUTER"),
        ("outer", "CALL MIDDLE"),
        ("middle", "CALL HOT"),
        ("middle", "CALL COLD"),
        ("hot", "HOT"),
        ("stir", "STIR"),
        ("cold", "COLD"),
    ]
}


def test_the_native_build_has_these_lines(js, compiled):
    js.record(compiled / "work", 0.4)
    assert warm_lines(js) == EXPECTED_LINES


@pytest.mark.parametrize("host", [host for host in HOSTS if "dump-only" not in host])
def test_whole_stacks_and_the_native_builds_lines(js, compiled, host):
    profile = js.record(*command_for(js, compiled, host), 0.4)
    profile.assert_callers("main", "outer", "middle", "hot", "stir")
    profile.assert_callers("main", "outer", "middle", "cold")
    profile.stopping_in("stir", "cold").assert_shares({"hot": 0.75, "cold": 0.25}, slack=0.02)
    assert warm_lines(js) == EXPECTED_LINES
    # Whether it was announced once or twice.
    (version,) = js.json("annotate", "hot")["versions"]
    assert any(each["text"].startswith("imul") for each in version["instructions"])


def test_jitlinks_dump_alone_has_no_inlined_calls_or_static_functions(js, compiled):
    profile = js.record(*command_for(js, compiled, "jitlink-19-dump-only"), 0.4)
    profile.assert_callers("main", "[unknown]", "middle", "hot")
    assert ("hot", line_of(SOURCE, "// STIR")) in warm_lines(js)


def test_attaching_to_lli(js, compiled):
    target = js.spawn(*command_for(js, compiled, "lli-19"), 600)
    wait_until(lambda: cpu_seconds(target.pid) > 0.5)
    js.run("record", "-F", 4000, "-p", target.pid, "-d", 1)
    js.load().assert_callers("main", "outer", "middle", "hot", "stir")
    assert target.poll() is None


def test_stock_perf_unwinds_orc_host(js, compiled):
    js.environment["JITSCOPE_OUTPUT"] = "jitdump"
    perf = Perf(js, *command_for(js, compiled, "orc_host"), 0.6)
    for leaf, mark in [("hot", "STIR"), ("cold", "COLD")]:
        assert perf.share(leaf, "middle", "outer", "main", "main") >= 0.95
        assert perf.hottest_line(leaf) == f"{SOURCE.name}:{line_of(SOURCE, '// ' + mark)}"
    (dump,) = js.directory.glob("jitscope-*/*.dump")
    assert js.json("inspect", dump)["problems"] == []


def test_the_adapter_compiles_as_cpp_beside_llvms_own_header(js):
    need("llvm-config-19", "g++")
    flags = js.finish(js.spawn("llvm-config-19", "--includedir")).stdout.split()
    source = "#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>\n"
    source += "#include <jitscope_llvm.h>\n"
    command = ["g++", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-xc++", "-", "-isystem"]
    js.finish(js.spawn(*command, *flags, f"-I{TESTS.parent}/include"), stdin=source)
