"""Each runtime's 75/25 workload, with no flags."""

import os
import re
import shlex
import signal
from pathlib import Path

import pytest
from harness import (
    TIMEOUT,
    assert_share,
    child_of,
    cpu_seconds,
    line_of,
    missing,
    remedy,
    wait_until,
)
from runtimes import PROGRAMS, RUNTIMES, csharp_compiler, debian, php, ruby

every_runtime = pytest.mark.parametrize("name", RUNTIMES)
# The CPU time by which the workload itself has begun.
START_SECONDS = {"julia": 2.5, "erlang-25": 1, "erlang-29": 1}


def with_true_callers(profile, chain):
    """Leaves out the frames of an interpreter, which may stand between two of the workload's."""
    ours = {*chain, *(name.replace("hot", "cold").replace("Hot", "Cold") for name in chain)}
    ours |= {name.replace("cold", "hot").replace("Cold", "Hot") for name in chain}
    return profile.where(lambda stack: tuple(name for name in stack if name in ours) == chain)


def assert_named(profile, runtime):
    hot, cold = profile.count(runtime.hot[-1]), profile.count(runtime.cold[-1])
    # A copied sample that is handled late has none of the frames of a VM's own stack. With BPF only
    # the first are copied. How many are late depends on how busy the machine is.
    copied = profile.report["copied"] if runtime.tier in ("jit", "yjit", "zjit", "trace") else 0
    allowed = min(0.02 * (hot + cold) + copied, 0.25 * (hot + cold))
    assert profile.stopping_in("[unknown]").count("[unknown]") <= allowed
    return hot, cold


def assert_split(profile, runtime, may_be_truncated=False):
    """Returns the shares that are hot, named, and under their true callers."""
    hot, cold = assert_named(profile, runtime)
    assert_share(hot, hot + cold, 0.75, slack=0.012)
    whole = profile.where(lambda stack: stack[1] != "[broken]")
    whole = whole if may_be_truncated else whole.only_complete()
    called = 0
    for chain, count in (runtime.hot, hot), (runtime.cold, cold):
        found = with_true_callers(whole, chain).count(chain[-1])
        assert found >= 0.97 * count, profile.stacks.most_common(5)
        called += found
    unnamed = profile.stopping_in("[unknown]").count("[unknown]")
    return hot / (hot + cold), 1 - unnamed / (hot + cold + unnamed), called / (hot + cold)


@every_runtime
def test_the_split_behind_a_wrapper_script(js, name):
    runtime = RUNTIMES[name]
    wrapper = js.directory / "wrapper"
    wrapper.write_text(f'#!/bin/sh\n{shlex.join(map(str, runtime.command(js)))} "$@"\nexit $?\n')
    wrapper.chmod(0o755)
    profile = js.record(wrapper, 1)
    # Bun's own frames are larger than a copy.
    figures = assert_split(profile, runtime, may_be_truncated=name == "bun")
    with open(os.environ.get("JITSCOPE_TEST_FIGURES", os.devnull), "a") as file:  # for ./dev bench
        print(name, *figures, file=file)
    assert js.recording.stdout == ""
    assert js.leftovers() == []
    versions = js.json("annotate", runtime.hot[-1])["versions"]
    assert not runtime.tier or runtime.tier in {version["tier"] for version in versions}
    if name != "python":  # whose samples are all in the interpreter
        assert all(each["text"] for each in versions[0]["instructions"])


# The others announce nothing that a signal could lose.
@pytest.mark.parametrize("name", [n for n in RUNTIMES if RUNTIMES[n].switch or n == "dotnet"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda n: n.name)
def test_names_survive_a_signal(js, one_build, name, number):
    runtime = RUNTIMES[name]
    recorder = js.start("record", "--unwind", js.unwind, "--", *runtime.command(js), 100)
    target = child_of(recorder.pid)
    wait_until(lambda: cpu_seconds(target) > START_SECONDS.get(name, 0.3) + 0.3)
    os.kill(target, number)
    recorder.stdin.close()  # which answers the question that Erlang then asks
    recorder.stdin = None
    # Some shut down by themselves.
    assert recorder.wait(TIMEOUT) in (0, 1, 128 + number)
    js.finish(recorder, recorder.returncode)
    assert min(assert_named(js.load(), runtime)) > 20
    assert js.leftovers() == []


@pytest.mark.parametrize("name", ["bun", "julia", "erlang-25", "mono"])
def test_attaching_to_a_silent_runtime_names_a_switch_that_works(js, one_build, name):
    runtime = RUNTIMES[name]
    program, *arguments = runtime.command(js)
    target = js.spawn(program, *arguments, 100)
    wait_until(lambda: cpu_seconds(target.pid) > START_SECONDS.get(name, 0.3))
    js.record_for_cpu_time(target.pid, 0.2)
    profile = js.load()
    assert runtime.switch in profile.warnings and "Have the JIT" not in profile.warnings
    assert target.poll() is None
    target.kill()

    words = remedy(profile, "does not announce")
    start = ["env", *words, program] if words[0][0].isupper() else [program, *words]
    seconds = 1 if name.startswith("erlang") else 0.15  # it takes only whole ones
    profile = js.record(*start, *arguments, seconds, options=["--no-setup"])
    assert profile.count(runtime.hot[-1]) > 100 and "does not announce" not in profile.warnings


def test_julia_has_lines_and_inlined_calls(js):
    profile = js.record(*RUNTIMES["julia"].command(js), 1)
    profile.assert_callers("drive", "calls_hot", "hot")
    assert profile.count("hot", "stir") > 0.5 * profile.count("hot")
    groups = js.json("report", "--group-by", "line", "--function", "stir")["groups"]
    line = line_of(PROGRAMS / "split.jl", "# STIR")
    assert [each["line"] for each in groups if each["function"] == "stir"] == [line]
    # This one is in the system image.
    assert profile.count("exec_options") >= profile.count("hot")


def test_erlangs_stacks_go_on_through_c(js, root_only, one_build):
    script = "L = lists:seq(1, 100000), [erlang:md5(term_to_binary(L)) || _ <- lists:seq(1, 300)]"
    profile = js.record(debian("erl"), "-noshell", "-eval", f"{script}, halt().", unwind="bpf")
    in_c = profile.where(lambda stack: "beam_jit_call_bif" in stack)
    assert "--unwind bpf" not in profile.warnings
    assert in_c.only_complete().count("erl_eval:do_apply/7") > 200

    profile = js.record(debian("erl"), "-noshell", "-eval", f"{script}, halt().", unwind="dwarf")
    assert remedy(profile, "left its runtime's own stack") == ["--unwind", "bpf"]


def test_a_php_worker_runs_what_another_compiled(js):
    profile = js.record(*php(js, debian("php"), "tracing"), 2, "fork")
    assert_split(profile, RUNTIMES["php-8.2"])
    assert profile.count("hot") > 0.6 * profile.total
    assert js.leftovers() == []


def test_yjit_that_the_program_enables(js, one_build):
    assert_split(js.record(ruby(), js.program("split.rb"), 1, "enable"), RUNTIMES["yjit"])
    assert js.recording.stdout == ""
    assert js.leftovers() == []


def test_a_real_dotnet_program(js, one_build):
    profile = js.record(*csharp_compiler("s.dll"), options=["-F", 999])
    assert profile.report["stacks"]["complete"] >= 0.97 * profile.total
    assert profile.count("Microsoft.CodeAnalysis.CSharp.CommandLine.Program.Main") > 100
    frames = [(name, count) for stack, count in profile.stacks.items() for name in stack[1:]]
    named = sum(count for name, count in frames if name.startswith(("System.", "Microsoft.")))
    unnamed = sum(count for name, count in frames if re.match(r"\[unknown(\]| 0x| \S+\.dll)", name))
    assert unnamed <= 0.02 * named


def test_a_real_mono_program(js, one_build):
    profile = js.record(debian("mcs"), "-out:s.exe", PROGRAMS / "Split.cs")
    assert profile.report["stacks"]["complete"] >= 0.9 * profile.total > 200


def test_postgresql(js, one_build):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or missing("postgresql")
    js.drop_privileges()
    js.environment.update(PGDATA=js.directory / "data", PGHOST=js.directory, PGUSER="test")
    js.environment["JITDUMPDIR"] = js.directory
    js.finish(js.spawn(programs / "initdb", "--no-sync", "-U", "test"))
    settings = ["listen_addresses=", f"unix_socket_directories={js.directory}"]
    server = js.spawn(programs / "postgres", *(f"--{setting}" for setting in settings))
    wait_until(lambda: js.spawn(programs / "pg_isready").wait() == 0)

    recorder = js.start_attached(server.pid, "-F", 4000)
    js.environment["PGOPTIONS"] = "-c jit_profiling_support=on -c jit_above_cost=0"
    terms = " + ".join(f"i % {number}" for number in range(2, 40))
    query = f"select sum({terms}) from generate_series(1, 500000) i"
    js.finish(js.spawn(programs / "psql", "-c", query, "-c", query, "postgres"))
    recorder.send_signal(signal.SIGINT)
    js.finish(recorder)
    server.send_signal(signal.SIGQUIT)
    server.wait()

    assert list(js.directory.glob(".debug/jit/*/jit-*.dump"))
    profile = js.load()
    names = [each["name"] for each in profile.report["functions"] if each["total"] > 100]
    compiled = [name for name in names if name.startswith("evalexpr_")]
    # The second query's code takes the place of the first's.
    assert len({name.split("_")[1] for name in compiled}) == 2
    for name in compiled:
        assert with_true_callers(profile.only_complete(), ("PostgresMain", name)).count(name) >= (
            0.97 * profile.count(name)
        )
    assert profile.count("[unknown]") <= 0.02 * sum(map(profile.count, compiled))
