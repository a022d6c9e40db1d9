"""What jitscope reads of Node from outside, in each version, against what its source says."""

import json
import re
import signal
import subprocess
import time
from collections import Counter

import pytest
from harness import assert_share, cpu_seconds, line_of, need, remedy, wait_for_sampling, wait_until
from nodes import (
    TIERS,
    VERSIONS,
    copy_of_node,
    every_version,
    flags_for,
    lines_of,
    node_of,
    node_program,
    oldest_and_newest,
    share_on_line,
)
from runtimes import conda

UNNAMED = ("[unknown]", "Builtins_InterpreterEntryTrampoline")


def assert_inlined_split(js, profile):
    hot, cold = profile.count("hot"), profile.count("cold")
    assert_share(hot, hot + cold, 0.75, slack=0.01)
    profile.assert_callers("repeat", "callsHot", "hot")
    profile.assert_callers("repeat", "callsCold", "cold")
    library = node_program(js, "inlined_library.js")
    function = profile.function("hot")
    assert (function["file"], function["line"], function["column"]) == (str(library), 4, 27)
    assert function["inlined"]
    assert share_on_line(js, "hot", library, line_of(library, "// HOT")) >= 0.95
    assert "JavaScript" not in profile.warnings and js.leftovers() == []


@every_version
def test_inlined_functions_are_frames(js, version):
    assert_inlined_split(js, js.record(node_of(version), node_program(js, "inlined.js"), 1.5))
    versions = js.json("annotate", "hot")["versions"]
    assert versions[0]["tier"].startswith("turbofan")
    assert any("imul" in each["text"] for each in versions[0]["instructions"])


@every_version
@pytest.mark.parametrize("is_root", [True, False], ids=["own-user", "nobody"])
def test_attach_needs_no_flags(js, version, is_root):
    if not is_root:
        js.drop_privileges()
        js.unwind = "dwarf"
    node = js.spawn(node_of(version), node_program(js, "inlined.js"), 100)
    wait_until(lambda: cpu_seconds(node.pid) > 0.4)
    js.record_for_cpu_time(node.pid, 0.6)
    profile = js.load()
    if "not permitted" in profile.warnings:
        pytest.skip("this kernel lets a user read only the memory of descendants")
    assert_inlined_split(js, profile)
    profile.assert_callers("drive", "repeat")


def tiers_of(version):
    return [tier for tier in TIERS if tier != "maglev" or version >= 24]


@pytest.mark.parametrize("version, tier", [(v, tier) for v in VERSIONS for tier in tiers_of(v)])
def test_lines_are_those_of_v8s_own_traces(js, version, tier):
    js.record(node_of(version), *flags_for(version, tier), node_program(js, "lines.js"), 0.8)
    traces = [trace[1:] for trace in json.loads(js.recording.stdout)]
    assert len(traces) == 11
    expected = {
        (name, file, line)
        for trace in traces
        for name, file, line in trace[: [frame[0] for frame in trace].index("drive")]
        if file
    }
    rows = lines_of(js, "--frames", "language", "--function", "spin", "--tier", tier)
    names = {"area": "get area", "Legacy.method": "method"}
    expected = {(names.get(name, name), file, line) for name, file, line in expected}
    functions = {name for name, _, _ in expected}
    found = {
        (row["function"].split(".")[-1], row["file"], row["line"]): row["total"] for row in rows
    }
    found = {place: count for place, count in found.items() if place[0] in functions}
    assert expected <= set(found)
    # An instruction at the edge of an inlined call may count for either side of it.
    assert sum(found[place] for place in set(found) - expected) <= 0.01 * sum(found.values())


@pytest.mark.parametrize("tier", ["ignition", "sparkplug"])
@oldest_and_newest
def test_a_loop_without_calls_is_on_its_line(js, version, tier):
    script = js.directory / "loop.js"
    script.write_text(
        "function spin(x) {\n  x += Date.now() % 2;\n"
        "  for (let i = 0; i < 1e5; i++) x = (x ^ i) & 0xffff;\n  return x;\n}\n"
        "while (process.cpuUsage().user < 4e5) spin(1);"
    )
    js.record(node_of(version), *flags_for(version, tier), script)
    rows = [row for row in lines_of(js, "--frames", "language") if row["function"] == "spin"]
    assert rows[0]["line"] == 3 and rows[0]["self"] >= 0.95 * sum(row["self"] for row in rows)


@oldest_and_newest
def test_where_v8s_own_profiler_is_in_error(js, version):
    """These are the two known causes of the gaps in `./dev bench agreement`."""
    peer = ["--cpu-prof", "--cpu-prof-name=peer.json"]
    js.record(node_of(version), *peer, node_program(js, "builtins.js"), 0.5)
    ours = Counter()
    for stack, count in js.load("--frames", "language").stacks.items():
        ours[stack[-1]] += count
    assert ours["looksUp"] > 50 * ours["idles"] and ours["looksUp"] > 5 * ours["sleeps"]
    profile = json.loads((js.directory / "peer.json").read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in profile["nodes"]}
    theirs = Counter(names[number] for number in profile["samples"])
    assert theirs["idles"] > 0.05 * theirs["looksUp"] and theirs["sleeps"] > 100


@oldest_and_newest
def test_methods_have_their_class(js, version):
    profile = js.record(node_of(version), node_program(js, "lines.js"), 0.4)
    for caller in "Shape", "Shape.get area", "Shape.größe", "Legacy.method":
        assert profile.count(caller, "spin") > 20
    assert profile.count("Shape.make", "Shape") > 0 or profile.count("Shape.make") > 20


def assert_every_kind(js, node):
    program = node_program(js, "kinds.mjs")
    js.record(node, program, 0.1)
    profile = js.load("--frames", "language")
    for frames in [
        ("repeat", "inModule"),
        ("repeat", "evaluated"),
        ("repeat", "selfNamed"),
        ("repeat", "inContext"),
        ("repeat", "GET /users"),
        ("callsTiny", "tiny"),
        ("matches", "RegExp (?:a|b)+c"),
        ("sorts", "compare"),
        ("callsWasm", "callsBack"),
        ("callsBack", "fromWasm"),
        ("repeat", "inWorker"),
    ]:
        assert profile.count(*frames) > 15, frames
    files = {
        name: profile.function(name)["file"] for name in ("GET /users", "inContext", "selfNamed")
    }
    assert list(files.values()) == [str(program), "/generated/context.js", "named.js"]
    everything = js.load()
    assert everything.count("sorts", "Builtins_ArrayPrototypeSort") > 100
    assert everything.count("[unknown]") <= 0.01 * everything.total
    assert everything.report["stacks"]["complete"] >= 0.99 * everything.total


@every_version
def test_every_kind_of_code_is_named(js, version):
    assert_every_kind(js, node_of(version))


@pytest.mark.parametrize("version", VERSIONS[::2])
def test_webassembly_has_its_tier(js, version):
    flags = ["--no-wasm-dynamic-tiering", "--no-wasm-tier-up"]
    for tier, flags in ("liftoff", flags), ("turbofan", ["--no-liftoff"]):
        js.record(node_of(version), *flags, node_program(js, "kinds.mjs"), 0.02)
        name = "countDown" if tier == "liftoff" else "callsBack"
        assert [each["tier"] for each in js.json("annotate", name)["versions"]] == [tier]


@pytest.mark.parametrize("version", VERSIONS[::2])
def test_stripped_library(js, one_build, version):
    """Distributions ship Node like this."""
    need("strip")
    node, library = copy_of_node(js, version)
    subprocess.run(["strip", library], check=True)
    assert_every_kind(js, node)
    js.record(node, *flags_for(version, "sparkplug"), node_program(js, "inlined.js"), 0.3)
    library = node_program(js, "inlined_library.js")
    rows = [row for row in lines_of(js, "--frames", "language") if row["function"] == "hot"]
    assert rows[0]["line"] == line_of(library, "// HOT")


@pytest.mark.parametrize("version", [20, 22])
def test_builtins_that_were_copied(js, one_build, version):
    """V8 copies them where it cannot map their file again, as on some containers' file systems."""
    node, library = copy_of_node(js, version)
    script = js.directory / "late.js"
    script.write_text(
        f"require('fs').unlinkSync({str(library)!r}); process.title = 'late';"
        f"new (require('worker_threads').Worker)({str(node_program(js, 'inlined.js'))!r},"
        "{argv: [0.5]})"
    )
    profile = js.record(node, *flags_for(version, "ignition"), script)
    profile.assert_callers("repeat", "callsHot", "hot")


STRESSES = {
    "plain": [],
    "compaction": ["--stress-compaction"],
    "flushing": ["--expose-gc", "--stress-flush-code", "--flush-baseline-code"],
}


def check_churn(js):
    """Returns how many frames of churn.js have names, and how many have none."""
    named = unnamed = 0
    for stack, count in js.load().stacks.items():
        found = [
            m.groups() for name in stack if (m := re.fullmatch(r"(lane|outer|inner)(\d+)", name))
        ]
        kinds = [kind for kind, _ in found]
        assert kinds == sorted(set(kinds), key=["lane", "outer", "inner"].index), stack
        assert len({int(number) % 16 for _, number in found}) <= 1, stack
        assert len({number for kind, number in found if kind != "lane"}) <= 1, stack
        named += count * len(found)
        unnamed += count * sum(name in UNNAMED for name in stack[:-1] + stack[-1:] if found)
    return named, unnamed


@pytest.mark.parametrize(
    "version, stress",
    [(v, s) for v in VERSIONS for s in STRESSES if s == "plain" or v in VERSIONS[::2]],
)
def test_no_name_is_wrong_while_the_collector_works(js, version, stress):
    js.record(node_of(version), *STRESSES[stress], node_program(js, "churn.js"), 1.5)
    named, unnamed = check_churn(js)
    # Where everything moves every few milliseconds, most frames are rightly left without a name.
    assert named > (50 if stress == "compaction" else 1000)
    assert stress != "plain" or named > 2 * unnamed
    for function in js.json("report")["functions"]:
        if match := re.fullmatch(r"(?:outer|inner)(\d+)", function["name"]):
            assert function["file"] == f"/generated/{match[1]}.js"


def test_no_name_is_wrong_when_the_recorder_falls_behind(js, one_build):
    flags = [*STRESSES["flushing"], "--always-sparkplug"]
    command = [node_of(VERSIONS[-1]), *flags, node_program(js, "churn.js"), 2]
    recorder = js.start("record", "-F", 4000, "--", *command)
    wait_for_sampling(recorder, js.directory / "jitscope.data")
    while recorder.poll() is None:
        for number, seconds in (signal.SIGSTOP, 0.1), (signal.SIGCONT, 0.2):
            recorder.send_signal(number)
            time.sleep(seconds)
    js.finish(recorder)
    assert check_churn(js)[0] > 50


def test_code_that_moves_too_fast_is_named_with_setup(js, one_build):
    flags = ["--stress-compaction", "--always-sparkplug"]
    command = [node_of(VERSIONS[-1]), *flags, node_program(js, "churn.js"), 0.7]
    before = js.record(*command)
    assert remedy(before, "moved or freed") == ["--setup"]
    profile = js.record(*command, options=["--setup"])
    assert "moved or freed" not in profile.warnings
    assert profile.count("[unknown]") <= 0.01 * profile.total < before.count("[unknown]")
    churning = profile.where(lambda stack: re.search(r";(inner|outer)\d", ";".join(stack)))
    assert profile.report["language"] > 300 and sum(churning.stacks.values()) > 20


def test_frame_pointers_alone_do_not_name_the_interpreter(js, one_build):
    version = VERSIONS[-1]
    command = [node_of(version), *flags_for(version, "ignition"), js.program("split.js"), 0.2]
    profile = js.record(*command, unwind="fp")
    assert profile.count("hot") == 0
    for choice in 0, 1:
        options = remedy(profile, "not yet optimised", choice)
        assert js.record(*command, unwind="fp", options=options).count("callsHot", "hot") > 100


def test_a_large_heap_is_not_scanned(js, one_build):
    script = f"""
        globalThis.kept = Array.from({{length: 130}}, () => new Array(1e6).fill(0.5));
        console.log(process.memoryUsage().heapUsed);
        process.argv[2] = 100;
        require({str(node_program(js, 'inlined.js'))!r});"""
    node = js.spawn(node_of(VERSIONS[-1]), "--max-old-space-size=4096", "-e", script)
    assert int(node.stdout.readline()) > 1e9
    need("strace")
    trace = ["strace", "-o", "reads", "-e", "process_vm_readv", "-e", "raw=all"]
    js.finish(js.spawn(*trace, js.binary, "record", "-p", node.pid, "-d", 0.5))
    assert js.load().count("callsHot", "hot") > 20
    sizes = re.findall(r"= (0x\w+)$", (js.directory / "reads").read_text(), re.MULTILINE)
    assert 0 < sum(int(size, 16) for size in sizes) < 10e6


def test_unknown_version_is_refused_by_name(js, one_build):
    need("readelf")
    node, library = copy_of_node(js, VERSIONS[-1])
    symbols = subprocess.check_output(["readelf", "-W", "--dyn-syms", "-l", library], text=True)
    address = int(re.search(r": (\w+) .* _ZN2v88internal7Version6minor_E", symbols)[1], 16)
    segments = re.findall(r"LOAD +(\w+) (\w+)", symbols)
    offset, start = max((int(o, 16), int(s, 16)) for o, s in segments if int(s, 16) <= address)
    contents = bytearray(library.read_bytes())
    contents[address - start + offset] = 9
    # Its snapshots must be for the same version.
    library.write_bytes(re.sub(rb"14\.6(\.\d+\.\d+-node)", rb"14.9\1", contents))
    command = [
        node,
        "--no-node-snapshot",
        "--no-verify-snapshot-checksum",
        js.program("split.js"),
        0.3,
    ]
    profile = js.record(*command)
    assert "V8 14.9" in profile.warnings and profile.count("hot") == 0
    assert remedy(profile, "V8 14.9")[2] == "--setup"
    profile = js.record(*command, options=["--setup"])
    profile.assert_callers("drive", "callsHot", "hot")
    assert "V8" not in profile.warnings


def test_deno_gets_its_switch(js):
    js.environment["DENO_NO_UPDATE_CHECK"] = "1"
    command = [conda("deno", "bin/deno"), "run", "-A", node_program(js, "kinds.mjs"), 0.05]
    profile = js.record(*command)
    assert profile.count("inModule") == 0
    assert js.record(*command, options=["--setup"]).count("repeat", "inModule") > 50
    assert js.leftovers() == []
    (setting,) = remedy(profile, "Deno process")
    js.environment.update([setting.split("=", 1)])
    assert js.record(*command).count("repeat", "inModule") > 50
