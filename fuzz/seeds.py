"""Writes each fuzz target's first inputs into DIRECTORY/TARGET/. They are the same on every run."""

import base64
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]
START = 0x10000
# A frame, a call, a loop, and a way out.
CODE = bytes.fromhex("55 4889e5 4883ec10 e8f3ffffff 48ffcf 75fb 4883c410 5d c3")


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


def eh_frame(distance: int, size: int) -> bytes:
    """For code that starts `distance` bytes before the section."""
    cie = struct.pack("<2I", 20, 0) + b"\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
    program = bytes.fromhex(
        "41 0e10 8602 43 0d06 0a 44 0f03777806 100302 7600 0b"
        "44 0f0b 7708 8000 3f1a 3b2a 3324 22 44 0c0708 c6"
    )
    fde = struct.pack("<IiIx", 28, -distance - 32, size) + program
    return cie + struct.pack("<I", len(fde)) + fde + bytes(4)


def jitdump(order: str, reserved: int, path: bytes, extension: bytes) -> bytes:
    def record(kind: int, layout: str, *fields: int, rest: bytes = b"") -> bytes:
        body = struct.pack(order + layout, *fields) + rest
        return struct.pack(order + "2IQ", kind, 16 + len(body), 50 + kind) + body

    def load(address: int, pid: int) -> bytes:
        rest = b"JS:*work /app/a/main.js:3:1\0" + CODE
        return record(0, "2I4Q", pid, pid, address, address, len(CODE), address, rest=rest)

    def unwinding(data: bytes, header_size: int) -> bytes:
        return record(4, "3Q", len(data), header_size, len(data), rest=data)

    entries = b"".join(
        struct.pack(order + "Q2I", START + offset, offset + 1, 1) + file + b"\0"
        for offset, file in [(0, path), (8, path), (len(CODE), b"/app/other.js")]
    )
    frames = eh_frame(len(CODE), len(CODE))
    event = struct.pack("<3I3QI", 43, 8, 8, 60, 5, START, 3) + b"why\0ab\0"
    return b"".join(
        [
            struct.pack(order + "6I2Q", 0x4A695444, 1, 40, 62, reserved, 8, 1, 0),
            record(2, "2Q", START, 3, rest=entries + extension),
            unwinding(frames + b"\1\x1b\3\x3b" + bytes(16), 20),
            load(START, 8),
            unwinding(b"\1\x0c\xff\xff" + words(2 * START + len(CODE)) + frames, 12),
            load(2 * START, 9),
            record(1, "2I5Q", 8, 8, 0, START, 3 * START, len(CODE), START),
            record(2, "2Q", 3 * START, 0, rest=b"jitscope\3" + struct.pack("<2I", 4, 8)),
            record(2, "2Q", 0, 0, rest=b"jitscope\4" + event),
            record(2, "2Q", 0, 0, rest=b"jitscope\5" + event),
            record(3, ""),
        ]
    )


def jitdump_seeds() -> Iterator[bytes]:
    calls = b"\2\0\5inner\0a.js\0\1\6innermost\0b.js\0\0\2\5"
    extension = b"jitscope\1\2\0\0\0C2\2" + struct.pack("<I", len(calls)) + calls
    extension += b"\6\5\0\0\0\1\4IR\0"
    yield jitdump("<", 0, b"/app/a/main.js", extension)
    yield jitdump(">", 0, b"\xff", b"")
    yield jitdump("<", 0xDEADBEEF, b"/app/a/main.js", b"")
    yield jitdump("<", 0xDEADBEEF, b"A:\2\0\0\0\0\0#\x9c8\x9c\xcf\x11\x22\x33n.js", b"")


NAMES = [
    "JS:*work /app/main.js:3:15",
    "LazyCompile:~get a node:fs:10:2",
    "Builtin:ArrayMap",
    "RegExp.> src: 'a+' flags: ''",
    "java.lang.String[] a.B$$Lambda$1/0x00007f0001.run(int, a.D)",
    "I2C/C2I adapters(0xbb)",
    "([[ILa/D;Z)V",
    "_ZN4llvm3orc5LLJIT6lookupEv.cold.1",
    "_RNvCs1234_7mycrate3foo@plt",
]


def text_seeds() -> Iterator[bytes]:
    yield from (name.encode() for name in NAMES)
    yield "".join(f"{START + 8 * i:x} 10 {name}\n" for i, name in enumerate(NAMES)).encode()
    yield b"\xef\xbb\xbf0x1000\t0X10\tfirst\r\n\r\n1010 A second\r1020 0 third"
    yield b"7f0000001000-7f0000002000 r-xp 00001000 fd:01 42    /usr/lib/a.so (deleted)\n"
    yield b"7 (a) b) S 1 7 7 0 -1 4 1 0 0 0 3 4 0 0 20 0 2 0 12345 100 200\n"
    yield b"ffffffff81000000 T _text\nffffffff81000100 t f\t[ext4]\nffffffff81000200 T _etext\n"
    yield b"node\0app.js\0PATH=/bin\0"


def stack_seeds() -> Iterator[bytes]:
    def record(kind: int, misc: int, body: bytes) -> bytes:
        return struct.pack("<I2H", kind, misc, 8 + len(body)) + body

    sample_type = 0x10000 | 0x1 | 0x2 | 0x4 | 0x20 | 0x100 | 0x1000 | 0x2000
    section = eh_frame(0x1000, 0x100)
    prefix = struct.pack("<IH", sample_type, len(section)) + section
    chain = words(6, -128, -4096, -512, 0x1004, 0x1008, 0x103F)
    registers = words(2, *[0x8010] * 7, 0x8000, 0x1004, *[0x8000] * 8)
    stack = words(96, 0x8010, 0x1008, 0x8020, 0x1012, 0x8040, 0x1021, *[0x1013] * 6, 80)
    yield prefix + record(9, 2, words(1, 0x1004, 7, 100, 1) + chain + registers + stack)
    frames = words(0x1004, 0x8102 << 48 | 0x5000, 0x5010, 0x1008)
    walked = struct.pack("<IQ3I2H", 72, 1, 1, 7, 4, 2, 1) + frames + words(-128, -4096)
    yield prefix + record(9, 1, words(9, 0x1004, 7, 100) + walked)
    identity = words(7, 100, 1)
    yield prefix + b"".join(
        [
            record(10, 0x4000, words(7, 0x1000, 0x1000, 0, 20, 1, 2, 5) + b"/bin/a\0\0" + identity),
            record(3, 0x2000, words(7) + b"program\0" + identity),
            record(7, 0, words(7, 7, 100) + identity),
            record(2, 0, words(1, 5) + identity),
            record(22, 0, words(1, 2, 0x1004, 0x1008) + identity),
        ]
    )


def jvm_memory() -> bytes:
    """Small enough for a mutation to turn one field into a pointer to another."""
    memory = bytearray(words(8) * 128)
    memory[8:96] = words(0x100, 40, 0, 8, 16, 24, 32, 0x140, 16, 0, 8)
    memory[96:100] = struct.pack("<2H", 0x220, 0x200)
    memory[0x100:0x150] = words(0x180, 0x188, 0, 8, 0, 0, 0, 0, 0x180, 16)
    memory[0x180:0x1B0] = b"JVMFlag\0_name\0Flag\0nmethod\0\4\0(I)V".ljust(48, b"\0")
    # Every field is the second word, so an object that points to itself serves as any of them.
    memory[0x200:0x210] = words(0x200, 0x200)
    return bytes(memory)


def memory_seeds() -> Iterator[bytes]:
    yield b"\x0b" + CODE
    yield b"\4" + bytes.fromhex(
        "89842400c0feff 55 4883ec10 b05d 4883c410 5d 493b6728 0f8701000000 c3"
    )
    yield b"\4" + bytes.fromhex("4881ec18000000 48896c2410 ff24c5000001 00 4883c410 5d c3")
    yield b"\x0d" + bytes.fromhex("58 6a00 50 55 488bec 4155 6a00 53 488b5df8 c9 415d 41ffe5")
    yield b"\x43" + bytes.fromhex("ffc300d1 fd7b02a9 00003fd6 400000b4 fd7b42a9 ffc30091 c0035fd6")
    yield b"\x40" + bytes.fromhex("fd7bbfa9 fd030091 100000b0 110e40f9 bf030091 fd7bc1a8 20021fd6")
    yield b"\x80" + jvm_memory()


def elf_seeds() -> Iterator[bytes]:
    shared = ["-shared", "-fPIC", "-nostdlib", "-Wl,--build-id,-z,noseparate-code,-z,norelro"]
    for options in (
        ["-c", "-gdwarf-4"],
        ["-c", "-gdwarf-5", "-ffunction-sections"],
        ["-gdwarf-5", "-gz", "-fno-asynchronous-unwind-tables", *shared],
        ["-gdwarf-5", "-finstrument-functions-after-inlining", *shared],
    ):
        with tempfile.NamedTemporaryFile() as output:
            command = ["clang", "-O2", "-fdebug-compilation-dir=.", *options, "-o", output.name]
            subprocess.run([*command, "tests/programs/loaded.c"], cwd=ROOT, check=True)
            yield Path(output.name).read_bytes()


def sized(data: bytes) -> bytes:
    size = len(data)
    return bytes([size] if size < 0x80 else [size & 0x7F | 0x80, size >> 7]) + data


def profile_seeds() -> Iterator[bytes]:
    yield (ROOT / "tests/fixtures/version1.data").read_bytes()
    strings = [b"cpu-clock", b"ns", b"[jit]", b"main", b"inner", b"a.toy", b"(a.B, int)", b"C2"]
    strings += [CODE, b"finished", b"warning:x", b"one\n\ttwo\nthree\n", b"unwind", b"dwarf"]
    # By table id, each column as it is stored: see docs/file-format.md.
    tables = {
        2: [[1], [2]],
        3: [[3], [0]],
        4: [[4, 1, 0], [1, 1, 1], [6, 6, 0], [1, 2, 3], [0, 0, 1], [0, 7, 2]],
        5: [[1, 1, 1], [4, 3, 1], [4, 1, 0], [8, 0, 0], [16, 64, 96], [len(CODE)] * 3, [1, 2, 0]],
        6: [[1, 0, 1, 1], [13, 16, 4, 0], [1, 0, 0, 0], [0, 0, 0, 0]],
        7: [[0, 0, 1, 0], [1, 1, 1, 1]],
        8: [[7], [4]],
        9: [[1], [7], [4]],
        10: [[9] * 5, [1] * 5, [2, 2, 3, 4, 2], [1] * 5, [1, 0, 0, 0, 0], [0, 0, 17, 32, 0]],
        11: [[3], [20], [4]],
        12: [[10, 11, 13], [1, 0, 0], [0, 4, 14]],
        13: [[1, 1], [6, 0], [1, 1], [0, 1]],
        14: [[1, 0], [0, 13], [1, 1]],
        15: [[1], [9], [0]],
        16: [[1], [16], [5]],
        17: [[6], [15], [0], [12]],
        19: [[20, 1, 1], [1, 1, 0], [1, 1, 0], [13, 0, 0], [2, 1, 0], [5, 5, 0], [0, 4, 0]],
        20: [[12, 9], [3, 0], [1, 1], [5, 0]],
        21: [[1, 0], [0, 13], [16, 2], [12, 0]],
    }
    content = b"\1" + sized(bytes([1, len(strings)]) + b"".join(map(sized, strings)))
    for table, columns in tables.items():
        body = b"".join(sized(bytes(column)) for column in columns)
        content += bytes([table]) + sized(bytes([1, len(columns[0])]) + body)
    yield content


def perf_data_seeds() -> Iterator[bytes]:
    def record(kind: int, body: bytes) -> bytes:
        return struct.pack("<I2H", kind, 2, 8 + len(body)) + body

    def string(text: bytes) -> bytes:
        return struct.pack("<I", len(text) + 1) + text + b"\0"

    # With an id, a time, counts, a chain, raw data and branches.
    attribute = struct.pack("<2I", 1, 64) + words(0, 999, 0x10D37, 0xC, 1 << 18 | 1 << 10, 0, 0)
    sample = words(1, 0x1004, 7, 100, 1, 1, 5, 1, 2, -512, 0x1004, 4, 1, 1, 2, 3)
    records = record(9, sample) + record(68, b"") + record(13, words(2))
    records += record(1, words(7, 0x1000, 0x1000, 0) + b"/bin/a\0\0" + words(7, 100, 1))
    # One frame with one raw block.
    packed = b"\x28\xb5\x2f\xfd\0\0" + struct.pack("<I", len(records) << 3 | 1)[:3] + records
    records += record(81, packed[:30]) + record(83, words(len(packed) - 30) + packed[30:])
    features = {
        2: record(0, bytes(4) + bytes(range(24)) + b"/bin/a\0\0"),
        6: string(b"x86_64"),
        11: struct.pack("<I", 2) + string(b"/bin/perf") + string(b"a b"),
        12: struct.pack("<2I", 1, 64) + attribute + struct.pack("<I", 1) + string(b"e") + words(1),
        29: words(1, 2, 3),
    }
    piped = record(64, attribute + words(1)) + record(64, attribute + words(2))
    piped += b"".join(record(80, words(key) + body) for key, body in features.items())
    yield b"PERFILE2" + words(16) + piped + record(78, words(2, 1) + b"name\0\0\0\0") + records

    bits = sum(1 << key for key in features)
    file = b"PERFILE2" + words(104, 80, 112, 80, 192, len(records), 0, 0, bits, 0, 0, 0, 1)
    file += attribute + words(104, 8) + records
    offset = len(file) + 16 * len(features)
    for body in features.values():
        file += words(offset, len(body))
        offset += len(body)
    yield file + b"".join(features.values())


def replay_seeds() -> Iterator[bytes]:
    for case in sorted(ROOT.glob("tests/replay/*.case")):
        yield case.read_bytes()


SCRIPT = b"class A { a(b) { return `${b}` / /}/; } }\nconst B = class { c() {} };"
SOURCE_MAP = (
    b'{"version":3,"sourceRoot":"r","sources":["webpack://x/./a.ts"],"sourcesContent":["a"],'
    b'"names":["n"],"mappings":"AAAA,MAAMA,IAAIA;AACA"}'
)


def script_seeds() -> Iterator[bytes]:
    section = b'{"offset":{"line":0,"column":0},"map":%s}' % SOURCE_MAP
    yield SCRIPT + b"\0data:," + SOURCE_MAP
    yield SCRIPT + b'\0data:,{"version":3,"sections":[%s]}' % section
    yield SCRIPT + b"\0data:application/json;base64," + base64.b64encode(SOURCE_MAP)
    yield SCRIPT + b"\0../a%20b.map"
    yield b"\0asm\1\0\0\0\7\5\1\1e\0\0\0\13\4name\1\4\1\1\1n"
    yield bytes.fromhex("554889e5 488be55d 7f03 c20800 415a 4152 c3")


def wide(*texts: str) -> bytes:
    return "".join(text + "\0" for text in texts).encode("utf-16-le")


def nettrace() -> bytes:
    stream = b"Nettrace\x14\0\0\0!FastSerialization.1"
    provider = wide("Microsoft-Windows-DotNETRuntime")
    kinds = [(0, struct.pack("<I", id) + provider + struct.pack("<I", id)) for id in (143, 152)]
    method = struct.pack("<3Q3I", 1, 2, 4096, 64, 1, 8) + wide("A+<B>d__1", "MoveNext", "void  ()")
    module = struct.pack("<3Q", 2, 0, 0) + wide("/a.dll", "") + bytes(22) + wide("a.pdb")
    for name, events in (b"MetadataBlock", kinds), (b"EventBlock", [(152, module), (143, method)]):
        block = struct.pack("<HH", 4, 1)
        for kind, payload in events:
            block += bytes([0x81, kind | 0x80, kind >> 7, 1, len(payload)]) + payload
        stream += b"\5\5\1" + struct.pack("<3I", 2, 2, len(name)) + name + b"\6"
        stream += struct.pack("<I", len(block))
        stream += bytes(-len(stream) % 4) + block + b"\6"
    return stream


def dotnet_seeds() -> Iterator[bytes]:
    yield b"\x40" + nettrace()
    tables = struct.pack("<QQQ2I4H2H", 0, 3 << 0x30, 0, 1, 1, 1, 0, 0, 0, 1, 7)
    blobs = b"\0\3/\0\5\1a" + b"\x0b\0\0\0\1\3\1\2\0\1\2\0"
    pdb, contents = b"BSJB" + struct.pack("<QIHH", 0, 0, 0, 3), b""
    for name, stream in (b"#Pdb", bytes(20)), (b"#~", tables), (b"#Blob", blobs):
        pdb += struct.pack("<II", 64 + len(contents), len(stream)) + name + bytes(4 - len(name) % 4)
        contents += stream
    pdb += contents
    yield b"\0" + pdb
    packed = b"MPDB" + struct.pack("<I", len(pdb)) + zlib.compress(pdb)[2:-4]
    header = struct.pack("<H142xII", 0x10B, 0, 28)
    image = struct.pack("<60xI6xH12xH2x", 64, 1, len(header)) + header
    image += struct.pack("<12x3I16x", 0, 28, len(image) + 40)
    yield b"\1" + image + struct.pack("<12x4I", 17, len(packed), 0, len(image) + 28) + packed


def ruby_seeds() -> Iterator[bytes]:
    entries = struct.pack("<6i", 3, 0, 0, 4, 0, 0)
    yield struct.pack("<HB", 60, 2) + entries + struct.pack("<16Q", *[1] * 8, 2, *[0] * 7)


def events_seeds() -> Iterator[bytes]:
    methods = b"\1\1a.B.c(int)\0a/B.java\0\1\2java.util.concurrent.locks.A.lock()\0\0"
    yield b"\0" + methods + b"\2\0\5\7\20[La/B$$Lambda;\0\1\1\3" + b"\2\1\6\7\77La$S;\0\2\2\1\1\4"
    yield b"\x4f" + bytes.fromhex("5b01 20 470419000000 4b00ffffffff 4f0029 530000000000")[::-1]


def lua_seeds() -> Iterator[bytes]:
    yield b"local function a.b:c() end\nparse = function(text)\nreturn function() end"


def python_seeds() -> Iterator[bytes]:
    yield bytes.fromhex("8000 d80408 e802 f0030101 0203 f8 0680 fe7f")


def go_seeds() -> Iterator[bytes]:
    """One function of 32 bytes, with an inlined call in its second half."""
    names, files = b"main.a\0main.b\0\0\0", b"a.go\0\0\0\0"
    # From offset 1: its depths, its file, its lines, and its calls.
    values = bytes.fromhex("00 0204 301c 00 0220 00 0810 0210 00 0010 0210 00").ljust(24, b"\0")
    for magic, first_line in (0xFFFFFFF0, b""), (0xFFFFFFF1, struct.pack("<I", 3)):
        call = struct.pack("<4I", 0, 7, 4, 9) if first_line else struct.pack("<5I", 0, 0, 0, 7, 4)
        header = struct.pack("<I4B", magic, 0, 0, 1, 8) + words(1, 1, 0, 96, 112, 120, 128, 152)
        record = struct.pack("<9I", 0, 0, 0, 0, 1, 6, 9, 3, 0) + first_line + bytes([0, 2, 0, 4])
        record += struct.pack("<7I", 0, 0, 14, 0, 0, 0, 72)
        index = struct.pack("<4I", 0, 16, 32, 0)
        table = header + call.ljust(24, b"\0") + names + bytes(8) + files + values + index + record
        yield table + bytes(-len(table) % 8) + words(START, START + 96)


SEEDS = {
    "go": go_seeds,
    "perf_data": perf_data_seeds,
    "elf": elf_seeds,
    "events": events_seeds,
    "jitdump": jitdump_seeds,
    "memory": memory_seeds,
    "profile": profile_seeds,
    "python": python_seeds,
    "ruby": ruby_seeds,
    "dotnet": dotnet_seeds,
    "lua": lua_seeds,
    "replay": replay_seeds,
    "script": script_seeds,
    "stack": stack_seeds,
    "text": text_seeds,
}


def main() -> None:
    for target, seeds in SEEDS.items():
        directory = Path(sys.argv[1], target)
        directory.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (directory / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
