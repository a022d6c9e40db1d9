"""A series of profiles: each stands alone, and together they are the whole."""

import shutil
import struct
import subprocess
from collections import Counter

import pytest
from harness import TESTS, assert_share, need

ROTATE = ["--rotate", 0.25]


def series(js):
    return sorted(js.directory.glob("jitscope.data.*Z"))


def each_part(js):
    return [js.load("-i", path) for path in series(js)]


@pytest.mark.parametrize("announce", ["map", "dump"])
def test_each_file_stands_alone_and_no_sample_is_lost(js, announce):
    whole = js.record_jit(options=ROTATE, announce=announce, seconds=1.2)
    parts = each_part(js)
    assert len(parts) >= 4
    assert sum((part.stacks for part in parts), Counter()) == whole.stacks
    # The program stops after 1.2 s of CPU time.
    assert 0.97 * 4800 <= whole.total + whole.report["skipped"] and whole.report["lost"] == 0
    whole.assert_shares({"hot": 0.75, "cold": 0.25})
    for path, part in zip(series(js), parts):
        assert "incomplete" not in part.warnings and part.count("[unknown]") == 0
        if part.count("hot") >= 300:
            part.assert_callers("main", "split", "call", "calls_hot", "hot")
            assert js.json("annotate", "-i", path, "hot")["versions"][0]["instructions"][0]["text"]
    assert len(js.json("report", "--group-by", "thread")["groups"]) == 1
    assert len(js.json("annotate", "hot")["versions"]) == 1


@pytest.mark.parametrize("announce", ["dump", "both"])
def test_names_stay_right_while_old_code_is_forgotten(js, announce):
    whole = js.record_jit(options=ROTATE, scenario="churn", announce=announce, count=5, seconds=2.5)
    last = -1
    for part in each_part(js):
        numbers = [int(s[-1][4:]) for s in part.stacks if s[-1].startswith("job_")]
        assert min(numbers, default=last) >= last
        last = max(numbers, default=last)
    jobs = sum(count for stack, count in whole.stacks.items() if stack[-1].startswith("job_"))
    assert_share(jobs, jobs + whole.count("steady"), 0.75, slack=0.03)
    assert whole.count("[unknown]") <= 0.002 * whole.total


def test_java_keeps_its_names_and_lines(js):
    need("java", "javac")
    js.finish(js.spawn("javac", "-d", ".", TESTS / "programs/Work.java"))
    js.record("java", "example.Work", "split", 1.5, options=["--rotate", 0.4])
    hot = [(path, part.count("example.Work.hot")) for path, part in zip(series(js), each_part(js))]
    late = [path for path, count in hot if count > 200][1:]
    assert late
    for path in late:
        profile = js.load("-i", path)
        assert profile.only_complete().count("example.Work.main") >= 0.97 * profile.count(
            "example.Work.hot"
        )
        groups = js.json(
            "report", "-i", path, "--group-by", "line", "--function", "example.Work.hot"
        )["groups"]
        assert groups[0]["file"].endswith("Work.java")


def test_a_wait_goes_on_through_several_files(js):
    js.record(js.program("native"), "naps", 1.4, 1, options=["--wall", *ROTATE])
    asleep = [part.count("naps", "rests") for part in each_part(js)]
    assert sum(count > 0 for count in asleep) >= 3
    assert sum(asleep) >= 0.97 * 0.75 * 1.4 * 4000


def decompressed(path):
    """Reports show only what was sampled, so this reads the chunks of docs/file-format.md."""
    data, frames, offset = path.read_bytes(), b"", 16
    while offset < len(data):
        (size,) = struct.unpack_from("<I", data, offset)
        frames += data[offset + 16 : offset + 16 + size]
        offset += 16 + size
    return subprocess.run(["zstd", "-d"], input=frames, capture_output=True, check=True).stdout


def test_later_files_forget_programs_that_have_exited(js):
    need("zstd")
    brief = [shutil.copy(js.program("castor"), js.directory / f"brief-{n}-") for n in range(12)]
    # The first comes back when it has been forgotten.
    lines = [*(f"{path} 0.02" for path in brief), f"{js.program('pollux')} 0.8", f"{brief[0]} 0.1"]
    (js.directory / "script").write_text("\n".join(lines))
    js.record("sh", "script", options=ROTATE).assert_callers("main", "castor")
    contents = [decompressed(path) for path in series(js)]
    for path in brief[1:]:
        assert any(bytes(path) in each for each in contents) and bytes(path) not in contents[-1]
    js.load("-i", *series(js)[-3:]).assert_callers("main", "castor")


def test_only_the_newest_are_kept(js):
    earlier_run, bystander = "jitscope.data.20200101T000000.000Z", "jitscope.data.notes"
    for name in earlier_run, bystander:
        (js.directory / name).write_text("")
    js.record_jit(options=["--rotate", 0.1, "--keep", 2], seconds=0.8)
    assert len(series(js)) == 2 and series(js)[0].name != earlier_run
    assert (js.directory / bystander).exists()
    assert "next: jitscope report -i jitscope.data.*Z" in js.recording.stderr


def test_views_take_several_files_in_every_spelling(js):
    counts = []
    for name, program in ("a", "castor"), ("b", "pollux"):
        counts.append(js.record(js.program(program), 0.1).total)
        shutil.move(js.directory / "jitscope.data", js.directory / f"{name}.data")
    for words in ["-i", "a.data", "-i", "b.data"], ["-i", "a.data", "b.data"], ["-i", "?.data"]:
        profile = js.load(*words)
        assert profile.total == sum(counts)
        profile.assert_callers("main", "castor")
        profile.assert_callers("main", "pollux")
    assert js.json("annotate", "-i", "a.data", "b.data", "pollux")["name"] == "pollux"
    assert js.json("annotate", "-i", "a.data", "b.data")["name"] in ("castor", "pollux")
    assert "cannot read c.data" in js.run("report", "-i", "a.data", "c.data", status=1).stderr


@pytest.mark.parametrize(
    "options, message",
    [
        (["--keep", 3], "Add --rotate"),
        (["--rotate", 0.01], "at least"),
        (["--rotate", 1, "-o", "/dev/null"], "series"),
    ],
)
def test_misuse(js, options, message):
    assert message in js.run("record", *options, "true", status=125).stderr
