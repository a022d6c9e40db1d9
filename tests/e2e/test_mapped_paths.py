"""A mapping's path means something only in its process's own root."""

import ctypes
import os
import re
import shutil
from pathlib import Path

import pytest
from containers import need_namespaces, start_recording, stop_recording
from harness import SLOWNESS, TESTS, compile_c, cpu_seconds, need, wait_until

IN_OPEN = 0x20
STACK = ("main", "swaps_libraries", "even")
WITHOUT_MAP_FILES = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"]

with_and_without_map_files = pytest.mark.parametrize(
    "prefix", [[], WITHOUT_MAP_FILES], ids=["map_files", "no_map_files"]
)


@pytest.fixture
def library(js, root_only):
    need_namespaces()
    (js.directory / "app").mkdir()
    return compile_c(js, "app/even.so", TESTS / "programs/loaded.c", "-shared", "-DNAME=even")


class Watch:
    """Sees anyone open a file."""

    def __init__(self, path):
        libc = ctypes.CDLL(None)
        self.path = path
        self.events = open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0)
        assert libc.inotify_add_watch(self.events.fileno(), bytes(path), IN_OPEN) >= 0

    def assert_never_opened(self):
        with self.events:
            assert not self.events.read(4096), f"{self.path} was opened"
            self.path.read_bytes()
            assert self.events.read(4096)


def wait_for_library(target):
    wait_until(lambda: "even.so" in Path(f"/proc/{target.pid}/maps").read_text())


def attach(js, target, prefix):
    may_follow = js.spawn(*prefix, "sh", "-c", f"cat /proc/{target.pid}/map_files/* >/dev/null")
    assert (may_follow.wait() == 0) == (not prefix)
    recorder = start_recording(js, "--unwind", "dwarf", "-p", target.pid, prefix=prefix)
    end = cpu_seconds(target.pid) + 0.1 * SLOWNESS
    wait_until(lambda: cpu_seconds(target.pid) > end)
    return stop_recording(js, recorder)


def in_jail(js, library, seconds):
    """A command whose root has its own copy of the library, at the same path as outside."""
    program, jail = js.program("native"), js.directory / "jail"
    needed = re.findall(r"/\S+", js.finish(js.spawn("ldd", program)).stdout)
    for path in [program, library, *needed]:
        copy = Path(f"{jail}{path}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    enter = ["unshare", f"--root={jail}", f"--wd={library.parent}"]
    return [*enter, program, "swaps_libraries", seconds, 1]


@with_and_without_map_files
def test_a_path_that_leads_nowhere_inside_is_not_tried_outside(js, library, prefix):
    need("nsenter")
    shutil.copy(library, js.directory)
    watch = Watch(library)
    script = 'mount -t tmpfs none app && cp even.so app && cd app && exec "$@"'
    command = [js.program("native"), "swaps_libraries", 600, 1]
    target = js.spawn("unshare", "--mount", "sh", "-c", script, "sh", *command)
    wait_for_library(target)
    hide = ["mount", "-t", "tmpfs", "none", library.parent]
    js.finish(js.spawn("nsenter", "--target", target.pid, "--mount", *hide))
    profile = attach(js, target, prefix)
    watch.assert_never_opened()
    profile.assert_callers(*STACK)  # from its memory, if need be


def test_a_command_that_changes_its_root(js, library):
    command = in_jail(js, library, 0.3)
    watch = Watch(library)
    js.record(*command, unwind="dwarf").assert_callers(*STACK)
    watch.assert_never_opened()


@with_and_without_map_files
def test_attaching_to_a_process_with_another_root(js, library, prefix):
    command = in_jail(js, library, 600)
    watch = Watch(library)
    target = js.spawn(*command)
    wait_for_library(target)
    attach(js, target, prefix).assert_callers(*STACK)
    watch.assert_never_opened()
