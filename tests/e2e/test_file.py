"""The profile stands alone, and survives what happens to its recorder."""

import os
import resource
import shutil
import signal
import struct
import time
import zlib

import pytest
from harness import TESTS, child_of, cpu_seconds, wait_until


def chunk_offsets(data):
    """Where each chunk starts, and the last one ends."""
    offsets = [16]
    while offsets[-1] < len(data):
        offsets.append(offsets[-1] + 16 + struct.unpack_from("<I", data, offsets[-1])[0])
    return offsets


def test_version_1_fixture_opens_whole(js):
    fixture = TESTS / "fixtures/version1.data"
    folded = js.run("export", "--format", "folded", "-i", fixture).stdout
    assert folded == (TESTS / "fixtures/version1.folded").read_text()
    report = js.json("report", "-i", fixture)
    assert (report["frequency"], report["unwind"], report["warnings"]) == (200, "dwarf", [])
    assert len(js.json("annotate", "-i", fixture, "first")["versions"]) == 3
    text = js.run("annotate", "-i", fixture, "first").stdout
    assert "program.toy:11  statement 11" in text and "imul rax, rax" in text


def test_profile_opens_after_everything_else_is_gone(js):
    before = js.record_jit()
    shutil.rmtree(js.directory / "bin")
    for dump in js.directory.glob("jit-*.dump"):
        dump.unlink()
    assert js.load().stacks == before.stacks


def test_profile_is_small_and_holds_no_stack_memory(js):
    js.environment["SECRET"] = "hunter2-on-the-stack"
    profile = js.record_jit(seconds=1)
    data = (js.directory / "jitscope.data").read_bytes()
    assert len(data) <= 16 * profile.total
    offsets = chunk_offsets(data)
    frames = b"".join(data[start + 16 : end] for start, end in zip(offsets, offsets[1:]))
    content = js.spawn("zstd", "-d", text=False, errors=None).communicate(frames)[0]
    assert b"calls_hot" in content and b"hunter2" not in content


def test_killed_recorder_loses_at_most_two_seconds(js):
    recorder = js.start("record", js.program("testjit"), "seconds=100")
    target = child_of(recorder.pid)
    wait_until(lambda: cpu_seconds(target) > 0.5)
    early_cpu_time = cpu_seconds(target)
    time.sleep(2)
    recorder.kill()
    recorder.wait()
    os.kill(target, signal.SIGKILL)  # which fails if the recorder took it along
    profile = js.load()
    assert profile.count("hot") + profile.count("cold") >= 0.95 * 999 * early_cpu_time
    assert "incomplete" in profile.warnings


def test_full_disk_keeps_the_start_and_spares_the_command(js):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (24000, 24000))

    script = '"$0" split 4; echo finished'
    arguments = ["record", "-F", "4000", "sh", "-c", script, js.program("native")]
    result = js.run(*arguments, status=125, preexec_fn=limit)
    assert result.stdout == "finished\n"
    assert "cannot write jitscope.data" in result.stderr and "Free some space" in result.stderr
    profile = js.load()
    profile.assert_shares({"hot": 0.75, "cold": 0.25})
    assert "incomplete" in profile.warnings


def newer(data):
    header = data[:8] + struct.pack("<I", 2)
    return header + struct.pack("<I", zlib.crc32(header)) + data[16:]


def flip(data, offset):
    return data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]


@pytest.mark.parametrize(
    "change, message",
    [
        (newer, "format version 2, which is newer"),
        (lambda data: flip(data, 40), "damaged at byte 16"),
        (lambda data: data[:20], "cut short"),
        (lambda data: b"", "is empty"),
        (lambda data: b"PERFILE2" + data, "written by perf"),
        (lambda data: b"hello", "not a jitscope profile"),
    ],
)
def test_unreadable_file_gets_a_clear_message(js, change, message):
    (js.directory / "jitscope.data").write_bytes(
        change((TESTS / "fixtures/version1.data").read_bytes())
    )
    result = js.run("report", status=1)
    assert message in result.stderr and result.stdout == ""


def test_damage_in_the_middle_keeps_what_came_before(js):
    data = (TESTS / "fixtures/version1.data").read_bytes()
    (js.directory / "jitscope.data").write_bytes(flip(data, chunk_offsets(data)[2] + 20))
    profile = js.load()
    assert 0 < profile.total < js.load("-i", TESTS / "fixtures/version1.data").total
    assert "damaged at byte" in profile.warnings
