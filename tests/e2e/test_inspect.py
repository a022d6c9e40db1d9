import struct

import pytest
from harness import TESTS

SAMPLES = TESTS.parents[1] / "shared/samples"
CODE = b"\x90" * 0x7F + b"\xc3"
START = 0x10000


def header(version=1, flags=0, reserved=0):
    return struct.pack("<6I2Q", 0x4A695444, version, 40, 62, reserved, 7, 1, flags)


def record(kind, body, time=100):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def load(address=START, index=1, name=b"work", code=CODE, size=len(CODE), time=100):
    fields = struct.pack("<2I4Q", 7, 7, address, address, size, index)
    return record(0, fields + name + b"\0" + code, time)


def debug(entries=((0, 1), (0x20, 2), (0x80, 2)), address=START, path=b"a.toy", count=None):
    body = struct.pack("<2Q", address, len(entries) if count is None else count)
    for offset, line in entries:
        body += struct.pack("<Q2I", address + offset, line, 0) + path + b"\0"
    return record(2, body + bytes(-len(body) % 8))


def move(index=1, size=len(CODE)):
    return record(1, struct.pack("<2I5Q", 7, 7, 0x20000, START, 0x20000, size, index))


def unwind(header_first=False, distance=len(CODE), is_mapped=True):
    frames = struct.pack("<2I", 20, 0) + b"\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
    frames += struct.pack("<2IiI4x", 16, 28, -distance - 32, len(CODE)) + bytes(4)
    table = b"\1\x1b\3\x3b" + bytes(16)
    data = table + frames if header_first else frames + table
    return record(4, struct.pack("<3Q", len(data), 20, len(data) * is_mapped) + data)


def inspect(js, data, status):
    (js.directory / "input").write_bytes(data)
    return js.json("inspect", "input", status=status)


def problems(result):
    return [(problem["kind"], problem["offset"]) for problem in result["problems"]]


def test_sound_dump(js):
    result = inspect(js, header() + debug() + unwind() + load() + move() + record(3, b""), 0)
    (function,) = result["functions"]
    assert (result["format"], result["problems"]) == ("jitdump", [])
    assert (function["name"], function["address"], function["size"]) == ("work", "0x10000", 128)
    assert function["lines"][1] == {"address": "0x10020", "file": "a.toy", "line": 2, "inlined": []}
    assert function["unwind"] is True
    assert "1 function, 1 with lines, 1 with unwind rules; 0" in js.run("inspect", "input").stdout


OTHER = load(START + 0x1000, index=2)
# In each, the problem lies at the start of the second part.
FAULTS = {
    "padded-load": (b"", load(code=CODE + bytes(3))),
    "no-code": (b"", load(code=b"")),
    "zero-code": (b"", load(code=bytes(len(CODE)))),
    "no-name": (b"", load(name=b"")),
    "repeated-index": (load(), load(START + 0x1000)),
    "clock": (b"", load(time=1_700_000_000 * 10**9)),
    "time-order": (load(time=101), OTHER),
    "unknown-record": (b"", record(9, b"new") + load()),
    "after-close": (record(3, b""), load()),
    "torn": (load(), OTHER[:-1]),
    "damage": (load(), b"these are not the bytes of a record" + OTHER),
    "unknown-move": (load(), move(index=5)),
    "resizing-move": (load(), move(size=4)),
    "unused-record": (load(), debug()),
    "shifted-lines": (b"", debug([(0x40, 1), (0xC0, 1)]) + load()),
    "unclosed-lines": (b"", debug([(0, 1)]) + load()),
    "line-outside": (b"", debug([(-50, 1), (0x80, 1)]) + load()),
    "line-order": (b"", debug([(8, 1), (0, 2), (0x80, 1)]) + load()),
    "blank-line": (b"", debug([(0, 0), (0x80, 1)]) + load()),
    "missing-lines": (b"", debug(count=4) + load()),
    "unwind-layout": (b"", unwind(header_first=True) + load()),
    "unwind-elsewhere": (b"", unwind(distance=0x4000) + load()),
    "unwind-unmapped": (b"", unwind(is_mapped=False) + load()),
    "tightly-packed": (unwind(), load() + load(START + len(CODE), index=2)),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_is_found_at_its_offset(js, kind):
    before, faulty = FAULTS[kind]
    result = inspect(js, header() + before + faulty, 1)
    assert problems(result) == [(kind, 40 + len(before))]
    assert result["functions"]


def test_lines_and_unwind_data_straight_after_damage_are_kept(js):
    result = inspect(js, header() + record(0x1234, b"?" * 21) + debug() + unwind() + load(), 1)
    assert problems(result) == [("damage", 40)]
    assert result["functions"][0]["unwind"] and len(result["functions"][0]["lines"]) == 3


def test_faults_in_the_header(js):
    result = inspect(js, header(version=2, flags=0x51) + load(), 1)
    assert problems(result) == [("version", 4), ("flags", 32)]
    assert len(result["functions"]) == 1
    assert problems(inspect(js, header()[:30], 1)) == [("torn", 0)]


def test_lines_are_matched_by_address_whatever_the_order(js):
    lines = debug(path=b"first") + debug(address=START + 0x1000, path=b"second")
    result = inspect(js, header() + lines + load() + OTHER, 1)
    assert [each["lines"][0]["file"] for each in result["functions"]] == ["first", "second"]
    assert {kind for kind, _ in problems(result)} == {"debug-order"}


def test_shift_that_one_record_cannot_show_is_learned_from_the_others(js):
    unclear = debug([(0x48, 1), (0x50, 2)]) + load()
    for first_offset, expected in [(0x40, "0x10008"), (0, "0x10048")]:
        clear = debug([(first_offset, 1)], START + 0x1000) + OTHER
        result = inspect(js, header() + unclear + clear, 1)
        assert result["functions"][0]["lines"][0]["address"] == expected


@pytest.mark.parametrize("path", [b"/app/main.js", b"/a/much/longer/path/to/main.js"])
@pytest.mark.parametrize("entries", [[(0, 3)], [(0, 3), (8, 4), (0x80, 4)]])
def test_damaged_paths_are_mended_from_the_name(js, path, entries):
    junk = (b"A:\2\0\0\0\0\0#\x9c8\x9c\xcf\x11\x22\x33" + path[16:])[: len(path)]
    result = inspect(
        js, header() + debug(entries, path=junk) + load(name=b"JS:*f %s:3:1" % path), 1
    )
    lines = [(each["file"], each["line"]) for each in result["functions"][0]["lines"]]
    assert lines == [(path.decode(), line) for _, line in entries]
    assert ("damaged-path", 40) in problems(result)


@pytest.mark.parametrize("written", ["aaabab", "aababb"])
def test_v8s_late_file_names_are_moved_back_unless_they_are_right(js, written):
    body = struct.pack("<2Q", START, 6)
    for index, (line, file) in enumerate(zip([1, 2, 9, 2, 9, 9], written)):
        body += struct.pack("<Q2I", START + 8 * index, line, 1) + file.encode() + b"\0"
    result = inspect(js, header(reserved=0xDEADBEEF) + record(2, body) + load(name=b"JS:*f a:1"), 1)
    assert "".join(each["file"] for each in result["functions"][0]["lines"]) == "aababb"


@pytest.mark.parametrize("error", [-24, -8, 8, 40])
def test_v8s_wrong_record_size_loses_nothing(js, error):
    lines = debug(path=b"/app/main.js")
    lines = lines[:4] + struct.pack("<I", len(lines) + error) + lines[8:]
    result = inspect(js, header(reserved=0xDEADBEEF) + lines + unwind() + load(), 1)
    assert problems(result) == [("wrong-size", 40)]
    assert result["functions"][0]["unwind"] and len(result["functions"][0]["lines"]) == 3


def test_repeat_mark_means_the_previous_path(js):
    body = struct.pack("<3Q2I", START, 2, START, 1, 0) + b"a.toy\0"
    body += struct.pack("<Q2I", START + 0x80, 2, 0) + b"\xff\0"
    result = inspect(js, header() + record(2, body) + load(), 1)
    assert [each["file"] for each in result["functions"][0]["lines"]] == ["a.toy"] * 2
    assert problems(result) == [("repeat-mark", 40)]


@pytest.mark.parametrize(
    "text, expected",
    [
        (b"1000 10 first\n0x1010 0x10 second one\n", []),
        (b"1000 10 first\nnonsense\n1010 10 second\n", [("malformed-line", 14)]),
        (b"1000 10 first\n1008 10 second\n", [("overlap", 14)]),
        (b"1000 10 first\n1010 0 second\n", [("empty-range", 14)]),
        (b"1000 10 first\n1010 10 second", [("unfinished-line", 14)]),
        (b"1000 10 first\r\n1010 10 second\n", [("carriage-return", 0)]),
        (b"\xef\xbb\xbf1000 10 first\n1010 10 second\n", [("byte-order-mark", 0)]),
    ],
)
def test_perf_maps(js, text, expected):
    result = inspect(js, text, 1 if expected else 0)
    assert problems(result) == expected
    assert [each["address"] for each in result["functions"]][0] == "0x1000"
    assert (result["format"], len(result["functions"])) == ("perf-map", 2)


def test_other_files(js):
    assert problems(inspect(js, b"\x7fELF\0\0\0", 1)) == [("unknown-format", 0)]
    assert "cannot read" in js.run("inspect", "missing", status=1).stderr
    js.record("true")
    assert "`jitscope report -i`" in js.run("inspect", "jitscope.data", status=1).stderr
    assert "takes one" in js.run("inspect", status=2).stderr


@pytest.mark.skipif(not SAMPLES.exists(), reason="the public sample files are absent")
@pytest.mark.parametrize(
    "name, counts, status",
    [
        ("parca-nodejs.dump", (1740, 16, 256, 2), 1),
        ("parca-julia.dump", (21, 13, 147, 0), 1),
        ("parca-jitlink.dump", (3, 3, 3, 3), 1),
        ("parca-dotnet.dump", (1106, 0, 0, 0), 0),
        ("parca-nodejs.map", (28, 0, 0, 0), 0),
        ("parca-nodejs-regression.map", (2, 0, 0, 0), 1),
    ],
)
def test_public_samples(js, name, counts, status):
    functions = js.json("inspect", SAMPLES / name, status=status)["functions"]
    with_lines = [each for each in functions if each["lines"]]
    entries = sum(len(each["lines"]) for each in with_lines)
    unwound = sum(each["unwind"] for each in functions)
    assert (len(functions), len(with_lines), entries, unwound) == counts
    for each in with_lines:
        offsets = [int(line["address"], 16) - int(each["address"], 16) for line in each["lines"]]
        assert 0 <= min(offsets) < 0x40 and max(offsets) <= each["size"]
