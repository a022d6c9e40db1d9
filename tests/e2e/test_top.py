"""`top` and `report --tui`, in tmux."""

import re

from harness import need
from terminal import Terminal


def test_browsing_a_file(js):
    profile = js.record_jit(hot_name="hot\x1b[2J熱")
    share = 100 * profile.function("cold")["self"] / profile.total
    terminal = Terminal(js, js.binary, "report", "--tui", "--frames", "all")
    screen = terminal.wait_for("q quit")
    rows = screen.splitlines()[4:6]
    assert "hot\\x1b[2J熱" in rows[0] and re.match(rf" +{share:.1f}% .* cold", rows[1])

    terminal.press("Down", "Enter")
    terminal.wait_for("Code of cold", "imul", "jit code at 0x")
    terminal.press("c")
    assert re.search("cold.*calls_cold.*split.*main", terminal.wait_for("Callers of cold"), re.S)
    terminal.press("Escape")
    terminal.wait_for("*Self")
    terminal.press("/", "CALLS_c", "Enter")
    terminal.wait_for("calls_cold", gone=["calls_hot"])
    terminal.press("e")
    assert re.search(r"calls_cold.*\n.* cold", terminal.wait_for("Callees of calls_cold"))
    terminal.press("h")
    terminal.wait_for("Health: ")
    terminal.tmux("resize-window", "-x", 5, "-y", 2)
    terminal.press("Enter", "End", "Left", "s", "End")
    terminal.tmux("resize-window", "-x", 120, "-y", 30)
    terminal.wait_for("*Total", "q quit")
    terminal.press("q")
    terminal.wait_for("status 0")


def test_top_shows_a_commands_jit_code_live(js):
    need("node")
    script = f"echo hello from $$; exec node {js.program('loop.js')} 600"
    terminal = Terminal(js, js.binary, "top", "--unwind", js.unwind, "sh", "-c", script)
    terminal.wait_for("Live: ", "spin  loop.js:", gone=["\nhello"])
    terminal.press("/", "spin loop.js", "Enter", "Enter")
    terminal.wait_for("turbofan", "// HOT")
    terminal.press("p")
    terminal.wait_for("Paused: ")
    terminal.press("C-c")
    pid = re.search(r"hello from (\d+)", terminal.wait_for("status 0"))[1]
    js.pids.add(int(pid))
    assert js.spawn("test", "-d", f"/proc/{pid}").wait() == 1
    assert not list(js.directory.glob("jitscope*")) and js.leftovers() == []


def test_top_keeps_to_a_tier_that_has_yet_to_appear(js):
    need("node")
    script = f"sleep 2; exec node {js.program('loop.js')} 600"
    options = ["--unwind", js.unwind, "--frames", "all", "--tier", "turbofan"]
    terminal = Terminal(js, js.binary, "top", *options, "sh", "-c", script)
    screen = terminal.wait_for("Live: ", "spin  loop.js:")
    assert "ignition" not in screen and "node::InitializeOnce" not in screen
    terminal.press("q")
    terminal.wait_for("status 0")


def test_top_attaches_and_shows_native_code(js):
    target = js.spawn(js.program("castor"), 600)
    terminal = Terminal(js, js.binary, "top", "--unwind", js.unwind, "-p", target.pid)
    terminal.wait_for("%  castor  castor")
    terminal.press("Enter")
    terminal.wait_for("native code at", "twin.c:", "jnz")
    assert target.poll() is None
    target.kill()
    terminal.wait_for("Ended: ")
    terminal.press("q")
    terminal.wait_for("status 0")


def test_failures(js):
    assert "needs a terminal" in js.run("top", "true", status=1).stderr
    assert "jitscope top --help" in js.run("top", status=2).stderr
    Terminal(js, js.binary, "top", "./absent").wait_for("cannot run ./absent", "status 1")
