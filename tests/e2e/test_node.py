"""The Node on the PATH, as it is and with --setup."""

import json
import os
import signal

import pytest
from harness import assert_share, child_of, cpu_seconds, need, wait_until
from nodes import NODE

both_ways = pytest.mark.parametrize("setup", [[], ["--setup"]], ids=["unchanged", "set-up"])


@pytest.fixture(autouse=True)
def node_is_installed():
    need(NODE)


def assert_split(profile):
    hot, cold = profile.count("hot"), profile.count("cold")
    # Each is also compiled, and runs slowly for a moment before that.
    assert_share(hot, hot + cold, 0.75, slack=0.01)
    profile.assert_callers("callsHot", "hot")
    profile.assert_callers("callsCold", "cold")
    # V8 compiles `drive` after about a second, and what is new just before the exit cannot be read.
    assert profile.count("drive", "callsHot", "hot") >= 0.94 * hot


@pytest.mark.parametrize(
    "unwind, setup", [("fp", ["--setup"]), ("dwarf", []), ("dwarf", ["--setup"])]
)
def test_functions_are_named_under_their_true_callers(js, unwind, setup):
    profile = js.record(NODE, js.program("split.js"), 1, unwind=unwind, options=setup)
    # Before they are optimised, the two call code that has no frame pointers.
    assert_split(profile.stopping_in("hot", "cold") if unwind == "fp" else profile)
    assert profile.count("[unknown]") <= 0.01 * profile.count("hot")
    hot = profile.function("hot")
    assert (hot["kind"], hot["file"], hot["line"]) == ("jit", "/generated/split.js", 2)
    assert js.leftovers() == []
    if unwind == "dwarf":
        assert profile.report["stacks"]["complete"] >= 0.99 * profile.total


@both_ways
def test_interpreted_functions_are_frames_too(js, setup):
    flags = ["--no-opt", "--no-sparkplug", "--no-maglev"]  # Node 18 refuses the last
    flags = [flag for flag in flags if js.spawn(NODE, flag, "-e", "0").wait() == 0]
    profile = js.record(NODE, *flags, js.program("split.js"), 1, options=setup)
    assert profile.function("hot")["kind"] == "interpreted"
    assert profile.count("callsHot", "hot") >= 0.98 * profile.count("callsHot") > 1000


@both_ways
def test_without_root(js, setup):
    js.drop_privileges()
    assert_split(js.record(NODE, js.program("split.js"), 1, options=["-F", "999", *setup]))
    assert js.leftovers() == []


@both_ways
def test_npm_test(js, setup):
    need("npm")
    (js.directory / "sub").mkdir()
    script = f"cd sub && {NODE} {js.program('split.js')} 1"
    (js.directory / "package.json").write_text(json.dumps({"scripts": {"test": script}}))
    assert_split(
        js.record("npm", "--offline", "--no-update-notifier", "test", options=["-F", "999", *setup])
    )
    assert js.leftovers() == []


@both_ways
def test_workers_and_children_leave_nothing(js, setup):
    (js.directory / "sub").mkdir()
    script = f"""
        process.chdir('sub');
        new (require('worker_threads').Worker)({js.program('split.js')!r}, {{argv: [1]}});
        require('child_process').execFileSync(process.execPath, ['-e', '0']);"""
    assert_split(js.record(NODE, "-e", script, options=["-F", "999", *setup]))
    assert js.leftovers() == []


def test_users_node_options_are_kept(js):
    js.environment["NODE_OPTIONS"] = "--title=mine"
    js.record(NODE, "-p", "process.title", options=["--setup"])
    assert js.recording.stdout == "mine\n"


@pytest.mark.parametrize(
    "variable, arguments, kept",
    [
        ("--perf-basic-prof", [], ["isolate", "perf"]),
        ("", ["--perf_prof"], ["isolate", "jit"]),
        ("", ["--prof"], ["isolate"]),
    ],
)
def test_files_that_the_user_asked_for_are_left(js, variable, arguments, kept):
    js.environment["NODE_OPTIONS"] = variable
    js.record(
        NODE, *arguments, js.program("split.js"), 0.1, "--log-level=debug", options=["--setup"]
    )
    assert js.leftovers() == kept


@both_ways
def test_names_survive_a_kill(js, setup):
    recorder = js.start("record", *setup, "--", NODE, js.program("split.js"), 100)
    node = child_of(recorder.pid)
    wait_until(lambda: cpu_seconds(node) > 1.2)
    os.kill(node, signal.SIGKILL)
    js.finish(recorder, 128 + signal.SIGKILL)
    profile = js.load()
    assert_split(profile)
    assert "middle of" not in profile.warnings
    assert js.leftovers() == []


def test_set_up_in_a_read_only_directory_does_no_harm(js):
    js.drop_privileges()
    output = ["-o", js.directory / "jitscope.data", "-F", "999", "--setup"]
    assert_split(js.record(NODE, js.program("split.js"), 1, options=output, cwd="/"))
    assert js.recording.stdout == ""
    assert js.leftovers() == []

    profile = js.record("env", NODE, js.program("split.js"), 0.2, options=output, cwd="/")
    assert js.recording.stdout == ""
    assert profile.count("callsHot", "hot") > 50


def test_no_setup_leaves_the_environment_alone(js):
    js.record(NODE, "-p", "process.env.NODE_OPTIONS", options=["--no-setup"])
    assert js.recording.stdout == "undefined\n"


@pytest.mark.parametrize("announces", [True, False])
def test_attach(js, announces):
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"] if announces else []
    node = js.spawn(NODE, *flags, js.program("split.js"), 100)
    wait_until(lambda: cpu_seconds(node.pid) > 0.4)
    js.run("record", "-F", "4000", "-p", node.pid, "-d", "1")
    profile = js.load()
    assert_split(profile)
    assert js.leftovers() == (["isolate", "perf"] if announces else [])


@pytest.mark.parametrize("flags", [[], ["--cpu-prof"]])
def test_the_flag_that_hangs_nodes_own_profiler_is_left_off(js, flags):
    script = """function slow() { while (process.cpuUsage().user < 4e5); }
        slow(); console.log(process.env.NODE_OPTIONS)"""
    command = [NODE, "--no-opt", "--no-sparkplug", *flags, "-e", script]
    assert js.record(*command, options=["--setup"]).count("slow") > 100
    assert ("--no-interpreted-frames" in js.recording.stdout) == bool(flags)
    assert len(list(js.directory.glob("*.cpuprofile"))) == len(flags)
    assert js.leftovers() == []
