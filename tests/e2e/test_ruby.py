"""What jitscope reads of Ruby from outside, in each version, against what Ruby itself says."""

import os
import signal
import subprocess

import pytest
from containers import NEW_PIDS, need_namespaces
from harness import child_of, cpu_seconds, need, run_for, wait_until
from interpreters import (
    assert_a_thousand_frames,
    assert_generated_files,
    assert_lines_as_traced,
    assert_machine_code,
    assert_no_name_crosses_over,
    assert_order,
    assert_split,
    copy_program,
    in_language,
)
from runtimes import conda, debian
from test_bpf import need_bpf


def ruby_of(version):
    if version == "3.1":
        return debian("ruby")
    return conda("ruby" if version == "4.0" else f"ruby-{version}", "bin/ruby")


def assert_every_kind_of_call(js, script, is_interpreted=True):
    profile = in_language(js)
    shape = "Geometry::Shape"
    for frames in [
        ("(top level of kinds.rb)", f"{shape}#initialize"),
        (f"{shape}.build",),
        ("Geometry::Measured#größe",),
        (f"{shape}#matches",),
        (f"block (2 levels) in {shape}#nested",),
        (f"{shape}#recovers", f"rescue in {shape}#recovers"),
        ("block in sorts",),
        ("long",),
        ("in_fiber",),
        ("in_thread",),
        ("in_child",),
    ]:
        assert profile.count(*frames, "repeat", "spin") > 40, frames
    assert_lines_as_traced(js, script, is_interpreted)
    stacks = [stack for stack in js.load().stacks if "block in sorts" in stack]
    assert all("Enumerable#sort_by" in stack for stack in stacks if "spin" in stack)


@pytest.mark.parametrize("version", ["3.1", "3.2", "3.3", "3.4", "4.0"])
def test_every_kind_of_call_has_the_lines_that_ruby_sees(js, version):
    script = copy_program(js, "ruby/kinds.rb")
    js.record(ruby_of(version), script, 0.06)
    assert_every_kind_of_call(js, script)


@pytest.mark.parametrize("version", ["3.3", "3.4", "4.0"])
def test_a_stripped_build_with_its_jit(js, one_build, version):
    need("strip")
    library = (ruby_of(version).parents[1] / "lib/libruby.so").resolve()
    copy = js.directory / "lib" / library.name
    copy.parent.mkdir()
    subprocess.run(["strip", "-o", copy, library], check=True)
    copy.with_name("ruby").symlink_to(library.with_name("ruby"))
    ruby = ["env", f"LD_PRELOAD={copy}", ruby_of(version)]
    script = copy_program(js, "ruby/kinds.rb")
    profile = js.record(*ruby, "--yjit", "--yjit-call-threshold=1", script, 0.06)
    assert profile.count("rb_ec_exec_node") == 0
    assert_every_kind_of_call(js, script, is_interpreted=False)


def test_native_frames_are_in_their_true_order(js, root_only):
    need_bpf(js)
    profile = js.record(ruby_of("4.0"), copy_program(js, "ruby/callbacks.rb"), 0.3, unwind="bpf")
    call = ["Array#map", "rb_ary_collect"]
    assert_order(profile, "ruby_run_node", *call, "outer", *call, "block in outer")


@pytest.mark.parametrize("version, jit", [("3.1", None), ("3.1", "yjit"), ("4.0", "zjit")])
def test_attach(js, version, jit):
    flags = [f"--{jit}"] if jit else []
    ruby = js.spawn(ruby_of(version), *flags, js.program("split.rb"), 100)
    wait_until(lambda: cpu_seconds(ruby.pid) > (1 if version == "3.1" and jit else 0.3))
    js.record_for_cpu_time(ruby.pid, 0.6)
    assert_split(js)
    if jit:
        assert_machine_code(js, jit)


@pytest.mark.parametrize("flags", [[], ["--yjit"]], ids=["interpreter", "yjit"])
@pytest.mark.parametrize("user", ["own", "nobody"])
def test_calls_of_microseconds(js, user, flags):
    if user == "nobody":
        js.drop_privileges()
    js.record(ruby_of("4.0"), *flags, copy_program(js, "ruby/brief.rb"), 1, 3000 if flags else 200)
    assert_split(js)


def test_stacks_go_on_through_the_compiler(js, one_build):
    script = "6000.times { eval('def m(x) = x.odd? ? 1 : 2'); m(1); m(2) }"
    flags = ["--yjit", "--yjit-call-threshold=1", "--disable-gems"]
    profile = js.record(ruby_of("4.0"), *flags, "-e", script)
    compiling = profile.where(lambda stack: any("branch_stub_hit" in name for name in stack))
    assert compiling.count("main") > max(50, 0.95 * sum(compiling.stacks.values()))


def test_a_thousand_frames(js, one_build, root_only):
    need_bpf(js)
    (js.directory / "deep.rb").write_text(
        "def spin = (nil while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 0.6)\n"
        "def descend(n) = n > 0 ? descend(n - 1) : spin\ndescend(999)"
    )
    js.record(ruby_of("3.1"), "deep.rb", unwind="bpf")
    assert_a_thousand_frames(js, "deep.rb")


@pytest.mark.parametrize("version", ["3.1", "4.0"])
def test_no_name_crosses_over_when_code_is_freed_and_moved(js, version):
    js.record(ruby_of(version), copy_program(js, "ruby/churn.rb"), 1)
    assert_no_name_crosses_over(js)
    assert_generated_files(js, "rb")


def test_waits_in_a_container(js):
    need_namespaces()
    script = "def naps = sleep(0.5)\ndef outer = naps\nThread.new { outer }.join"
    js.record(*NEW_PIDS, ruby_of("4.0"), "-e", script, options=["--wall"])
    assert in_language(js, "--off-cpu").count("outer", "naps") >= 1900


def test_methods_that_are_announced_too_appear_once(js):
    js.record(ruby_of("4.0"), "--yjit", js.program("split.rb"), 0.6, options=["--setup"])
    # Where the stack was read too late, the announcement gives the method alone.
    profile = in_language(js, marks=True)
    assert_split(js, profile=profile.where(lambda stack: stack[1:-1] != ("[broken]",)))
    assert_machine_code(js, "yjit")


def test_an_announced_method_without_its_callers_is_not_called_complete(js):
    command = [ruby_of("4.0"), "--yjit", js.program("split.rb"), 100]
    recorder = js.start("record", "--setup", "--unwind", "dwarf", "--", *command)
    ruby = child_of(recorder.pid)
    run_for(ruby, 0.6)
    recorder.send_signal(signal.SIGSTOP)
    run_for(ruby, 0.1)
    recorder.send_signal(signal.SIGCONT)
    run_for(ruby, 0.1)
    os.kill(ruby, signal.SIGKILL)
    js.finish(recorder, 128 + signal.SIGKILL)
    profile = in_language(js, marks=True)
    assert profile.stacks["ruby", "[broken]", "hot"] > 10
    assert profile.stacks["ruby", "hot"] == 0


def test_unknown_version_is_refused_by_name(js, one_build):
    profile = js.record(ruby_of("2.7"), "-e", "def hot(n) n -= 1 while n > 0 end; hot(9_000_000)")
    assert "Ruby 2.7" in profile.warnings and "3.1 to 4.0" in profile.warnings
    assert profile.count("hot") == 0
