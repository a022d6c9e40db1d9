"""HotSpot, launched and attached, as it is read from outside."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest
from harness import compile_c, cpu_seconds, line_of, missing, remedy, wait_until, wait_until_idle
from jvms import NOT_INLINED, SOURCE, TO_MAIN, W, assert_split, in_work, share_on_line

every_jdk = pytest.mark.parametrize("java", [8, 11, 17, 21, 25], indirect=True)


@every_jdk
def test_launched_through_a_script(js, java):
    script = '"$1" -version 2>&1 | head -n 1 >version; "$@"'
    profile = in_work(js.record("sh", "-c", script, "sh", *java.command("split", 0.7)))
    assert_split(profile)
    assert "version" in (js.directory / "version").read_text()
    assert "Picked up" not in js.recording.stderr and "coarse" not in profile.warnings
    assert share_on_line(js, "hot", "// HOT") >= 0.9
    assert profile.function(W + "main")["kind"] == "interpreted"

    shutil.copytree(SOURCE.parent, js.directory / "src/main/java/example")
    assert re.search(r"// HOT\n(.*\n)*.*imul", js.run("annotate", W + "hot").stdout)
    version = js.json("annotate", W + "hot")["versions"][0]
    assert version["tier"].startswith("C")


@every_jdk
def test_attached(js, java):
    process = java.start("waits")
    assert_split(java.attach(process, wakes=True))
    assert share_on_line(js, "hot", "// HOT") >= 0.9
    assert "jitscope" not in Path(f"/proc/{process.pid}/maps").read_text().replace("jitscope-", "")
    assert not Path(f"/tmp/.java_pid{process.pid}").exists()
    java.assert_unharmed(process)


@pytest.mark.parametrize("flag, value", [(None, "true"), ("-DebugNonSafepoints", "false")])
def test_the_flag_is_put_back_and_a_users_choice_stands(js, java, one_build, flag, value):
    def flag_now():
        result = js.finish(js.spawn(java.home / "bin/jcmd", process.pid, "VM.flags", "-all"))
        return re.search(r"DebugNonSafepoints += (\w+)", result.stdout)[1]

    process = java.start("split", "-XX:+UnlockDiagnosticVMOptions", *[f"-XX:{flag}"] * bool(flag))
    recorder = js.start_attached(process.pid)
    wait_until(lambda: flag_now() == value)
    recorder.terminate()
    js.finish(recorder)
    assert flag_now() == "false"


@pytest.mark.parametrize(
    "java, flags",
    [
        (8, "+UseG1GC"),
        (11, "+UseParallelGC"),
        (17, "+UseZGC"),
        (17, "-UseCompressedClassPointers"),
        (21, "+UseZGC +ZGenerational"),
        (21, "+UseParallelGC"),
        (25, "+UseZGC"),
        (25, "+UseG1GC +UseCompactObjectHeaders"),
    ],
    indirect=["java"],
)
def test_threads_and_methods_have_their_whole_names(js, java, flags):
    profile = java.record("threads", *(f"-XX:{flag}" for flag in flags.split()), seconds=0.15)
    threads = {each["name"] for each in js.json("report", "--group-by", "thread")["groups"]}
    ends = "exec-1", "Poller \u00e9", "\u4e16\U0001f600"
    assert {"http-nio-127.0.0.1-8080-" + end for end in ends} <= threads
    profile.assert_callers(W + "\U0001d453", W + "split", W + "hot")


@pytest.mark.parametrize("java", [8, 25], indirect=True)
def test_the_jdks_own_sources_are_found(js, java, one_build):
    java.record("native", seconds=0.3)
    listing = js.run("annotate", "--lines", "java.util.zip.Deflater.deflate").stdout
    assert re.search(r"\d+ +.*= deflateBytes|return deflate\w*\(", listing), listing


@pytest.mark.parametrize("java", [8, 17, 25], indirect=True)
def test_interpreted_frames_have_their_lines(js, java):
    assert_split(java.record("split", "-Xint"))
    assert share_on_line(js, "cold", "// COLD") >= 0.99
    groups = js.json("report", "--group-by", "line", "--function", W + "hot")["groups"]
    warm = {(each["function"], each["line"]) for each in groups if each["total"] > 100}
    for function, mark in [("main", "MAIN"), ("repeat", "STEP"), ("split", "CALL HOT")]:
        assert (W + function, line_of(SOURCE, f"// {mark}")) in warm
    assert "interpreted" in js.run("annotate", W + "hot").stdout


def test_code_that_pushes_a_register_keeps_its_callers(java, one_build):
    profile = java.record("compares", *NOT_INLINED, seconds=1.2, options=["-F", 1000])
    assert profile.count("java.lang.String.compareTo") > 0.3 * profile.count(W + "compares")
    profile.assert_callers("example.Work$$Lambda.run", W + "compares")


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


def test_overloads_are_told_apart(js, java):
    profile = java.record("overloads")
    profile.assert_callers(W + "twin(int)", W + "hot")
    profile.assert_callers(W + "twin(String[], long)", W + "cold")
    # Their name alone still means them, and not whatever else begins with it.
    both = profile.count(W + "twin(int)") + profile.count(W + "twin(String[], long)")
    assert js.load("--function", W + "twin").total == both and profile.count(W + "twinless") > 0
    assert "twinless" not in js.run("annotate", "--lines", W + "twin").stdout.split("\n\n")[0]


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


def test_without_any_set_up_the_lines_are_only_coarse(js, java):
    profile = java.record("split", *NOT_INLINED, options=["--no-setup"])
    assert_split(profile)
    assert "coarse lines" in profile.warnings
    version = js.json("annotate", W + "hot")["versions"][0]
    assert version["tier"].startswith("C") and version["instructions"][0]["bytes"]
    assert any(each["line"] for each in version["instructions"])


def test_a_jvm_that_exits_during_the_recording(js, java):
    process = js.spawn(*java.command("split", 1.5))
    assert process.stdout.readline() == "ready\n"
    js.run("record", "-F", 4000, "-p", process.pid)
    assert js.finish(process).stdout == "done\n"
    in_work(js.load()).assert_callers(W + "split", W + "hot")


def test_a_jvm_in_a_container(js, java, root_only):
    script = 'mount -t tmpfs none /tmp && exec "$@"'
    contain = ["unshare", "--pid", "--mount", "--fork", "--mount-proc", "sh", "-c", script, "sh"]
    shutil.copytree(js.directory / "classes", classes := f"/var/tmp/{js.directory.name}/classes")
    try:
        process = java.start("waits", prefix=contain, cwd=Path(classes).parent)
        pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        assert_split(java.attach(process, pid=pid, wakes=True))
    finally:
        shutil.rmtree(Path(classes).parent)
    assert share_on_line(js, "hot", "// HOT") >= 0.9


def test_javac_on_a_real_source_tree(js, java, one_build):
    archive = java.home / "lib/src.zip"
    if not archive.exists():
        missing(archive)
    # Large enough that the JVM's start, which a late recorder sees only in part, counts for little.
    module = "java.management"
    with zipfile.ZipFile(archive) as sources:
        names = [name for name in sources.namelist() if name.startswith(f"{module}/")]
        sources.extractall(js.directory, names)
    files = [name for name in names if name.endswith(".java") and "module-info" not in name]
    javac = [java.home / "bin/javac", "--patch-module", f"{module}={module}", "-d", "out"]
    js.run("record", "--", *javac, *files)
    stacks = js.load().stacks
    main = {s: n for s, n in stacks.items() if s[0] == "javac"}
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


def test_stacks_are_whole_while_the_jvm_starts(js, java):
    """One of its frames then has a page that the kernel will not copy, and which can be read only
    while the JVM is still starting. So the JVM waits for a recorder that is slow to open it."""
    paused = js.directory / "paused"
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup", "-Xshare:off"]
    command = [java.home / "bin/java", *flags, f"-XX:PauseAtStartupFile={paused}", "-version"]
    recorder = js.start("record", "--unwind", js.unwind, "-F", 4000, "--", *command)
    wait_until(paused.exists)
    wait_until_idle(recorder.pid)
    paused.unlink()
    js.finish(recorder)
    profile = js.load()
    starting = profile.count("Threads::create_vm")
    assert profile.only_complete().count("Threads::create_vm") >= 0.97 * starting > 100


def test_another_kind_of_jvm_is_said_to_be_so(js, one_build):
    """Neither Debian nor conda-forge has OpenJ9, so this only has the function that marks it."""
    (js.directory / "j9.c").write_text(
        "#include <time.h>\nvoid J9_CreateJavaVM(void) { while (clock() < 1e5); }\n"
        "int main(void) { J9_CreateJavaVM(); }"
    )
    profile = js.record(compile_c(js, "java", "j9.c", "-rdynamic"))
    assert "is OpenJ9" in profile.warnings and profile.count("main") > 100
