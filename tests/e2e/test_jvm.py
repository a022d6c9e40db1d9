"""HotSpot, launched and attached. JITSCOPE_TEST_JDK names a second JDK's home."""

import errno
import os
import re
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest
from harness import NOBODY, TESTS, cpu_seconds, line_of, missing, need, remedy, wait_until
from peers import Perf

SOURCE = TESTS / "programs/Work.java"
W = "example.Work."
NOT_INLINED = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,example.Work::*"]
TO_MAIN = ["JavaCalls::call_helper", "call_stub", W + "main", W + "repeat"]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    need("javac")
    directory = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "--release", "17", "-d", directory, SOURCE], check=True)
    return directory


class Java:
    def __init__(self, js, home):
        self.js, self.home = js, home

    def command(self, scenario, seconds, *flags):
        return [self.home / "bin/java", *flags, "-cp", "classes", "example.Work", scenario, seconds]

    def record(self, scenario, *flags, seconds=0.7, **options):
        profile = self.js.record(*self.command(scenario, seconds, *flags), **options)
        assert self.js.recording.stdout == "ready\ndone\n"
        return in_work(profile)

    def start(self, scenario="split", *flags, prefix=(), **options):
        process = self.js.spawn(*prefix, *self.command(scenario, 600, *flags), **options)
        assert process.stdout.readline() == "ready\n"
        return process

    def attach(self, process, seconds=0.7, pid=None):
        """Records until the JVM has had that much CPU time."""
        pid = pid or process.pid
        (self.js.directory / "jitscope.data").unlink(missing_ok=True)
        recorder = self.js.start("record", "-F", 4000, "-p", pid)
        path = self.js.directory / "jitscope.data"
        wait_until(
            lambda: recorder.poll() is not None or (path.exists() and path.stat().st_size > 16)
        )
        end = cpu_seconds(pid) + seconds
        wait_until(lambda: cpu_seconds(pid) > end)
        recorder.terminate()
        self.js.finish(recorder)
        return in_work(self.js.load())

    def assert_unharmed(self, process):
        """It still runs, and has printed nothing but its own notice that an agent was loaded."""
        assert process.poll() is None
        os.killpg(process.pid, signal.SIGTERM)
        result = self.js.finish(process, 128 + signal.SIGTERM)
        assert result.stdout == ""
        assert all(line.startswith("WARNING: ") for line in result.stderr.splitlines())
        assert result.stderr.count("has been dynamically loaded") <= 1
        assert not [*self.js.directory.glob("hs_err*"), *self.js.directory.glob(".attach*")]
        assert not [*Path("/tmp").glob(f".jitscope-jvm-for-{process.pid}-*")]
        assert not Path(f"/tmp/.attach_pid{process.pid}").exists()


def in_work(profile):
    """Drops what differs between JDKs: the number in the name of a lambda's class."""
    stacks = profile.stacks
    profile.stacks = type(stacks)()
    for stack, count in stacks.items():
        profile.stacks[tuple(re.sub(r"\$\$Lambda\$\d+", "$$Lambda", f) for f in stack)] += count
    return profile


@pytest.fixture(params=["first", "second"])
def java(request, js, classes):
    shutil.copytree(classes, js.directory / "classes").chmod(0o755)
    if request.param == "first":
        return Java(js, Path(shutil.which("javac")).resolve().parents[1])
    if js.build.name == "sanitized":
        pytest.skip("one JDK is enough for the sanitised build")
    if "JITSCOPE_TEST_JDK" not in os.environ:
        missing("JITSCOPE_TEST_JDK")
    return Java(js, Path(os.environ["JITSCOPE_TEST_JDK"]))


# Only the agent tells the stubs in one blob apart.
WITHOUT_AGENT = [name.replace("call_stub", "StubRoutines") for name in TO_MAIN]


def assert_split(profile, *callers):
    callers = callers or TO_MAIN
    for leaf in ("hot", "cold"):
        profile.assert_callers(*callers, "example.Work$$Lambda.run", W + "split", W + leaf)
    leaves = profile.stopping_in(W + "hot", W + "cold")
    # The two warm up at different times.
    leaves.assert_shares({W + "hot": 0.75, W + "cold": 0.25}, slack=0.03)


def share_on_line(js, function, mark):
    groups = js.json("report", "--group-by", "line")["groups"]
    own = [each for each in groups if each["function"] == W + function]
    assert {each["file"] for each in own if each["line"]} == {"example/Work.java"}
    on_line = sum(each["self"] for each in own if each["line"] == line_of(SOURCE, mark))
    return on_line / js.load().function(W + function)["self"]


def test_launched(js, java):
    profile = java.record("split")
    assert_split(profile)
    assert "Picked up" not in js.recording.stderr
    assert share_on_line(js, "hot", "// HOT") >= 0.9
    assert profile.function(W + "main")["kind"] == "interpreted"

    shutil.copytree(SOURCE.parent, js.directory / "src/main/java/example")
    assert re.search(r"// HOT\n(.*\n)*.*imul", js.run("annotate", W + "hot").stdout)
    version = js.json("annotate", W + "hot")["versions"][0]
    assert version["tier"].startswith("C")


def test_attached(js, java):
    process = java.start()
    assert_split(java.attach(process))
    assert share_on_line(js, "hot", "// HOT") >= 0.9
    java.assert_unharmed(process)


def test_interpreted_frames_have_their_lines(js, java):
    assert_split(java.record("split", "-Xint"))
    assert share_on_line(js, "cold", "// COLD") >= 0.99
    groups = js.json("report", "--group-by", "line", "--function", W + "hot")["groups"]
    warm = {(each["function"], each["line"]) for each in groups if each["total"] > 100}
    for function, mark in [("main", "MAIN"), ("repeat", "STEP"), ("split", "CALL HOT")]:
        assert (W + function, line_of(SOURCE, f"// {mark}")) in warm
    assert "interpreted" in js.run("annotate", W + "hot").stdout


@pytest.mark.parametrize(
    "flags",
    ["-XX:-TieredCompilation", "-XX:TieredStopAtLevel=1", "-Xint", "-XX:+PreserveFramePointer"],
)
def test_prologues_and_epilogues(java, flags):
    profile = java.record("calls", flags, *NOT_INLINED, seconds=0.5)
    depths = {}
    for stack, count in profile.stacks.items():
        if W + "tiny" in stack:
            depth = stack.count(W + "tiny")
            is_whole = stack[1] not in ("[broken]", "[truncated]") and W + "calls" in stack
            depths[depth if is_whole else 0] = depths.get(depth if is_whole else 0, 0) + count
    assert set(depths) - {0} == set(range(1, 10))
    assert depths.get(0, 0) <= 0.01 * sum(depths.values())


def test_frame_pointers_serve_where_the_jvm_keeps_them(java):
    profile = java.record("split", "-XX:+PreserveFramePointer", *NOT_INLINED, unwind="fp")
    assert profile.count(W + "split", W + "hot") + profile.count("Interpreter", W + "hot") > 500
    assert profile.count_incomplete(W + "hot") <= 0.05 * profile.count(W + "hot")


def test_java_calls_native_code(java):
    profile = java.record("native")
    in_zlib = profile.count("Java_java_util_zip_Deflater_deflateBytesBytes")
    assert in_zlib > 500
    profile.assert_callers(
        "java.util.zip.Deflater.deflateBytesBytes", "Java_java_util_zip_Deflater_deflateBytesBytes"
    )
    assert profile.count(*TO_MAIN, "example.Work$$Lambda.run", W + "inNative") >= 0.99 * in_zlib


def test_native_code_calls_java(java):
    profile = java.record("initialiser")
    callers = ["JavaCalls::call_helper", "call_stub", "example.Work$Initialised.<clinit>"]
    profile.assert_callers(*callers)
    assert profile.count(W + "main") >= profile.count(callers[-1]) > 1000


def test_overloads_are_told_apart(java):
    profile = java.record("overloads")
    profile.assert_callers(W + "twin(int)", W + "hot")
    profile.assert_callers(W + "twin(String[], long)", W + "cold")


def test_a_deoptimised_frame(java):
    profile = java.record("deoptimise", "-XX:-TieredCompilation", "-Xbatch", *NOT_INLINED)
    callers = ["main", "deoptimise", "trusting", "breakTrust", "repeat"]
    assert_split(profile, *(W + name for name in callers))


def test_a_virtual_thread_is_truncated_and_not_broken(java):
    if 'JAVA_VERSION="17' in (java.home / "release").read_text():
        pytest.skip("JDK 17 has no virtual threads")
    profile = java.record("virtual")
    assert profile.count(W + "split", W + "hot") >= 0.99 * profile.count(W + "hot") > 50
    assert profile.count_incomplete(W + "hot", ["[broken]"]) <= 0.01 * profile.count(W + "hot")
    assert "virtual thread" in profile.warnings


def test_classes_are_unloaded_and_code_is_flushed(js, java):
    flags = ["-XX:ReservedCodeCacheSize=3m", "-Xbatch", "-Xlog:class+unload:file=unloads"]
    profile = java.record("churn", *flags, seconds=1)
    assert (js.directory / "unloads").read_text().count("Work$Plugin") >= 10
    plugin = "example.Work$Plugin.applyAsLong"
    assert profile.count(plugin) > 300
    assert profile.count(W + "churn", plugin) >= 0.98 * profile.count(plugin)
    assert profile.count_incomplete(plugin) <= 0.02 * profile.count(plugin)


def test_behind_a_wrapper_with_the_users_own_options(js, java, one_build):
    js.environment["JAVA_TOOL_OPTIONS"] = "-Dmine=1 -Xlog:gc:file=mine"
    js.drop_privileges()  # and so from a lone copy of the program, which unpacks its agent
    profile = js.record("sh", "-c", '"$@"', "sh", *java.command("split", 0.7))
    assert_split(in_work(profile))
    assert share_on_line(js, "hot", "// HOT") >= 0.9
    assert (js.directory / "mine").exists() and "dynamically" not in js.recording.stderr

    # What outlives the recording can still start a JVM, whose agent then does nothing.
    variables = js.run("record", "env").stdout.splitlines()
    later = java.start(prefix=["env", *variables])
    assert "jitscope-recording" not in Path(f"/proc/{later.pid}/maps").read_text()


def test_a_jvm_whose_environment_was_cleared_is_attached_to(js, java, one_build):
    assert_split(in_work(js.record("env", "-i", *java.command("split", 1))))
    assert share_on_line(js, "hot", "// HOT") >= 0.9


def test_without_any_set_up_only_the_lines_are_missing(js, java):
    assert_split(java.record("split", *NOT_INLINED, options=["--no-setup"]), *WITHOUT_AGENT)
    version = js.json("annotate", W + "hot")["versions"][0]
    assert version["tier"].startswith("C") and version["instructions"][0]["bytes"]
    assert not any(each["line"] for each in version["instructions"])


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


def test_twenty_times_in_a_row_and_idle_afterwards(js, java, one_build):
    process = java.start("churn")
    maps = Path(f"/proc/{process.pid}/maps")
    for _ in range(20):
        assert "agent" not in js.run("record", "-p", process.pid, "-d", 0.05).stderr
    assert java.attach(process, 0.3).count(W + "churn") > 50
    wait_until(lambda: "jitscope-recording" not in maps.read_text())
    assert len(set(re.findall(r"\S+jitscope-jvm\S+", maps.read_text()))) == 1
    java.assert_unharmed(process)


def test_the_agent_stops_if_the_recorder_is_killed(js, java):
    process = java.start("churn")
    maps = Path(f"/proc/{process.pid}/maps")
    recorder = js.start("record", "-p", process.pid)
    wait_until(lambda: re.search(r"jitscope-recording\S+ \(deleted", maps.read_text()))
    wait_until(lambda: not [*Path("/tmp").glob(f".jitscope-jvm-for-{process.pid}-*")])
    recorder.kill()
    wait_until(lambda: "jitscope-recording" not in maps.read_text())
    java.assert_unharmed(process)


def test_a_jvm_that_has_only_just_started(js, java, one_build):
    for _ in range(4):
        process = js.spawn(*java.command("split", 600))
        assert "agent" not in js.run("record", "-p", process.pid, "-d", 0.3).stderr
        assert process.stdout.readline() == "ready\n"
        java.assert_unharmed(process)


def test_a_jvm_that_exits_during_the_recording(js, java):
    process = js.spawn(*java.command("split", 1.5))
    assert process.stdout.readline() == "ready\n"
    js.run("record", "-F", 4000, "-p", process.pid)
    assert js.finish(process).stdout == "done\n"
    in_work(js.load()).assert_callers(W + "split", W + "hot")


def test_reduced_signals(js, java, one_build):
    process = java.start("split", "-Xrs", *NOT_INLINED)
    assert "agent" not in java.attach(process, 0.3).warnings
    os.unlink(f"/tmp/.java_pid{process.pid}")
    profile = java.attach(process, 0.3)
    assert "-Xrs" in profile.warnings and process.poll() is None
    profile.assert_callers(W + "split", W + "hot")


@pytest.mark.parametrize("flag", ["+DisableAttachMechanism", "-EnableDynamicAgentLoading"])
def test_where_attaching_is_refused_it_says_why_and_still_has_stacks(js, java, flag):
    (js.directory / "flags").write_text(f"-XX:{flag} -XX:-UsePerfData")
    process = java.start("split", "@flags", *NOT_INLINED)
    profile = java.attach(process)
    assert flag[1:] in profile.warnings
    assert_split(profile, *WITHOUT_AGENT)
    java.assert_unharmed(process)


def test_a_jvm_of_another_user(js, java, root_only):
    process = java.start(user=NOBODY, group=NOBODY)
    assert_split(java.attach(process))
    assert share_on_line(js, "hot", "// HOT") >= 0.9
    java.assert_unharmed(process)

    process = java.start()
    js.drop_privileges()
    assert "root" in js.run("record", "-p", process.pid, status=125).stderr
    java.assert_unharmed(process)


def test_a_jvm_in_a_container(js, java, root_only):
    script = 'mount -t tmpfs none /tmp && exec "$@"'
    contain = ["unshare", "--pid", "--mount", "--fork", "--mount-proc", "sh", "-c", script, "sh"]
    shutil.copytree(js.directory / "classes", classes := f"/var/tmp/{js.directory.name}/classes")
    try:
        process = java.start(prefix=contain, cwd=Path(classes).parent)
        pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        assert_split(java.attach(process, pid=pid))
    finally:
        shutil.rmtree(Path(classes).parent)
    assert share_on_line(js, "hot", "// HOT") >= 0.9


def test_the_agent_serves_stock_perf(js, java, one_build):
    agent = f"-agentpath:{js.build}/libjitscope-jvm.so=directory={js.directory}"
    flags = [agent, "-XX:-TieredCompilation", *NOT_INLINED]
    perf = Perf(js, *java.command("split", 1, *flags))
    assert perf.share(W + "hot(int)") == 1
    assert perf.hottest_line(W + "hot(int)") == f"Work.java:{line_of(SOURCE, '// HOT')}"
    (dump,) = js.directory.glob("jitscope-*/*.dump")
    listing = js.start("inspect", "--json", dump).communicate()[0]
    assert set(re.findall(r'"kind": ?"([\w-]+)"', listing)) <= {"tightly-packed", "zero-code"}


def test_javac_on_a_real_source_tree(js, java, one_build):
    archive = java.home / "lib/src.zip"
    if not archive.exists():
        missing(archive)
    with zipfile.ZipFile(archive) as sources:
        names = [name for name in sources.namelist() if name.startswith("java.logging/")]
        sources.extractall(js.directory, names)
    files = [name for name in names if name.endswith(".java") and "module-info" not in name]
    javac = [java.home / "bin/javac", "--patch-module", "java.logging=java.logging", "-d", "out"]
    js.run("record", "--", *javac, *files)
    stacks = js.load().stacks
    # While the JVM starts, one of its frames has a page that the kernel will not copy.
    main = {s: n for s, n in stacks.items() if s[0] == "javac" and "Threads::create_vm" not in s}
    assert sum(main.values()) > 500
    whole = sum(n for s, n in main.items() if s[1] not in ("[broken]", "[truncated]"))
    assert whole >= 0.98 * sum(main.values())
    frames = sum(n * sum("." in frame for frame in s) for s, n in main.items())
    unnamed = sum(n * (s.count("[unknown]") + s.count("Interpreter")) for s, n in main.items())
    assert unnamed <= 0.02 * frames


def test_code_from_before_the_attach_is_said_to_be_coarse(java, one_build):
    def attach_late(*flags):
        process = java.start("inlines", *flags)
        end = cpu_seconds(process.pid) + 0.4
        wait_until(lambda: cpu_seconds(process.pid) > end)
        profile = java.attach(process, 0.2)
        process.kill()
        return profile

    flags = remedy(attach_late(), "have coarse lines")
    profile = attach_late(*flags)
    assert "coarse" not in profile.warnings
    assert profile.count(W + "squares") > 0.5 * profile.count(W + "inlines") > 100
