"""TypeScript and minified code under their original names, from maps that real tools made."""

import base64
import json
import os
import shutil
import socket

import pytest
from harness import cpu_seconds, line_of, node_tool, wait_until
from nodes import NODE, every_version, lines_of, node_of, node_program, share_on_line

CALLS = ("addUpOrders", "PriceList.totalWithTax", "applyRates")


def bundle(js, *options):
    esbuild = node_tool("esbuild")
    source, output = node_program(js, "shop.ts"), js.directory / "dist/shop.js"
    command = [esbuild / "bin/esbuild", source, "--bundle", "--minify", f"--outfile={output}"]
    js.finish(js.spawn(*command, "--target=es2020", *(options or ["--sourcemap"])))
    assert "applyRates" not in output.read_text()
    return output


def map_of(script):
    return script.with_name(script.name + ".map")


def assert_original(js, profile):
    shop, prices = node_program(js, "shop.ts"), node_program(js, "prices.ts")
    profile.assert_callers(*CALLS)
    function = profile.function("applyRates")
    assert (function["file"], function["line"]) == (str(prices), 8)
    assert share_on_line(js, "applyRates", prices, line_of(prices, "// HOT")) >= 0.95
    rows = lines_of(js, "--function", "applyRates")
    call = max((row for row in rows if row["function"] == CALLS[0]), key=lambda row: row["total"])
    assert (call["file"], call["line"]) == (str(shop), line_of(shop, "// CALL"))
    assert "source map" not in profile.warnings


def assert_generated(profile, script, problem):
    hottest = max(profile.report["functions"], key=lambda function: function["self"])
    assert hottest["file"] == str(script) and profile.count("applyRates") == 0
    assert problem in profile.warnings and (not problem or str(script) in profile.warnings)


@every_version
def test_minified_bundle(js, version):
    assert_original(js, js.record(node_of(version), bundle(js), 0.5))


def test_inline_map(js):
    assert_original(js, js.record(NODE, bundle(js, "--sourcemap=inline"), 0.5))


def test_typescripts_own_compiler(js):
    tsc = node_tool("typescript")
    options = ["--sourceMap", "--target", "es2020", "--module", "commonjs", "--outDir", "out dir"]
    js.finish(js.spawn(NODE, tsc / "lib/tsc.js", *options, node_program(js, "shop.ts")))
    profile = js.record(NODE, "out dir/shop.js", 0.5)
    assert_original(js, profile)
    assert profile.count("(top level of shop.ts)", "addUpOrders") > 1000


def test_index_map(js):
    script = bundle(js)
    banner = {"version": 3, "sources": ["banner.ts"], "names": [], "mappings": "AAAA"}
    sections = [
        {"offset": {"line": 0, "column": 0}, "map": banner},
        {"map": json.loads(map_of(script).read_text()), "offset": {"line": 1, "column": 7}},
    ]
    script.write_text("void 0;\nvoid 1;" + script.read_text())
    map_of(script).write_text(json.dumps({"version": 3, "sections": sections}))
    assert_original(js, js.record(NODE, script, 0.5))


def test_files_as_editors_save_them(js):
    script = bundle(js)
    for path in script, map_of(script):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    map_of(script).write_bytes(b"\xef\xbb\xbf" + map_of(script).read_bytes())
    assert_original(js, js.record(NODE, script, 0.5))


def test_the_profile_stands_alone(js):
    script = bundle(js)
    shutil.rmtree(js.directory / "node")
    js.record(NODE, script, 0.3, options=["--embed-source"])
    shutil.rmtree(script.parent)
    js.load().assert_callers(*CALLS)
    assert "| 1; // HOT" in js.run("annotate", "--lines", "applyRates").stdout


def test_a_source_that_was_edited_since_the_build_gets_a_warning(js):
    script, prices = bundle(js), node_program(js, "prices.ts")
    prices.write_text("// One more line.\n" + prices.read_text())
    js.record(NODE, script, 0.3)
    assert "prices.ts has changed" in js.run("annotate", "--lines", "applyRates").stderr


def test_no_source_maps(js):
    script = bundle(js)
    profile = js.record(NODE, script, 0.3, options=["--no-source-maps"])
    assert_generated(profile, script, "")
    assert not profile.warnings


def shift(script):
    script.write_text("/* A new banner. */" + script.read_text())


def enlarge(script):
    os.truncate(map_of(script), (128 << 20) + 1)


def plant_pipe(script):
    map_of(script).unlink()
    os.mkfifo(map_of(script))


def inline_damaged(script):
    data = base64.b64encode(map_of(script).read_bytes()).decode()
    url = f"data:application/json;base64,{data[:40]}!{data[40:]}"
    script.write_text(script.read_text().replace("=shop.js.map", f"={url}"))


def rewrite(**fields):
    def change(script):
        map_of(script).write_text(json.dumps({**json.loads(map_of(script).read_text()), **fields}))

    return change


DAMAGES = {
    "missing": (lambda script: map_of(script).unlink(), "it is missing"),
    "pipe": (plant_pipe, "it is missing"),
    "cut": (lambda script: os.truncate(map_of(script), 300), "not valid JSON"),
    "deep": (lambda script: map_of(script).write_text("[" * 100000), "nested too deeply"),
    "mappings": (rewrite(mappings="AAAA,A!"), "mappings are damaged"),
    "sources": (rewrite(sources=[]), "mappings are damaged"),
    "version": (rewrite(version=2), "version 3"),
    "encoding": (inline_damaged, "encoding is damaged"),
    "stale": (shift, "it is stale"),
    "large": (enlarge, "larger than 128 MB"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_bad_map_leaves_the_generated_names(js, damage):
    script, (change, problem) = bundle(js), DAMAGES[damage]
    change(script)
    assert_generated(js.record(NODE, script, 0.2), script, problem)


def test_a_new_build_is_not_taken_for_the_running_one(js):
    script = bundle(js)
    node = js.spawn(NODE, script, 100)
    wait_until(lambda: cpu_seconds(node.pid) > 0.3)
    prices = node_program(js, "prices.ts")
    prices.write_text("\n\n" + prices.read_text().replace("| 1", "| 3"))
    bundle(js)
    js.record_for_cpu_time(node.pid, 0.2)
    assert_generated(js.load(), script, "has changed on disk")


def test_nothing_is_fetched(js):
    script = bundle(js)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/shop.js.map"
        script.write_text(script.read_text().replace("=shop.js.map", f"={url}"))
        assert_generated(js.record(NODE, script, 0.2), script, "on the network")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_map_is_read_with_the_programs_rights(js, root_only):
    script = bundle(js)
    map_of(script).chmod(0o600)
    command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", NODE, script]
    assert_generated(js.record(*command, 0.2), script, "may not read it")
    map_of(script).chmod(0o644)
    js.record(*command, 0.3).assert_callers(*CALLS)
