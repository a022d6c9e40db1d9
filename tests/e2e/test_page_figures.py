"""The page shows the same figures as `report` and `annotate`, and works in Firefox too."""

import json
import re
import socket
from collections import Counter

from harness import need, node_tool, wait_until
from test_page import check

MARKS = ("[broken]", "[truncated]")


def read_page(js, *checks):
    check(js, ",".join([*checks, "figures"]), output=str(js.directory / "figures.json"))
    return json.loads((js.directory / "figures.json").read_text())


def assert_printed(text, part, whole):
    assert abs(float(text.rstrip("%") or 0) - 100 * part / whole) <= 0.1


def compare_table(rows, profile):
    """Returns how many callees were on the stack already when they were called."""
    functions = profile.report["functions"]
    shown = Counter((row["name"], row["self"], row["total"]) for row in rows)
    wanted = Counter((f["name"], f["self"], f["total"]) for f in functions)
    assert {key: n for key, n in shown.items() if key[0] not in MARKS} == wanted
    for row in rows:
        assert_printed(row["share"], row["self"], profile.total)

    calls, recursive = Counter(), set()
    for (_, *stack), count in profile.stacks.items():
        pairs = list(zip(stack, stack[1:]))
        calls.update(dict.fromkeys(pairs, count))
        recursive.update(pair for depth, pair in enumerate(pairs) if pair[1] in stack[:depth])
    # Folded stacks have only names to go by, and the harness gives all unannounced code one.
    names = Counter(row["name"] for row in rows if not re.match(r"\[unknown(]| 0x)", row["name"]))
    calls = {pair: n for pair, n in calls.items() if names[pair[0]] == names[pair[1]] == 1}
    for kind, order in ("callees", 1), ("callers", -1):
        listed = {(row["name"], name)[::order]: n for row in rows for name, n in row[kind]}
        assert {p: n for p, n in listed.items() if names[p[0]] == names[p[1]] == 1} == calls
    return len(recursive)


def compare_compilation(shown, version, annotation):
    whole = annotation["code_samples"] or 1
    assert_printed(shown["share"], version["samples"], whole)
    for row in shown["lines"] + shown["instructions"]:
        assert_printed(row["share"], row["self"], whole)
    instructions = {
        f"+{int(each['address'], 16) - int(version['address'], 16):x}": each
        for each in version["instructions"]
    }
    # Code that was gone before it could be read has its samples on no line.
    lines = Counter(
        {"": version["samples"]} if version["kind"] == "unknown" and not instructions else {}
    )
    for each in instructions.values():
        innermost = each["inlined"][0]["name"] if each["inlined"] else version["function"]
        if innermost == annotation["name"]:
            lines[str(each["line"] or "")] += each["blamed_samples"]
    shown_lines = Counter()
    for row in shown["lines"]:
        shown_lines[row["place"]] += row["self"]
    assert +shown_lines == +lines, annotation["name"]
    assert set(shown["inlined"]) == {c["name"] for i in instructions.values() for c in i["inlined"]}
    if version["problem"]:
        return
    assert {row["place"]: (row["self"], row["calls"]) for row in shown["instructions"]} == {
        offset: (each["blamed_samples"], each["callee_samples"])
        for offset, each in instructions.items()
        if each["blamed_samples"] or each["callee_samples"]
    }
    assert sorted(shown["callees"]) == sorted(
        [offset, callee["name"], callee["samples"]]
        for offset, each in instructions.items()
        for callee in each.get("callees", [])
    )


def compare_code(js, figures):
    rows = [row for row in figures["tables"]["all"] if "compilations" in row]
    for name in {row["name"] for row in rows}:
        # Of several with one name, `annotate` takes the hottest.
        annotation = js.json("annotate", name)
        versions = sorted(annotation["versions"], key=lambda v: (v["address"], v["samples"]))
        wanted = [(version["address"], version["samples"]) for version in versions]
        candidates = [
            sorted(row["compilations"], key=lambda c: (c["address"], c["self"]))
            for row in rows
            if (row["name"], row["total"]) == (name, annotation["total"])
        ]
        same = [each for each in candidates if [(c["address"], c["self"]) for c in each] == wanted]
        assert same, name
        for shown, version in zip(same[0], versions):
            compare_compilation(shown, version, annotation)


def test_every_function_has_the_figures_of_report_and_annotate(js, one_build):
    command = ["node", js.program("parse_with_acorn.js"), node_tool("acorn"), 0.8]
    # Few samples, since `annotate` is run for each function that they find.
    js.run("record", "-F", 150, "--unwind", js.unwind, "--", *command)
    figures = read_page(js, "deepZoom")
    assert figures["opening"] == "language"
    for frames, rows in figures["tables"].items():
        assert compare_table(rows, js.load("--frames", frames)) > 10

    titles = {"own": "own code", "dependency": "dependencies"}
    for key, grouping in ("activities", "activity"), ("origins", "origin"):
        report = js.json("report", "-s", grouping)
        assert len(figures[key]) == len(report["groups"])
        for group in report["groups"]:
            text = figures[key][titles.get(group["name"], group["name"])]
            assert_printed(text, group["self"], report["selected"])
    tiers = {group["name"]: group["self"] for group in js.json("report", "-s", "tier")["groups"]}
    for title, names in ("Optimised JIT", ["turbofan", "jit"]), ("Baseline JIT", ["sparkplug"]):
        samples = sum(tiers.get(name, 0) for name in names)
        assert_printed(figures["tiers"].get(title, ""), samples, sum(tiers.values()))
    compare_code(js, figures)


def test_inlined_functions_have_their_figures_and_their_hosts_tier(js, one_build):
    js.record(js.program("inlined"), 0.2)
    figures = read_page(js)
    compare_table(figures["tables"]["all"], js.load())
    compare_code(js, figures)
    (digest,) = [row for row in figures["tables"]["all"] if row["name"] == "digest"]
    assert {"round_of", "mix", "square"} <= set(digest["compilations"][0]["inlined"])
    tiers = {group["name"]: group["self"] for group in js.json("report", "-s", "tier")["groups"]}
    assert_printed(figures["tiers"]["Native"], tiers["native"], sum(tiers.values()))


class Firefox:
    """A client of Marionette, whose messages are JSON after its length and a colon."""

    def __init__(self, js):
        folder = js.directory / "firefox"
        folder.mkdir()
        settings = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}
        lines = [f'user_pref("{key}", {json.dumps(value)});\n' for key, value in settings.items()]
        (folder / "user.js").write_text("".join(lines))
        command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder]
        self.process = js.spawn(*command, env={**js.environment, "HOME": str(folder)})
        port = folder / "MarionetteActivePort"
        wait_until(lambda: port.exists() and port.read_text())
        self.stream = socket.create_connection(("127.0.0.1", int(port.read_text()))).makefile("rwb")
        self.receive()
        self.ask("NewSession")

    def receive(self):
        size = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(size)))

    def ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result.get("value")

    def press(self, keys):
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.ask("PerformActions", actions=[{"type": "key", "id": "keys", "actions": steps}])

    def evaluate(self, expression):
        return self.ask("ExecuteScript", script=f"return {expression}", args=[])

    def text_of(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.innerText")


def test_the_page_works_in_firefox(js, one_build):
    need("firefox-esr")
    js.record_jit(seconds=0.2)
    hottest = js.json("report", "--frames", "language")["functions"][0]
    firefox = Firefox(js)
    firefox.ask("Navigate", url=f"file://{js.run('view', '--no-open').stdout.strip()}")
    wait_until(lambda: firefox.evaluate("document.body.ariaBusy") == "false")
    enter = "\ue007"
    firefox.press(f"/^{hottest['name']}${enter}")
    assert f"{hottest['total']:,} samples" in firefox.text_of("#tooltip")
    firefox.press("2n")
    assert f"{hottest['self']:,}" in firefox.text_of("#tree :focus")
    firefox.press(f"3{enter}")
    wait_until(lambda: firefox.text_of("#assembly tbody"))
    assert firefox.text_of("#code-name") == hottest["name"]
