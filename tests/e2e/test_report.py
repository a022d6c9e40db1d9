import os
import pty
import re
from collections import Counter

import pytest
from harness import assert_share


def rows(text):
    """The names in a table or a tree, with their two shares."""
    _, body = text.split("\n\n", 1)  # the health comes first
    found = re.findall(r"^ *(\S+%|-) +(\S+%|-) +(?:[\d,]+  )?[|`> -]*(\S+)", body, re.MULTILINE)
    return [(name, first, second) for first, second, name in found]


def percent(part, whole):
    return f"{100 * part / whole:.1f}%"


def test_overview_opens_with_health_and_has_all_three_views(js):
    profile = js.record_jit()
    text = js.run("report", "--frames", "all").stdout
    order = ["Health:", "named", "complete", "truncated", "broken", "lost", "Hot functions"]
    positions = [text.index(word) for word in [*order, "Top-down", "Bottom-up"]]
    assert positions == sorted(positions)
    hot = profile.function("hot")
    shares = [percent(hot[key], profile.total) for key in ("self", "total")]
    assert rows(text)[0] == ("hot", *shares)


def test_trees_run_in_opposite_directions(js):
    js.record(js.program("native"), "split", 0.3)
    top_down = [row[0] for row in rows(js.run("report", "--top-down", "--percent-limit=5").stdout)]
    assert top_down[-6:] == ["main", "split", "calls_hot", "hot", "calls_cold", "cold"]
    bottom_up = [row[0] for row in rows(js.run("report", "--bottom-up").stdout)]
    assert bottom_up[:4] == ["hot", "calls_hot", "split", "main"]


def test_json_tree_agrees_with_folded_stacks(js):
    profile = js.record(js.program("native"), "split", 0.3)
    path, stacks = [], Counter()
    for node in js.json("report", "--top-down")["top_down"]:
        path[node["depth"] :] = [node["name"]]
        if node["self"]:
            stacks[("native", *path)] += node["self"]
    assert stacks == profile.stacks


def test_recursion_counts_once_in_total(js):
    profile = js.record(js.program("native"), "deep", 0.2, 20)
    assert profile.function("recurse")["total"] == profile.count("recurse") <= profile.total


def test_grouping_by_module(js):
    profile = js.record_jit()
    groups = {group["name"]: group for group in js.json("report", "--group-by", "module")["groups"]}
    assert (
        groups["[jit]"]["self"]
        >= profile.function("hot")["self"] + profile.function("cold")["self"]
    )
    assert groups["testjit"]["total"] >= groups["[jit]"]["total"] > groups["testjit"]["self"]
    assert rows(js.run("report", "--sort", "dso").stdout)[0][0] == "[jit]"


def test_grouping_and_filtering_by_thread(js):
    js.record(js.program("native"), "threads", 0.4)
    busy, lazy = js.json("report", "--group-by", "thread")["groups"][:2]
    assert (busy["name"], lazy["name"]) == ("busy", "lazy")
    assert_share(busy["self"], busy["self"] + lazy["self"], 0.75)
    for pattern in ("lazy", "laz", lazy["tid"]):
        assert js.load("--thread", pattern).total == lazy["self"]
    assert js.load("--thread", "busy", "--thread", "lazy").total == busy["self"] + lazy["self"]


def test_filtering_by_function_prefers_the_exact_name(js):
    profile = js.record_jit()
    selected = js.load("--function", "call")
    assert selected.total == profile.count("call")
    assert js.load("--function", "s_cold").total == profile.count("calls_cold")
    assert selected.report["samples"] == profile.total


def test_filtering_by_time(js):
    profile = js.record(js.program("native"), "phases", 0.4)
    # The program sleeps between its phases, so one of these cuts falls in that gap.
    for tenths in range(2, int(profile.report["duration_ns"] / 1e8), 2):
        before, after = js.load("--time", f",{tenths / 10}"), js.load("--time", f"{tenths / 10},")
        assert before.total + after.total == profile.total
        if after.count("hot") == 0:
            break
    assert before.count("cold") == 0 and before.count("hot") == profile.count("hot") > 0


def on_terminal(js, *arguments):
    controller, terminal = pty.openpty()
    process = js.start(*arguments, stdout=terminal)
    os.close(terminal)
    shown = b""
    try:
        while block := os.read(controller, 65536):
            shown += block
    except OSError:  # the other end closed
        pass
    os.close(controller)
    js.finish(process)
    return shown.decode()


def test_colour_and_pager_only_on_a_terminal(js):
    js.record_jit(seconds=0.1)
    js.environment["PAGER"] = "sed s/^/paged:/"
    assert not re.search("\x1b|paged:", js.run("report").stdout)
    assert re.match("paged:\x1b", on_terminal(js, "report"))
    js.environment["NO_COLOR"] = "1"
    assert not re.search("\x1b|paged:", on_terminal(js, "report", "--no-pager"))


def test_export_to_a_file(js):
    js.record_jit(seconds=0.1)
    assert js.run("export", "--format", "folded", "-o", "out").stdout == ""
    assert (js.directory / "out").read_text() == js.run("export", "--format", "folded").stdout
    assert "No space" in js.run("export", "--format=folded", "-o/dev/full", status=1).stderr


def test_profile_without_samples_says_so(js):
    js.run("record", "-F", "1", "true")
    assert "no samples" in js.run("report").stdout
    assert js.json("report")["functions"] == []


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["report", "-i", "missing"], 1, "jitscope record"),
        (["report", "--thread", "nonsense"], 1, "no thread in the profile matches"),
        (["report", "-e", "cycles"], 1, "It has: cpu-clock"),
        (["report", "--time", "3,1"], 2, "--time takes"),
        (["report", "--group-by", "colour"], 2, "--group-by takes"),
        (["report", "jitscope.data"], 2, "use -i"),
        (["export"], 2, "needs a format"),
        (["export", "--format", "folded", "-o", "jitscope.data"], 2, "would overwrite"),
        (["nonsense"], 2, "no command 'nonsense'"),
    ],
)
def test_failures_and_misuse(js, arguments, status, message):
    js.run("record", "true")
    assert message in js.run(*arguments, status=status).stderr
