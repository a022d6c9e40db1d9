"""The headline, and each warning's remedy, applied as the warning words it."""

import base64
import gzip
import os
import re
import shutil
import signal

import pytest
from harness import TESTS, child_of, cpu_seconds, remedy, wait_until
from runtimes import conda, debian, python, ruby
from test_bpf import need_bpf

UNSEEN = "show none of the program's functions"
FIXTURE = TESTS / "fixtures/version1.data"


def reach(profile, name):
    (runtime,) = profile.report["runtimes"]
    assert runtime["name"] == name
    return runtime["language"] / runtime["samples"]


def assert_cured(profile, name, function="hot"):
    assert profile.count(function) > 100, profile.warnings
    assert reach(profile, name) > 0
    assert not re.search("cannot announce|does not announce", profile.warnings)


def write(js, name, text):
    (js.directory / name).write_text(text)
    return name


def test_every_headline_says_that_no_function_of_the_program_was_seen(js):
    profile = js.record(debian("php"), js.program("split.php"), 0.2, unwind="fp")
    assert reach(profile, "PHP") == 0
    assert profile.report["runtimes"][0]["samples"] > 0.9 * profile.total
    headline = "0.0% of PHP's time reached language frames"
    assert f"({headline}; " in js.recording.stderr
    assert f"Health: {headline}; " in js.run("report").stdout
    page = js.run("export", "--format", "html").stdout
    summary = re.search('id="data-summary">(.*?)<', page)[1]
    assert headline.encode() in gzip.decompress(base64.b64decode(summary))


def test_the_headline_leaves_other_programs_time_out(js):
    script = f'"$0" split 0.3; {python()} -S {js.program("split.py")} 0.3'
    profile = js.record("sh", "-c", script, js.program("native"))
    (runtime,) = profile.report["runtimes"]
    in_python = sum(n for stack, n in profile.stacks.items() if stack[0].startswith("python"))
    assert 0.9 * in_python < runtime["samples"] <= in_python
    assert profile.count("drive") <= runtime["language"] < runtime["samples"]
    assert UNSEEN not in profile.warnings

    assert js.load("--process", "native").report["runtimes"] == []
    assert "language" not in js.run("report", "--functions", "--process", "native").stdout


def test_a_native_headline_has_no_language_frames(js):
    assert js.record(js.program("native"), "split", 0.1).report["runtimes"] == []
    assert "language" not in js.recording.stderr + js.run("report").stdout


@pytest.mark.parametrize("name", ["Python", "PHP"])
def test_a_runtime_whose_stack_is_not_read(js, one_build, root_only, name):
    need_bpf(js)
    program, script = (python(), "split.py") if name == "Python" else (debian("php"), "split.php")
    command = [program, js.program(script), 0.2]
    flags = remedy(js.record(*command, unwind="fp"), UNSEEN)
    assert_cured(js.record(*command, options=flags), name)


def test_buns_interpreted_functions(js, one_build):
    source = (
        "function outer() { let x = 1; for (let i = 0; i < 40; i++) x += inner(); return x; }\n"
    )
    source += "function inner() { return JSON.stringify(Array(1e5).fill(0.1)).length; }\nouter();"
    source += f"require('{js.program('bun_threads.js')}')();"
    command = [conda("bun", "bin/bun"), write(js, "few.js", source)]
    profile = js.record(*command)
    assert profile.count("outer") == 0 and "debug symbols" not in profile.warnings
    (setting,) = remedy(profile, "Bun's own code")
    assert js.record("env", setting, *command).count("outer") > 50


@pytest.mark.parametrize(
    "problem, command, options, choice",
    [
        ("frame limit", ["native_fp", "deep", 0.1, 1000], ["--unwind", "fp"], 0),
        ("without frame pointers", ["native", "split", 0.1], ["--unwind", "fp"], 0),
        (
            "larger than",
            ["native", "deep", 0.1, 200],
            ["--unwind", "dwarf", "--stack-size", 1024],
            0,
        ),
        ("bytes copied|never touched", ["native_fp", "huge_frame", 0.4], ["--unwind", "dwarf"], 0),
        ("bytes copied|never touched", ["native_fp", "huge_frame", 0.1], ["--unwind", "dwarf"], 1),
    ],
)
def test_the_option_that_mends_a_stack(js, root_only, problem, command, options, choice):
    command = [js.program(command[0]), *command[1:]]
    profile = js.record(*command, options=options)
    assert profile.count_incomplete("hot") == profile.count("hot")
    cure = remedy(profile, re.search(problem, profile.warnings)[0], choice)
    profile = js.record(*command, options=[*options, *cure])
    assert profile.count_incomplete("hot") < 0.25 * profile.count("hot")


def test_a_higher_rate_finds_a_brief_program(js, one_build):
    command = [js.program("native"), "split", 0.02]
    assert "or raise -F" in js.record(*command, options=["-F", 2]).warnings
    assert "no samples" not in js.record(*command).warnings


def test_small_shortfalls_share_one_line(js):
    native, jit = js.program("native"), js.program("testjit")
    script = f"{jit} announce=none frames=opaque seconds=0.003; {native} split 0.8"
    profile = js.record("sh", "-c", script)
    unnamed, broken = profile.total - profile.report["named"], profile.report["stacks"]["broken"]
    assert 0 < unnamed and 0 < broken
    text = js.run("report", "--functions").stdout
    (line,) = re.findall("^  - .*", text, re.M)
    assert re.search(r"\d+ samples? unnamed, .*\d+ broken", line)
    assert not re.search("nothing announced|neither unwind data", text + js.recording.stderr)


def test_a_recording_counts_once_under_any_name(js):
    shutil.copy(FIXTURE, js.directory / "a")
    shutil.copy(FIXTURE, js.directory / "copy")
    (js.directory / "link").symlink_to("a")
    (js.directory / "cut").write_bytes(FIXTURE.read_bytes()[:-9])
    alone = js.load("-i", "a")
    for other in "a", "./a", "link", "copy", "cut":
        both = js.load("-i", "a", other)
        assert both.stacks == alone.stacks
        assert f"a and {other} hold the same recording" in both.warnings


def record_split(js, name, *options):
    js.run("record", "-o", name, "-F", 4000, *options, js.program("native"), "split", 0.2)


def assert_refused(js, doubt, *arguments):
    result = js.run("diff", "--threshold", 5, *arguments, status=3)
    assert doubt in result.stderr and "no verdict" in result.stderr
    assert "regression" not in result.stderr
    assert doubt in js.run("diff", *arguments).stderr
    data = js.json("diff", *arguments)
    assert not data["comparable"] and any(doubt in each for each in data["warnings"])


def test_diff_gives_no_verdict_on_an_incomplete_profile(js):
    whole = FIXTURE.read_bytes()
    (js.directory / "cut").write_bytes(whole[:-9])
    (js.directory / "damaged").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    (js.directory / "stub").write_bytes(whole[:20])
    assert_refused(js, "new profile is incomplete", FIXTURE, "cut")
    assert_refused(js, "old profile is incomplete", "damaged", FIXTURE)
    assert "cut short" in js.run("diff", "--threshold", 5, FIXTURE, "stub", status=1).stderr
    assert js.run("diff", "--threshold", 5, FIXTURE, FIXTURE).stderr == ""
    assert js.json("diff", FIXTURE, FIXTURE)["comparable"]


def test_diff_gives_no_verdict_on_a_killed_recording(js, one_build):
    record_split(js, "old")
    recorder = js.start("record", "-o", "new", js.program("native"), "split", 100)
    target = child_of(recorder.pid)
    wait_until(lambda: '"hot"' in js.start("report", "-i", "new", "--json").communicate()[0])
    recorder.kill()
    os.kill(target, signal.SIGKILL)
    assert_refused(js, "new profile is incomplete", "old", "new")


def test_diff_gives_no_verdict_when_many_samples_were_lost(js, one_build):
    def record_with_a_stall(rate):
        options = ["-o", "new", "-F", rate, "--unwind", "dwarf"]
        recorder = js.start("record", *options, js.program("native"), "split", 0.6)
        target = child_of(recorder.pid)
        wait_until(lambda: cpu_seconds(target) > 0.05)
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: cpu_seconds(target) > 0.5)
        recorder.send_signal(signal.SIGCONT)
        js.finish(recorder)

    record_split(js, "old")
    record_with_a_stall(4000)
    assert_refused(js, "new profile lost", "old", "new")
    assert "Lower -F" in js.load("-i", "new").warnings
    record_with_a_stall(50)
    assert js.json("diff", "old", "new")["comparable"] and js.load("-i", "new").report["lost"] == 0


def test_diff_gives_no_verdict_on_profiles_that_were_recorded_differently(js):
    record_split(js, "old")
    record_split(js, "wall", "--wall")
    assert_refused(js, "Add --on-cpu", "old", "wall")
    assert js.json("diff", "--on-cpu", "old", "wall")["comparable"]
    record_split(js, "fp", "--unwind", "fp")
    assert_refused(js, "Leave out --total", "--total", "old", "fp")
    assert js.json("diff", "old", "fp")["comparable"]
    js.run("record", "-o", "faults", "-e", "page-faults", js.program("native"), "faults_pages", 0.1)
    assert_refused(js, "different events", "old", "faults")
    js.run("record", "-o", "nameless", js.program("testjit"), "announce=none", "seconds=0.1")
    assert_refused(js, "functions cannot be matched", "old", "nameless")


def test_diff_gives_no_verdict_when_one_profile_lacks_the_programs_functions(js, one_build):
    command = [ruby(), js.program("split.rb"), 0.3]
    js.run("record", "-o", "old", *command)
    js.run("record", "-o", "new", "--unwind", "fp", *command)
    assert_refused(js, "new profile has none of the Ruby functions", "old", "new")


def test_diff_gives_no_verdict_when_one_profile_lacks_the_kernel(js, root_only, one_build):
    command = [js.program("native"), "faults_pages", 0.2]
    js.run("record", "-o", "old", *command)
    (js.directory / "old").chmod(0o644)
    js.drop_privileges()
    if "kernel was left out" not in js.run("record", "-o", "new", *command).stderr:
        pytest.skip("every user may sample the kernel here")
    assert_refused(js, "new profile leaves out the kernel", "old", "new")


def test_idle_threads_are_not_a_runtimes_time(js, root_only):
    script = "while (process.cpuUsage().user < 6e5);"
    (runtime,) = js.record("node", "-e", script, options=["--wall"]).report["runtimes"]
    assert runtime["language"] > 0.5 * runtime["samples"]
