"""A library may change its size while it is mapped. What was read from it before still holds."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import TESTS, compile_c, cpu_seconds, need, state_of, wait_until
from runtimes import debian, php
from terminal import Terminal
from test_rotation import series

LOADER = "/lib64/ld-linux-x86-64.so.2"


# Each returns a command, the file that it maps, and the innermost frames of its hot stack.
def plain_library(js):
    library = compile_c(js, "even.so", TESTS / "programs/loaded.c", "-shared", "-DNAME=even")
    command = [js.program("native"), "swaps_libraries", 600, 1]
    return command, library, ("main", "swaps_libraries", "even")


def libjvm(js):
    need("java", "javac")
    js.finish(js.spawn("javac", "-d", ".", TESTS / "programs/Work.java"))
    home, copy = Path(shutil.which("java")).resolve().parents[1], js.directory / "jdk"
    js.finish(js.spawn("cp", "-rs", home, copy))
    # These find the rest of the JDK from where they really are.
    for name in "bin/java", "lib/libjli.so", "lib/server/libjvm.so":
        (copy / name).unlink()
        shutil.copy(home / name, copy / name)
    # Interpreted frames have names only for as long as the JVM's tables are read.
    command = [copy / "bin/java", "-Xint", "example.Work", "split", 600]
    return command, copy / "lib/server/libjvm.so", ("example.Work.split", "example.Work.hot")


def php_binary(js):
    copy = Path(shutil.copy(debian("php"), js.directory))
    # The kernel refuses writes to a program that it has started itself.
    return [LOADER, *php(js, copy, "function"), 600], copy, ("hot",)


every_library = pytest.mark.parametrize("prepare", [plain_library, libjvm, php_binary])


def append_a_byte(path):
    with path.open("ab") as file:
        file.write(b"\0")


def only_child(pid):
    (child,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(child)


@every_library
def test_under_rotation(js, prepare):
    command, library, stack = prepare(js)
    recorder = js.start("record", "-F", 4000, "--unwind", js.unwind, "--rotate", 0.2, *command)

    def finished_files():
        if state_of(recorder.pid) == "Z":
            os.killpg(recorder.pid, signal.SIGKILL)  # or its command would run on
            pytest.fail(f"the recorder ended with {recorder.wait()}: {recorder.stderr.read()}")
        return series(js)[:-1]

    wait_until(lambda: finished_files() and js.load("-i", finished_files()[-1]).count(*stack))
    append_a_byte(library)
    # One more file is under way, and the change may be noticed only at its end.
    first_late = len(series(js)) + 1
    wait_until(lambda: len(finished_files()) >= first_late)
    target = only_child(recorder.pid)
    end = cpu_seconds(target) + 0.3
    wait_until(lambda: finished_files() and cpu_seconds(target) > end)
    recorder.terminate()
    js.finish(recorder, 143)
    late = js.load("-i", *series(js)[first_late:])
    late.assert_callers(*stack)
    assert late.count(*stack) >= 0.5 * late.total
    if prepare == libjvm:
        assert late.count("JavaCalls::call_helper") >= late.count(*stack)


@every_library
def test_under_top(js, one_build, prepare):
    command, library, stack = prepare(js)
    terminal = Terminal(js, js.binary, "top", "--unwind", js.unwind, "--", *command)

    def is_hottest(screen):
        return re.search(rf"\*Self.*\n.*%  {re.escape(stack[-1])}  ", screen)

    wait_until(lambda: is_hottest(terminal.wait_for("Live: ")))
    append_a_byte(library)
    screens = set()

    def has_been_redrawn():
        screen = terminal.tmux("capture-pane", "-p")
        assert "Live: " in screen and is_hottest(screen), screen
        screens.add(screen)
        return len(screens) > 2

    wait_until(has_been_redrawn)
    terminal.press("q")
    terminal.wait_for("status 0")
