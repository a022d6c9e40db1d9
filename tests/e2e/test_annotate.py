"""Where in a function its samples fell, from the profile alone."""

import os
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import assert_share, child_of, cpu_seconds, line_of, need, wait_until
from nodes import NODE

SOURCE = "".join(f"\tstatement {number}\n" for number in range(1, 40))


def instructions(js, *arguments):
    return js.json("annotate", *arguments)["versions"][0]["instructions"]


def samples_by_line(versions):
    lines = Counter()
    for version in versions:
        assert version["samples"] == sum(each["samples"] for each in version["instructions"])
        for instruction in version["instructions"]:
            lines[instruction["line"]] += instruction["samples"]
    return lines


def record_loops(js, options=(), **settings):
    source = js.directory / "program.toy"
    source.write_text(SOURCE)
    js.record_jit(
        options=options, **{"scenario": "loops", "lines": "true", "source": source, **settings}
    )
    return source


@pytest.mark.parametrize("unwind_data", ["none", "jitlink"])
@pytest.mark.parametrize("lines", ["true", "shifted"])
def test_two_loops_by_line_and_by_instruction(js, lines, unwind_data):
    source = record_loops(js, lines=lines, unwind_data=unwind_data, seconds=1)
    for leftover in [source, *js.directory.glob("jit-*.dump")]:
        leftover.unlink()
    result = js.json("annotate")
    assert result["name"] == "two_loops"
    (version,) = result["versions"]
    by_line = samples_by_line([version])
    assert_share(by_line[11], version["samples"], 0.75)
    assert_share(by_line[12], version["samples"], 0.25)

    listed = version["instructions"]
    data = [each["text"] for each in listed].index(".byte 0x06, 0x07, 0x06")
    assert_share(sum(each["samples"] for each in listed[:data]), version["samples"], 0.75)
    assert listed[data + 1]["text"] == "mov rdi, rsi"
    assert [each["line"] for each in listed if "imul" in each["text"]] == [11] * 4 + [12] * 4
    assert {each["file"] for each in listed} == {str(source)}
    assert len("".join(each["bytes"] for each in listed)) == 2 * version["size"]


@pytest.mark.parametrize(
    "announce, when", [("map", "first"), ("map", "buffered"), ("zeroed-dump", "first")]
)
def test_bytes_come_from_the_live_process(js, announce, when):
    js.drop_privileges()
    record_loops(js, seconds=0.1)
    expected = [each["bytes"] for each in instructions(js)]
    record_loops(js, announce=announce, when=when)
    assert [each["bytes"] for each in instructions(js)] == expected


def test_missing_bytes_are_explained(js):
    need("perf")
    command = [js.program("testjit"), "announce=none", "seconds=0.2"]
    js.finish(
        js.spawn(
            "perf",
            "record",
            "-N",
            "-e",
            "cpu-clock:u",
            "--no-bpf-event",
            "-o",
            "perf.data",
            *command,
        )
    )
    js.run("import", "perf.data")
    assert "No machine code: nothing says where" in js.run("annotate", "[unknown]").stdout


def test_kernel_code_shows_its_sampled_addresses(js, root_only):
    profile = js.record(js.program("native"), "faults_pages", 0.3)
    hottest = next(each for each in profile.report["functions"] if each["kind"] == "kernel")
    version = js.json("annotate", hottest["name"])["versions"][0]
    assert "kernel" in version["problem"] and version["instructions"][0]["bytes"] is None
    assert sum(samples_by_line([version]).values()) > 0


def test_text_draws_loops_folds_cold_code_and_shows_source(js):
    js.drop_privileges()  # or the kernel's interrupts would show as callees of the loop
    record_loops(js)
    text = js.run("annotate").stdout
    assert re.search(r"program.toy:11  statement 11\n.*\+0x3b  ,> +imul rax, rax\n", text)
    assert re.search(r"`- +jnz \+0x3b\n", text)
    assert "cold instructions" in text and "push rbp" not in text
    assert "push %rbp" in js.run("annotate", "--full", "--syntax", "att").stdout
    by_line = js.run("annotate", "--lines").stdout
    assert re.search(r"[67]\d\.\d% +11      statement 11\n", by_line) and "imul" not in by_line
    assert "statement 30" not in by_line


@pytest.mark.parametrize("announce", ["dump", "map"])
def test_call_is_named_and_has_the_time_below_it(js, announce):
    record_loops(js, announce=announce)
    (call,) = [each for each in instructions(js, "calls_loops") if each["callee_samples"] > 100]
    assert call["text"] == "call two_loops"


def test_callers_line_is_that_of_its_call(js):
    record_loops(js)
    groups = js.json("report", "--group-by", "line")["groups"]
    hot = {(each["function"], each["line"]) for each in groups if each["total"] > 100}
    assert {line for line in hot if "loops" in line[0] and line[0] != "loops"} == {
        ("calls_loops", 11),
        ("two_loops", 11),
        ("two_loops", 12),
    }


def test_each_compilation_is_shown_apart(js):
    js.record_jit(scenario="tiers")
    first, second = js.json("annotate", "work")["versions"]
    assert (first["tier"], second["tier"]) == ("turbofan", "sparkplug")
    assert_share(first["samples"], first["samples"] + second["samples"], 0.75)
    tiers = js.json("report", "--group-by", "tier")["groups"]
    assert [(each["name"], each["self"]) for each in tiers[:2]] == [
        ("turbofan", first["samples"]),
        ("sparkplug", second["samples"]),
    ]


def test_moved_code_stays_one_compilation(js):
    profile = js.record_jit(scenario="move")
    (version,) = js.json("annotate", "mover")["versions"]
    assert version["samples"] == profile.function("mover")["self"]


def test_choosing_the_function(js):
    js.record_jit()
    assert js.json("annotate", "cold")["other_matches"] == []
    result = js.json("annotate", "ot")
    assert result["name"] == "hot" and "calls_hot" in result["other_matches"]
    assert "Also matching" in js.run("annotate", "ot").stdout
    assert "no sampled function matches" in js.run("annotate", "nonsense", status=1).stderr


def test_source_that_moved_or_changed(js):
    source = record_loops(js, seconds=0.1)
    assert js.run("annotate").stderr == ""
    (js.directory / "elsewhere").mkdir()
    moved = source.rename(js.directory / "elsewhere/program.toy")
    result = js.run("annotate", "--lines")
    assert "program.toy:11" in result.stdout and "--path-map" in result.stderr

    mapping = f"--path-map={js.directory}=elsewhere"
    result = js.run("annotate", mapping)
    assert "statement 11" in result.stdout and result.stderr == ""
    moved.write_text(SOURCE.replace("statement 11", "\x1b[2Jstateme"))
    result = js.run("annotate", mapping)
    assert "has changed" in result.stderr and "\\x1b[2J" in result.stdout


def test_embedded_source(js):
    record_loops(js, options=["--embed-source"], seconds=0.1).write_text("something else")
    result = js.run("annotate")
    assert "statement 11" in result.stdout and result.stderr == ""


def test_source_that_the_target_may_not_read_is_not_embedded(js, root_only):
    secret = js.directory / "secret"
    secret.write_text(SOURCE)
    secret.chmod(0o600)
    command = [js.program("testjit"), "scenario=loops", "lines=true", f"source={secret}"]
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    js.record(*as_nobody, *command, "seconds=0.2", options=["--embed-source"])
    secret.unlink()
    text = js.run("annotate").stdout
    assert "secret:11" in text and "statement" not in text


def assert_hot_line(js, script):
    result = js.json("annotate")
    assert result["name"] == "spin"
    by_line = samples_by_line(result["versions"])
    assert by_line[line_of(script, "// HOT")] >= 0.95 * sum(by_line.values())
    assert script in {each["file"] for each in result["versions"][0]["instructions"]}


@pytest.mark.parametrize("name", ["a.js", "a module with a long name.cjs"])
def test_hot_loop_in_node(js, name):
    need(NODE)
    script = shutil.copy(js.program("loop.js"), str(js.directory / name))
    js.record(NODE, script, 1, options=["-F", "999"])
    assert_hot_line(js, script)


def test_lines_survive_when_node_is_killed_with_its_dump_unflushed(js):
    need(NODE)
    script = js.program("loop.js")
    recorder = js.start("record", "--", NODE, script, 100)
    node = child_of(recorder.pid)
    wait_until(lambda: cpu_seconds(node) > 1.2)
    os.kill(node, signal.SIGKILL)
    js.finish(recorder, 128 + signal.SIGKILL)
    assert_hot_line(js, script)


def test_native_code_without_debug_info(js):
    js.record(js.program("native"), "calls_library", 0.3, options=["--no-debug-info"])
    Path(js.program("native")).unlink()
    listed = instructions(js, "calls_library")
    assert "call labs@plt" in [each["text"] for each in listed]
    assert {each["line"] for each in listed} == {None}
