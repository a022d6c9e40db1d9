"""A recorder that is root takes only the sources that its target could read itself."""

import errno
import os
import shlex
import signal
import struct

import pytest
from containers import open_files, start_recording
from harness import NOBODY, TESTS, child_of, compile_c, missing, state_of, wait_until
from test_containers import unseen

GROUP, STRANGER = 4242, 4243
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
IN_GROUP = [*AS_NOBODY[:-1], f"--groups={GROUP}"]
WITHOUT_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
EMBED = ["--embed-source"]

pytestmark = pytest.mark.usefixtures("root_only")
both_kinds = pytest.mark.parametrize("kind", ["jit", "native"])


class Source:
    """A file that anyone may read, in a directory that only a stranger may enter."""

    def __init__(self, js):
        self.js = js
        self.directory = js.directory / "closed"
        self.directory.mkdir(mode=0o700)
        os.chown(self.directory, STRANGER, GROUP)
        self.path = self.file = self.directory / "source.c"
        self.write("ORIGINAL")
        self.file.chmod(0o644)

    def write(self, mark):
        lines = (TESTS / "programs/twin.c").read_text().splitlines()
        self.file.write_text("".join(f"/* {mark} */ {line}\n" for line in lines))

    def command(self, kind, seconds=0.1):
        """One whose lines are in this file."""
        if kind == "native":
            return [compile_c(self.js, "program", self.path, "-g", "-DTWIN=even"), seconds]
        settings = ["scenario=loops", "lines=true", f"source={self.path}", f"seconds={seconds}"]
        return [self.js.program("testjit"), *settings]

    def taken(self):
        """What the profile holds of it."""
        self.write("REPLACEMENT")
        result = self.js.run("annotate")
        assert f"{self.path.name}:" in result.stdout
        if "ORIGINAL" in result.stdout:
            return "text"
        assert "REPLACEMENT" in result.stdout
        return "checksum" if "has changed" in result.stderr else None


@pytest.fixture
def source(js):
    return Source(js)


def set_nobodys_acl(path, rights):
    owner, user, group, mask, others, no_id = 1, 2, 4, 16, 32, 0xFFFFFFFF
    entries = [(owner, 7, no_id), (user, rights, NOBODY), (group, 0, no_id), (mask, 7, no_id)]
    entries.append((others, path.stat().st_mode & 7, no_id))
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(path, "system.posix_acl_access", value)
    except OSError as error:
        assert error.errno == errno.EOPNOTSUPP
        missing("a file system with ACLs")


def stays_closed(source):
    pass


def is_linked_to(source):
    source.path = source.js.directory / "link.c"
    source.path.symlink_to(source.file)


def opens_to_its_group(source):
    source.directory.chmod(0o750)


def opens_by_acl(source):
    set_nobodys_acl(source.directory, 5)


def closes_by_acl(source):
    source.directory.chmod(0o755)
    set_nobodys_acl(source.file, 0)


@both_kinds
@pytest.mark.parametrize(
    "prepare, user, expected",
    [
        pytest.param(stays_closed, AS_NOBODY, None, id="closed"),
        pytest.param(is_linked_to, AS_NOBODY, None, id="symlink"),
        pytest.param(opens_to_its_group, IN_GROUP, "text", id="in_group"),
        pytest.param(opens_to_its_group, AS_NOBODY, None, id="not_in_group"),
        pytest.param(opens_by_acl, AS_NOBODY, "text", id="acl_allows"),
        pytest.param(closes_by_acl, AS_NOBODY, None, id="acl_denies"),
        pytest.param(stays_closed, [], "text", id="root"),
        pytest.param(stays_closed, WITHOUT_CAPABILITIES, None, id="root_without_capabilities"),
    ],
)
def test_the_kernel_judges(js, source, kind, prepare, user, expected):
    prepare(source)
    assert (js.spawn(*user, "cat", source.path).wait() == 0) == bool(expected)
    js.record(*user, *source.command(kind, 0.2), unwind="fp", options=EMBED)
    assert source.taken() == expected


@both_kinds
@pytest.mark.parametrize("user, expected", [(AS_NOBODY, None), (IN_GROUP, "checksum")])
def test_a_checksum_takes_the_same_rights(js, source, kind, user, expected):
    opens_to_its_group(source)
    js.record(*user, *source.command(kind, 0.2), unwind="fp")
    assert source.taken() == expected


@both_kinds
@pytest.mark.parametrize("mode, expected", [(0o700, None), (0o755, "text")], ids=["closed", "open"])
def test_a_process_that_has_gone_before_it_is_seen(js, source, kind, mode, expected):
    source.directory.chmod(mode)
    # A dump is believed only if it belongs to root or to the last user that was seen.
    user = WITHOUT_CAPABILITIES if kind == "jit" else AS_NOBODY
    script = shlex.join(map(str, [*user, *source.command(kind, 0.02)]))
    js.record(*unseen(script), unwind="fp", options=EMBED)
    assert source.taken() == expected


@both_kinds
@pytest.mark.parametrize("is_seen_again", [True, False], ids=["lives_on", "exits_unseen"])
def test_a_process_that_drops_its_privileges(js, source, kind, is_seen_again):
    seconds = 0.2 if is_seen_again else 0.02
    command = source.command("jit", seconds)
    if kind == "native":
        # Root chose the program, so only a library that it loads afterwards is in doubt.
        options = ["-g", "-shared", "-fPIC", "-DTWIN=even", "-Dmain=unused"]
        compile_c(js, "even.so", source.path, *options)
        command = [js.program("native"), "swaps_libraries", seconds, 1]
    dropper = compile_c(js, "drops.so", TESTS / "programs/drops_privileges.c", "-shared", "-fPIC")
    command = ["sh", "-c", '"$@"; exit', "sh", "env", f"LD_PRELOAD={dropper}", *command]
    recorder = start_recording(js, "--unwind", "fp", *EMBED, "--", *command)
    assert recorder.stdout.readline() == "ready\n"
    wait_until(lambda: str(dropper) in open_files(recorder.pid))
    shell = child_of(recorder.pid)
    # As if it had opened its dump while it was root.
    dump = js.directory / f"jit-{child_of(shell)}.dump"
    dump.touch()
    dump.chmod(0o666)
    if not is_seen_again:
        recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.write("\n")
    recorder.stdin.flush()
    if not is_seen_again:
        wait_until(lambda: state_of(shell) == "Z")
        recorder.send_signal(signal.SIGCONT)
    js.finish(recorder)
    assert source.taken() is None
