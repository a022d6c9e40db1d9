"""The page, in headless Chromium. The checks themselves are in page_checks.js."""

import json
import shutil
import stat

from harness import TESTS, line_of, need, node_tool, wait_until

NASTY = '</script><img src=x onerror="window.broken=1">\x1b'


def check(js, name, /, options=(), **expected):
    need("chromium", "node")
    page = js.run("view", "--no-open", *options).stdout.strip()
    settings = dict(page=page, chromium=shutil.which("chromium"), **expected)
    settings["playwright"] = str(node_tool("playwright-core"))
    js.finish(js.spawn("node", TESTS / "e2e/page_checks.js", name, json.dumps(settings)))


def shares(profile, kind):
    return {
        f["name"]: f[kind] / profile.total for f in profile.report["functions"] if f[kind] > 200
    }


def test_flame_graph_and_table(js, one_build):
    mixed = js.record_jit(seconds=0.5)
    profile = js.load("--frames", "language")
    names = "browsing,searching,earlierLinks"
    own, total = shares(profile, "self"), shares(profile, "total")
    check(js, names, self=own, total=total, mixedSelf=shares(mixed, "self"))


def test_timeline(js, one_build):
    profile = js.record(js.program("native"), "threads", 0.4, 2)
    half = profile.report["duration_ns"] // 2
    thread = js.json("report", "--group-by", "thread")["groups"][0]
    check(js, "timeline", half=half, early=js.load("--time", f",{half / 1e9}").total, thread=thread)


def test_source_beside_machine_code(js, one_build):
    script = js.program("loop.js")
    js.record("node", script, 0.5, options=["--setup"])  # which gives the times of compilations
    annotation = js.json("annotate")
    hottest = max(
        annotation["versions"][0]["instructions"], key=lambda each: each["blamed_samples"]
    )
    line = line_of(script, "// HOT")
    check(js, "code", name=annotation["name"], line=line, mnemonic=hottest["text"].split()[0])


def test_names_and_source_stay_text(js, one_build):
    (js.directory / "<b>.toy").write_text(f"{NASTY}\n" * 20)
    js.record_jit(hot_name=NASTY, lines="true", source=js.directory / "<b>.toy", seconds=0.2)
    check(js, "text", name=NASTY.replace("\x1b", "\\x1b"))


def test_time_off_the_cpu(js, one_build):
    profile = js.record(js.program("native"), "naps", 0.6, 2, options=["--wall"])
    late = js.load("--off-cpu", "--time", "0.1,").total
    weights = {g["name"]: g["self_weight"] for g in js.json("report", "-s", "activity")["groups"]}
    share = 100 * weights["waiting"] / sum(weights.values())
    check(js, "waits", all=profile.total, off=profile.report["off_cpu"], late=late, offShare=share)
    check(js, "onlyWaits", options=["--off-cpu"])


def test_deoptimisations_pauses_and_compilations(js, one_build):
    (js.directory / "loop.x").write_text("one\ntwo\nthree\nfour\n")
    report = js.record(js.program("reporter"), "old", 0.2).report
    found = js.json("compilations")
    times = dict(duration=report["duration_ns"])
    times["deoptimization"] = found["deoptimizations"][1]["time_ns"]
    # On a busy machine, the last sample before the pause may be too long ago.
    paused = next(filter(lambda pause: pause["function"], found["pauses"]))
    check(js, "jitEvents", **times, pause=paused["start_ns"], paused=paused["function"])


def test_a_profile_without_samples(js, one_build):
    js.run("record", "-F", 1, "true")
    check(js, "empty")


def test_view_opens_a_browser_or_says_where_the_page_is(js):
    js.record_jit(seconds=0.1)
    page = js.directory / "jitscope.data.html"
    result = js.run("view")
    assert result.stdout == f"{page}\n" and "no browser" in result.stderr
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert page.read_text() == js.run("export", "--format", "html").stdout

    js.environment["BROWSER"] = "cp -t bin"
    assert js.run("view", "-o", "a $(b) c.html").stderr == ""
    wait_until((js.directory / "bin/a $(b) c.html").exists)
    assert "overwrite" in js.run("view", "-o", "jitscope.data", status=2).stderr
