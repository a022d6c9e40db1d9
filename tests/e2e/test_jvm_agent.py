"""The agent, which a JVM gets only with --setup or where its memory cannot be read."""

import errno
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import NOBODY, cpu_seconds, line_of, missing, wait_until
from jvms import NOT_INLINED, SOURCE, W, assert_split, in_work, share_on_line
from peers import Perf
from runtimes import conda

SET_UP = ["--setup"]
newest_jdk = pytest.mark.parametrize("java", [25], indirect=True)


def test_behind_a_wrapper_with_the_users_own_options(js, java, one_build):
    js.environment["JAVA_TOOL_OPTIONS"] = "-Dmine=1 -Xlog:gc:file=mine"
    js.drop_privileges()  # and so from a lone copy of the program, which unpacks its agent
    profile = js.record("sh", "-c", '"$@"', "sh", *java.command("split", 0.7), options=SET_UP)
    assert_split(in_work(profile))
    assert share_on_line(js, "hot", "// HOT") >= 0.9
    assert (js.directory / "mine").exists() and "dynamically" not in js.recording.stderr

    # What outlives the recording can still start a JVM, whose agent then does nothing.
    variables = js.run("record", *SET_UP, "env").stdout.splitlines()
    later = java.start(prefix=["env", *variables])
    assert "jitscope-recording" not in Path(f"/proc/{later.pid}/maps").read_text()


@newest_jdk
def test_a_jvm_whose_environment_was_cleared_is_attached_to(js, java, one_build):
    assert_split(in_work(js.record("env", "-i", *java.command("split", 1), options=SET_UP)))
    assert share_on_line(js, "hot", "// HOT") >= 0.9


@newest_jdk
def test_the_jvms_own_perf_map_serves_where_nothing_else_does(js, java, one_build):
    def record(*arguments):
        deny = [js.program("deny_call"), "process_vm_readv", errno.EPERM]
        js.finish(js.spawn(*deny, js.binary, "record", "--no-setup", "-F", 4000, *arguments))
        profile = js.load()
        assert "not permitted" in profile.warnings
        assert js.json("annotate", W + "hot")["versions"][0]["symbol"].endswith(f"{W}hot(int)")
        leaves = profile.stopping_in(W + "hot", W + "cold")
        leaves.assert_shares({W + "hot": 0.75, W + "cold": 0.25}, slack=0.03)

    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", *NOT_INLINED]
    record("--", *java.command("split", 0.7, *flags))
    process = java.start("split", *NOT_INLINED)
    wait_until(lambda: cpu_seconds(process.pid) > 1.5)
    js.finish(js.spawn(java.home / "bin/jcmd", process.pid, "Compiler.perfmap"))
    record("-d", 1, "-p", process.pid)


def test_without_the_right_to_read_its_memory_only_interpreted_names_are_missing(js, java):
    process = java.start("split", *NOT_INLINED)
    deny = [js.program("deny_call"), "process_vm_readv", errno.EPERM]
    js.finish(js.spawn(*deny, js.binary, "record", "-F", 4000, "-d", 1, "-p", process.pid))
    profile = js.load()
    assert "Interpreted Java methods have no names" in profile.warnings
    assert profile.count("call_stub", "Interpreter") >= 0.99 * profile.count(W + "hot")
    assert profile.count_incomplete(W + "hot") <= 0.01 * profile.count(W + "hot")
    assert share_on_line(js, "hot", "// HOT") >= 0.9


@newest_jdk
def test_twenty_times_in_a_row_and_idle_afterwards(js, java, one_build):
    process = java.start("churn")
    maps = Path(f"/proc/{process.pid}/maps")
    for _ in range(20):
        assert "agent" not in js.run("record", *SET_UP, "-p", process.pid, "-d", 0.05).stderr
    assert java.attach(process, 0.3, options=SET_UP).count(W + "churn") > 50
    wait_until(lambda: "jitscope-recording" not in maps.read_text())
    assert len(set(re.findall(r"\S+jitscope-jvm\S+", maps.read_text()))) == 1
    java.assert_unharmed(process)


@newest_jdk
def test_the_agent_stops_if_the_recorder_is_killed(js, java):
    process = java.start("churn")
    maps = Path(f"/proc/{process.pid}/maps")
    recorder = js.start("record", *SET_UP, "-p", process.pid)
    wait_until(lambda: re.search(r"jitscope-recording\S+ \(deleted", maps.read_text()))
    wait_until(lambda: not [*Path("/tmp").glob(f".jitscope-jvm-for-{process.pid}-*")])
    recorder.kill()
    wait_until(lambda: "jitscope-recording" not in maps.read_text())
    java.assert_unharmed(process)


@newest_jdk
def test_a_jvm_that_has_only_just_started(js, java, one_build):
    for _ in range(4):
        process = js.spawn(*java.command("split", 600))
        assert "agent" not in js.run("record", *SET_UP, "-p", process.pid, "-d", 0.3).stderr
        assert process.stdout.readline() == "ready\n"
        java.assert_unharmed(process)


@newest_jdk
def test_reduced_signals(js, java, one_build):
    process = java.start("split", "-Xrs", *NOT_INLINED)
    assert "agent" not in java.attach(process, 0.3, options=SET_UP).warnings
    os.unlink(f"/tmp/.java_pid{process.pid}")
    profile = java.attach(process, 0.3, options=SET_UP)
    assert "-Xrs" in profile.warnings and process.poll() is None
    profile.assert_callers(W + "split", W + "hot")


@pytest.mark.parametrize("flag", ["+DisableAttachMechanism", "-EnableDynamicAgentLoading"])
def test_where_attaching_is_refused_it_says_why_and_still_has_stacks(js, java, flag):
    (js.directory / "flags").write_text(f"-XX:{flag} -XX:-UsePerfData")
    process = java.start("split", "@flags", *NOT_INLINED)
    profile = java.attach(process, options=SET_UP)
    assert flag[1:] in profile.warnings
    assert_split(profile)
    java.assert_unharmed(process)


@pytest.mark.parametrize("java", [8, 17, 25], indirect=True)
def test_a_jvm_of_another_user(js, java, root_only):
    process = java.start("waits", user=NOBODY, group=NOBODY)
    profile = java.attach(process, options=SET_UP, wakes=True)
    assert_split(profile)
    assert "agent" not in profile.warnings
    assert "jitscope-jvm" in Path(f"/proc/{process.pid}/maps").read_text()
    assert share_on_line(js, "hot", "// HOT") >= 0.9
    java.assert_unharmed(process)

    process = java.start()
    js.drop_privileges()
    assert "root" in js.run("record", "-p", process.pid, status=125).stderr
    java.assert_unharmed(process)


@newest_jdk
def test_a_socket_that_another_users_jvm_left(js, java, root_only, one_build):
    process = java.start("split", *NOT_INLINED, user=NOBODY, group=NOBODY)
    Path(f"/tmp/.java_pid{process.pid}").touch()
    assert f"Remove /tmp/.java_pid{process.pid}" in java.attach(process, options=SET_UP).warnings
    java.assert_unharmed(process)


def test_the_agent_serves_stock_perf(js, java, one_build):
    agent = f"-agentpath:{js.build}/libjitscope-jvm.so=directory={js.directory}"
    flags = [agent, "-XX:-TieredCompilation", *NOT_INLINED]
    perf = Perf(js, *java.command("split", 1, *flags))
    assert perf.share(W + "hot(int)") == 1
    assert perf.hottest_line(W + "hot(int)") == f"Work.java:{line_of(SOURCE, '// HOT')}"
    (dump,) = js.directory.glob("jitscope-*/*.dump")
    listing = js.start("inspect", "--json", dump).communicate()[0]
    assert set(re.findall(r'"kind": ?"([\w-]+)"', listing)) <= {"tightly-packed", "zero-code"}


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"', "sh"]], ids=["java", "script"])
def test_a_jvm_that_writes_an_archive_still_starts(js, java, one_build, wrapper):
    command = java.command("split", 0.05, "-XX:ArchiveClassesAtExit=classes.jsa")
    js.finish(js.spawn("jar", "cf", "work.jar", "-C", "classes", "."))
    command[command.index("classes")] = "work.jar"
    js.run("record", *SET_UP, *wrapper, *command)
    assert (js.directory / "classes.jsa").stat().st_size


@pytest.mark.parametrize("library", ["glibc-2.17", "musl"])
def test_other_c_libraries_have_all_that_it_needs(js, one_build, library):
    def symbols(option, *files):
        listing = subprocess.check_output(["nm", "-D", option, *files], text=True)
        return set(re.findall(r" [A-Zi] (\S+)", listing))

    if library == "musl":
        files = [*Path("/lib").glob("ld-musl-x86_64.so.1")] or missing("musl")
    else:
        home = conda("sysroot_linux-64", "x86_64-conda-linux-gnu/sysroot/lib64")
        files = [home / name for name in ("libc.so.6", "libdl.so.2", "libpthread.so.0")]
    agent = js.build / "libjitscope-jvm.so"
    offered = {name.split("@")[0] for name in symbols("--defined-only", *files)}
    assert "dlopen" in symbols("-u", agent) <= offered
    assert "NEEDED" not in subprocess.check_output(["readelf", "-d", agent], text=True)
