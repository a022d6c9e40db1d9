"""Makes containers out of namespaces, and drives recordings that run beside their targets."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import SLOWNESS, need, wait_for_sampling

IN_GUEST = bool(os.environ.get("JITSCOPE_TEST_GUEST"))
FREQUENCY = 4000 // SLOWNESS
NEW_PIDS = ["unshare", "--pid", "--fork"]
# The working directory stays the test's own, although it can no longer be reached by its path.
PRIVATE_TMP = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh"]


def need_namespaces():
    need("unshare")
    if subprocess.run([*NEW_PIDS, *PRIVATE_TMP, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make pid and mount namespaces")


def relative(js, name):
    return os.path.relpath(js.program(name), js.directory)


def contained(js, name, *arguments):
    """Runs a test program as process 1, from a /tmp of its own that goes when it exits."""
    script = 'cp "$0" /tmp/program && cd /tmp && exec ./program "$@"'
    return [*NEW_PIDS, *PRIVATE_TMP, "sh", "-c", script, relative(js, name), *arguments]


def start_recording(js, *options, prefix=()):
    """Returns once the target is being sampled."""
    path = js.directory / "jitscope.data"
    path.unlink(missing_ok=True)
    recorder = js.spawn(*prefix, js.binary, "record", "-F", FREQUENCY, *options)
    wait_for_sampling(recorder, path)
    return recorder


def stop_recording(js, recorder):
    recorder.terminate()
    js.finish(recorder)
    return js.load()


def open_files(pid):
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            found.append(os.readlink(link))
        except FileNotFoundError:
            pass
    return found
