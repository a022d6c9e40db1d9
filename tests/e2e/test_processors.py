"""Machine code is disassembled for the processor that its profile names, wherever it is read."""

import base64
import gzip
import json
import platform
import re
import shutil
import struct
import zlib

import pytest
from harness import TESTS, missing, need

FIXTURE = TESTS / "fixtures/version1.data"
STRINGS_TABLE = 1
IN_UTF8 = {"LC_ALL": "C.UTF-8"}


def zstd(js, data, *options):
    need("zstd")
    return js.spawn("zstd", *options, text=False, errors=None).communicate(data)[0]


def uleb(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + uleb(value >> 7)


def rename_processor(content):
    """The strings are a chunk's first table, and each follows its length."""
    if content[0] != STRINGS_TABLE or b"\x06x86_64" not in content:
        return content
    digits = re.match(rb"[\x80-\xff]*.", content[1:], re.S)[0]
    size = sum((digit & 0x7F) << 7 * place for place, digit in enumerate(digits))
    rest = content[1 + len(digits) :].replace(b"\x06x86_64", b"\x07riscv64", 1)
    return content[:1] + uleb(size + 1) + rest


@pytest.fixture
def foreign(js):
    """The fixture, with the same code at the same addresses, but said to be from riscv64."""
    rest = FIXTURE.read_bytes()
    data, rest = rest[:16], rest[16:]
    while rest:
        end = 16 + struct.unpack_from("<I", rest)[0]
        content = rename_processor(zstd(js, rest[16:end], "-d"))
        packed = zstd(js, content)
        header = struct.pack("<III", len(packed), len(content), zlib.crc32(packed))
        data += header + struct.pack("<I", zlib.crc32(header)) + packed
        rest = rest[end:]
    path = js.directory / "riscv64.data"
    path.write_bytes(data)
    return path


def listings_in_page(js, *paths):
    page = js.run("export", "--format", "html", "-i", *paths).stdout
    return gzip.decompress(base64.b64decode(re.search('id="data-listings">(.*?)<', page)[1]))


def versions(js, *paths):
    return js.json("annotate", "first", *(f"--input={path}" for path in paths))["versions"]


def has_instructions(version):
    return any(instruction["text"] for instruction in version["instructions"])


def test_an_unknown_processors_code_is_not_disassembled(js, foreign):
    text = js.run("annotate", "-i", foreign, "first").stdout
    assert "cannot disassemble" in text and "imul" not in text
    assert "program.toy:11" in text
    found = versions(js, foreign)
    assert len(found) == 3
    for version in found:
        assert "cannot disassemble" in version["problem"] and not has_instructions(version)
    assert b"imul" in listings_in_page(js, FIXTURE)
    listings = listings_in_page(js, foreign)
    assert b"cannot disassemble" in listings and b"imul" not in listings


def test_a_merged_profile_keeps_the_code_of_its_first_processor(js, foreign):
    alone = versions(js, FIXTURE)
    merged = versions(js, FIXTURE, foreign)
    assert [version for version in merged if not version["problem"]] == alone
    left_out = [version for version in merged if version["problem"]]
    assert [each["samples"] for each in left_out] == [each["samples"] for each in alone]
    for version in left_out:
        assert "for riscv64, and was merged with a profile for x86_64" in version["problem"]
        assert not has_instructions(version)
    listings = listings_in_page(js, FIXTURE, foreign)
    assert b"imul" in listings and b"it is for riscv64" in listings

    other_way = versions(js, foreign, FIXTURE)
    assert len(other_way) == 6 and not any(map(has_instructions, other_way))
    assert sum("it is for x86_64" in version["problem"] for version in other_way) == 3


def hot_text(output):
    instructions = json.loads(output)["versions"][0]["instructions"]
    return [each["text"] for each in instructions if each["line"] == 11]


def test_a_profile_from_aarch64(js):
    path = TESTS / "fixtures/aarch64.data"
    js.load("-i", path).assert_callers("main", "split", "call", "calls_hot", "hot")
    assert hot_text(js.run("annotate", "--json", "-i", path).stdout)[:4] == ["mul x2, x2, x2"] * 4
    assert re.search(r"└─ +b\.ne \+0x", js.run("annotate", "-i", path, env=IN_UTF8).stdout)
    assert "bl hot" in js.run("annotate", "--full", "-i", path, "calls_hot").stdout
    assert b"mul x2" in listings_in_page(js, path)
    assert "are the same" in js.run("diff", "--code", "hot", path, path).stdout


def test_perfs_recording_from_aarch64(js):
    shutil.copytree(TESTS / "fixtures/aarch64-perf", js.directory, dirs_exist_ok=True)
    js.run("import", "perf.data")
    assert js.load().count("calls_hot", "hot") >= 0.95 * js.load().count("hot") > 50
    assert hot_text(js.run("annotate", "--json", "hot").stdout)[:4] == ["mul x2, x2, x2"] * 4


def test_this_machines_recordings_on_aarch64(js, one_build):
    if platform.machine() != "x86_64":
        pytest.skip("this machine is that one")
    need("perf", "qemu-aarch64")
    build = TESTS.parent / "build"
    if not (build / "aarch64/jitscope").exists():
        missing("what ./dev cross builds")
    emulated = ["qemu-aarch64", "-L", build / "roots/bookworm-arm64", build / "aarch64/jitscope"]
    record = ["perf", "record", "-e", "cpu-clock", "-k", "mono", "-g", "-N", "-o", "perf.data"]
    js.finish(js.spawn(*record, js.program("testjit"), "seconds=0.3", "lines=true"))
    js.finish(js.spawn(*emulated, "import", "perf.data"))
    assert js.load().count("call", "calls_hot", "hot") >= 0.95 * js.load().count("hot") > 50
    annotated = js.finish(js.spawn(*emulated, "annotate", "--json", "hot")).stdout
    assert hot_text(annotated)[:4] == ["imul rax, rax"] * 4
