"""The archive runs in roots that have none of this machine's libraries."""

import json
import platform
import shutil
import subprocess
import tarfile

import pytest
from harness import TESTS, missing, need
from test_push import server  # noqa: F401

ROOT = TESTS.parent
LARGEST_ARCHIVE = 15_000_000
NATIVE_CALLS = ("main", "split", "calls_hot", "hot")


def make_archive(build, directory):
    """Makes a copy of its own, since tests that run side by side would write the same file."""
    processor = build.name if build.name in ("aarch64", "x86_64") else platform.machine()
    is_native = processor == platform.machine()
    root = "/" if is_native else ROOT / "build/roots/bookworm-arm64"
    strip = "strip" if is_native else f"{processor}-linux-gnu-strip"
    archive = directory / f"jitscope-0-linux-{processor}.tar.gz"
    subprocess.run([ROOT / "packaging/make-archive", build, root, strip, archive], check=True)
    assert archive.stat().st_size <= LARGEST_ARCHIVE
    with tarfile.open(archive) as contents:
        assert {name.split("/")[0] for name in contents.getnames()} == {archive.name[:-7]}
        contents.extractall(directory)
    return directory / archive.name[:-7]


@pytest.fixture(scope="module")
def unpacked(request, tmp_path_factory):
    build = (request.config.getoption("build") or [ROOT / "build"])[0]
    return make_archive(ROOT / build, tmp_path_factory.mktemp("archive"))


class Guest:
    """A root with the archive in /opt, and only a link to it on the PATH."""

    def __init__(self, js, unpacked, files=None):
        need("unshare", "chroot")
        self.js, self.root = js, js.directory / "root"
        if files:
            subprocess.run(["cp", "-a", files, self.root], check=True)
        for folder in ("usr/local/bin", "proc", "sys", "tmp"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        shutil.copytree(unpacked, self.root / "opt/jitscope")
        (self.root / "usr/local/bin/jitscope").symlink_to("/opt/jitscope/bin/jitscope")

    def run(self, *arguments, status=0, mounts=True):
        script = "mount -t proc none $0/proc && mount --rbind /sys $0/sys && " * mounts
        script += 'exec env PATH=/usr/local/bin:/usr/bin "$(command -v chroot)" "$0" jitscope "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, self.root, *arguments]
        return self.js.finish(self.js.spawn(*command), status)

    def record(self, *arguments):
        self.output = self.run("record", "-F", 4000, *arguments)
        return self.js.load("-i", self.root / "jitscope.data")


@pytest.fixture
def enter(js, unpacked, root_only, one_build):
    return lambda files=None: Guest(js, unpacked, files)


def debian_11():
    packages = ["python3-minimal", "libcurl4", "coreutils"]
    command = [ROOT / "tools/debian-root", "--name", "old", "bullseye", "amd64", *packages]
    return subprocess.check_output(command, text=True).strip()


def test_an_empty_root(js, enter):
    guest = enter()
    shutil.copy(TESTS / "fixtures/aarch64.data", guest.root)
    assert "mul x" in guest.run("annotate", "-i", "aarch64.data", mounts=False).stdout
    source = TESTS / "programs/native.c"
    command = ["gcc", "-D_GNU_SOURCE", "-O2", "-static", "-o", guest.root / "native", source]
    js.finish(js.spawn(*command))
    guest.record("/native", "split", 0.4).assert_callers(*NATIVE_CALLS)
    assert json.loads(guest.run("doctor", "--json").stdout)["can_record"]
    refusal = guest.run(
        "record", "--push", "http://127.0.0.1:1", "--service", "a", "/native", status=125
    )
    assert "--push needs libcurl" in refusal.stderr


def test_a_musl_root(js, enter):
    need("musl-gcc")
    guest = enter()
    (guest.root / "lib").mkdir()
    shutil.copy("/lib/ld-musl-x86_64.so.1", guest.root / "lib")
    source = TESTS / "programs/native.c"
    js.finish(js.spawn("musl-gcc", "-D_GNU_SOURCE", "-O2", "-o", guest.root / "native", source))
    guest.record("/native", "split", 0.4).assert_callers(*NATIVE_CALLS)


def test_debian_11(js, enter, server):  # noqa: F811
    guest = enter(debian_11())
    name = "spin_\N{GREEK SMALL LETTER ALPHA}_\N{DESERET SMALL LETTER LONG I}"
    script = f"import time\ndef {name}():\n while time.process_time() < 0.5: sum(range(999))\n"
    (guest.root / "work.py").write_text(f"{script}{name}()\n")
    assert guest.record("python3", "work.py").count(name) > 1000

    server.start()
    guest.run("record", "--push", server.url, "--service", "shop", "python3", "work.py")
    assert sum(server.kept.values()) > 250


def test_a_command_gets_nothing_of_the_archives(js, unpacked, one_build):
    js.environment["GCONV_PATH"] = "/nowhere"
    recorded = js.spawn(unpacked / "bin/jitscope", "record", "-q", "--no-setup", "env")
    assert js.finish(recorded).stdout == js.finish(js.spawn("env")).stdout
    del js.environment["GCONV_PATH"]
    recorded = js.spawn(unpacked / "bin/jitscope", "record", "-q", "--no-setup", "env")
    assert js.finish(recorded).stdout == js.finish(js.spawn("env")).stdout


def test_pushing_with_this_machines_c_library(js, unpacked, server, one_build):  # noqa: F811
    js.binary = unpacked / "bin/jitscope"
    server.start()
    js.record_jit(options=["--push", server.url, "--service", "shop"])
    assert sum(server.kept.values()) > 1000


def test_it_has_the_licence_of_each_library(unpacked):
    listed = [
        line.split()[0] for line in (unpacked / "licences/README").open() if "source pa" in line
    ]
    assert {"libc6", "libdw1", "libcapstone4", "libzydis4.0", "libiberty-dev"} <= set(listed)
    assert all((unpacked / "licences" / name).stat().st_size for name in [*listed, "LGPL-2.1"])


def test_the_archive_for_aarch64(js, one_build):
    need("qemu-aarch64")
    if not (ROOT / "build/aarch64/jitscope").exists():
        missing("what ./dev cross builds")
    home = make_archive(ROOT / "build/aarch64", js.directory)
    # The launcher would have this machine's kernel run the loader, so this does its part.
    loader = [home / "lib/jitscope", "--library-path", f"{home}/lib/glibc:{home}/lib"]
    command = ["qemu-aarch64", *loader, home / "libexec/jitscope", "annotate", "first"]
    assert "imul" in js.finish(js.spawn(*command, "-i", TESTS / "fixtures/version1.data")).stdout
