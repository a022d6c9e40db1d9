"""Machine code is disassembled only for the processor that its profile names."""

import base64
import gzip
import re
import struct
import zlib

import pytest
from harness import TESTS, need

FIXTURE = TESTS / "fixtures/version1.data"
STRINGS_TABLE = 1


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
    rest = content[1 + len(digits) :].replace(b"\x06x86_64", b"\x07aarch64", 1)
    return content[:1] + uleb(size + 1) + rest


@pytest.fixture
def foreign(js):
    """The fixture, with the same code at the same addresses, but said to be from aarch64."""
    rest = FIXTURE.read_bytes()
    data, rest = rest[:16], rest[16:]
    while rest:
        end = 16 + struct.unpack_from("<I", rest)[0]
        content = rename_processor(zstd(js, rest[16:end], "-d"))
        packed = zstd(js, content)
        header = struct.pack("<III", len(packed), len(content), zlib.crc32(packed))
        data += header + struct.pack("<I", zlib.crc32(header)) + packed
        rest = rest[end:]
    path = js.directory / "aarch64.data"
    path.write_bytes(data)
    return path


def listings_in_page(js, *paths):
    page = js.run("export", "--format", "html", "-i", *paths).stdout
    return gzip.decompress(base64.b64decode(re.search('id="data-listings">(.*?)<', page)[1]))


def versions(js, *paths):
    return js.json("annotate", "first", *(f"--input={path}" for path in paths))["versions"]


def has_instructions(version):
    return any(instruction["text"] for instruction in version["instructions"])


def test_another_processors_code_is_not_disassembled(js, foreign):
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
        assert "for aarch64, and was merged with a profile for x86_64" in version["problem"]
        assert not has_instructions(version)
    listings = listings_in_page(js, FIXTURE, foreign)
    assert b"imul" in listings and b"it is for aarch64" in listings

    other_way = versions(js, foreign, FIXTURE)
    assert len(other_way) == 6 and not any(map(has_instructions, other_way))
    assert sum("it is for x86_64" in version["problem"] for version in other_way) == 3
