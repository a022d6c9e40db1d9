"""A real terminal, in a tmux server of the test's own."""

import shlex
import time

from harness import TIMEOUT, need


class Terminal:
    def __init__(self, js, *command):
        need("tmux")
        self.js = js
        js.environment.update(LC_ALL="C.UTF-8", TMPDIR=js.directory)
        js.spawn("tmux", "-S", "tmux.socket", "-f", "/dev/null", "-D")
        script = f"{shlex.join(map(str, command))}; echo status $?; exec cat"
        deadline = time.monotonic() + TIMEOUT
        while not (js.directory / "tmux.socket").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.tmux("new-session", "-d", "-x", 120, "-y", 30, "sh", "-c", script)

    def tmux(self, *arguments):
        return self.js.finish(self.js.spawn("tmux", "-S", "tmux.socket", *arguments)).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_for(self, *texts, gone=()):
        deadline = time.monotonic() + TIMEOUT / 3
        while True:
            screen = self.tmux("capture-pane", "-p")
            if all(text in screen for text in texts) and not any(text in screen for text in gone):
                return screen
            assert time.monotonic() < deadline, screen
            time.sleep(0.1)
