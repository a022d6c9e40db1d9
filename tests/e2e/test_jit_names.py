"""An address is named by what was there when it was sampled."""

import os
import signal
from pathlib import Path

import pytest
from harness import NOBODY, SLOWNESS, assert_share, child_of, cpu_seconds, state_of, wait_until

SPLIT = {"hot": 0.75, "cold": 0.25}
# A perf map has no times, so each change of name may be off by some milliseconds.
MAP_SLACK = 0.03


@pytest.mark.parametrize("unwind", ["fp", "dwarf", "auto"])
@pytest.mark.parametrize("announce", ["map", "dump"])
def test_known_profile(js, unwind, announce):
    # The dynamic linker has no frame pointers, and must be under 1% of the run.
    profile = js.record_jit(unwind, announce=announce, seconds=SLOWNESS * 1.2)
    profile.assert_shares(SPLIT)
    profile.assert_callers("main", "split", "call", "calls_hot", "hot")
    profile.assert_callers("main", "split", "call", "calls_cold", "cold")
    assert profile.count("[unknown]") == 0
    assert profile.report["stacks"]["complete"] >= 0.99 * profile.total
    assert profile.report["unwind"] in (["bpf", "dwarf"] if unwind == "auto" else [unwind])
    assert profile.function("hot")["kind"] == "jit"


@pytest.mark.parametrize("announce", ["map", "dump"])
@pytest.mark.parametrize("memory", ["memfd", "shared", "flipped", "data"])
def test_kinds_of_memory(js, memory, announce):
    js.drop_privileges()
    profile = js.record_jit(memory=memory, announce=announce, frames="plain")
    profile.assert_shares(SPLIT)
    profile.assert_callers("call", "calls_hot", "hot")


@pytest.mark.parametrize("announce", ["map", "dump", "both"])
@pytest.mark.parametrize("when", ["buffered", "after"])
def test_names_that_come_at_exit(js, when, announce):
    # Longer than the interval between writes, so that samples are on disk before their names.
    profile = js.record_jit(when=when, announce=announce, seconds=1.3)
    profile.assert_shares(SPLIT)
    profile.assert_callers("calls_hot", "hot")
    assert profile.count("[unknown]") == 0


@pytest.mark.parametrize("memory", ["shared", "data"])
def test_code_that_is_gone_when_its_name_comes_keeps_its_rules(js, memory):
    settings = ["announce=map", "when=buffered", "frames=plain", f"memory={memory}", "seconds=1"]
    recorder = js.start("record", "-F", 500, "--unwind", "dwarf", js.program("testjit"), *settings)
    target = child_of(recorder.pid)
    wait_until(lambda: cpu_seconds(target) > 0.8)
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(target) == "Z")
    recorder.send_signal(signal.SIGCONT)
    js.finish(recorder)
    js.load().assert_callers("call", "calls_hot", "hot")


def test_dump_is_found_by_its_magic_number(js):
    js.record_jit(announce="odd-dump").assert_shares(SPLIT)


@pytest.mark.parametrize(
    "announce, when, rounds",
    [("map", "first", 1), ("dump", "first", 20), ("dump", "buffered", 20), ("both", "first", 20)],
)
def test_address_reuse(js, announce, when, rounds):
    profile = js.record_jit(
        scenario="reuse", announce=announce, when=when, count=rounds, seconds=1.3
    )
    slack = MAP_SLACK if announce == "map" else 0.01
    profile.assert_shares({"first": 0.75, "second": 0.25}, slack=slack)
    assert "ambiguous" not in profile.warnings


def test_reuse_in_a_map_written_at_exit_is_reported(js):
    profile = js.record_jit(scenario="reuse", announce="map", when="buffered")
    assert profile.count("second") > 0.9 * profile.total
    assert "ambiguous" in profile.warnings


@pytest.mark.parametrize("when", ["first", "buffered"])
def test_moves(js, when):
    profile = js.record_jit(scenario="move", when=when)
    profile.assert_shares({"mover": 0.5, "[unknown]": 0.25, "newcomer": 0.25})


@pytest.mark.parametrize("announce, shares_file", [("map", 0), ("dump", 0), ("dump", 1)])
def test_fork(js, announce, shares_file):
    profile = js.record_jit(scenario="fork", announce=announce, count=shares_file, seconds=1)
    slack = MAP_SLACK if announce == "map" else 0
    profile.assert_shares({"inherited": 0.25, "in_parent": 0.75}, "testjit", slack)
    profile.assert_shares({"inherited": 0.75, "in_child": 0.25}, "child", slack)
    assert profile.count("in_parent", thread="child") == 0
    assert profile.count("in_child", thread="testjit") == 0


@pytest.mark.parametrize("announce", ["map", "dump"])
def test_exec_starts_afresh(js, announce):
    profile = js.record_jit(scenario="exec", announce=announce)
    profile.assert_shares({"before_exec": 1}, "testjit")
    profile.assert_shares(SPLIT, "exe")


@pytest.mark.parametrize("announce", ["map", "dump"])
def test_unannounced_code_does_not_borrow_its_neighbours_name(js, announce):
    profile = js.record_jit(scenario="neighbour", announce=announce)
    profile.assert_shares({"known": 0.75, "[unknown]": 0.25})
    unnamed = [f for f in profile.report["functions"] if f["module"] == "[anonymous]"]
    assert {function["kind"] for function in unnamed} == {"unknown"}
    assert_share(profile.report["named"], profile.total, 0.75, 0.01)
    assert "perf map or a jitdump" in profile.warnings


def test_unannounced_code_does_not_take_its_successors_name(js):
    js.record_jit(scenario="replaced").assert_shares({"successor": 0.75, "[unknown]": 0.25})


@pytest.mark.parametrize("announce, unit", [("map", "line"), ("dump", "record")])
def test_damage_is_skipped_and_counted(js, announce, unit):
    profile = js.record_jit(scenario="damaged", announce=announce)
    profile.assert_shares({"before": 0.75, "after": 0.25})
    assert f"Skipped 1 malformed {unit}" in profile.warnings


def test_many_functions_make_no_files_and_a_small_profile(js):
    profile = js.record_jit(scenario="many", count=50000)
    assert_share(profile.count("hot"), profile.count("hot") + profile.count("cold"), 0.75)
    assert len(list(js.directory.iterdir())) == 3  # the program, its dump and the profile
    assert (js.directory / "jitscope.data").stat().st_size < 100_000


def test_tiers_share_one_name(js):
    work = js.record_jit(scenario="tiers").function("work")
    assert (work["file"], work["line"]) == ("/app/main.js", 3)
    assert work["self"] > 1200


@pytest.mark.parametrize("announce", ["map", "dump"])
def test_attach_reads_what_was_announced_before(js, announce):
    target = js.spawn(js.program("testjit"), "seconds=100", f"announce={announce}")
    wait_until(lambda: cpu_seconds(target.pid) > 0.05)
    js.run("record", "-F", "4000", "-p", target.pid, "-d", "1")
    assert target.poll() is None
    js.load().assert_shares(SPLIT)
    assert Path(f"/tmp/perf-{target.pid}.map").exists() == (announce == "map")


def record_with_planted_map(js, command):
    script = f'map=/tmp/perf-$$.map; {command}; exec "$0" announce=none seconds=0.2'
    return js.record("sh", "-c", script, js.program("testjit"))


EVERYTHING = "echo '7e0000000000 ffffffff planted' > $map"


def test_map_older_than_the_process_is_ignored(js):
    profile = record_with_planted_map(js, f"{EVERYTHING}; touch -d '1 hour ago' $map")
    assert "stale" in profile.warnings


def test_map_of_another_user_is_refused(js, root_only):
    profile = record_with_planted_map(js, f"{EVERYTHING}; chown {NOBODY} $map")
    assert "was not read" in profile.warnings


def test_fifo_in_place_of_a_map_does_not_block(js):
    assert "regular file" in record_with_planted_map(js, "mkfifo $map").warnings


def test_names_stay_text(js):
    name = os.fsdecode(b'a;b\n\x1b[2J"\\\xff')
    js.run("record", js.program("testjit"), "seconds=0.2", f"hot-name={name}")
    profile = js.load()
    assert profile.function('a;b\n\x1b[2J"\\\ufffd')["self"] > 0
    assert profile.count("calls_hot", 'a:b \\x1b[2J"\\\ufffd') > 0
    text = js.run("report").stdout
    assert "\x1b" not in text and "a;b\\x0a\\x1b[2J" in text


def test_json_has_no_raw_control_characters(js):
    (js.directory / "a.map").write_text("10 8 a\x7fb\x9b2J\xe9\n")
    text = js.run("inspect", "--json", "a.map").stdout
    assert r'"a\u007fb\u009b2J' + "\xe9" in text


def test_symlink_in_place_of_a_map_leads_to_no_deletion(js):
    script = 'echo "10 8 kept" >victim; ln -s "$PWD/victim" /tmp/perf-$$.map; exec node -e 0'
    js.record("sh", "-c", script)
    assert (js.directory / "victim").exists()
