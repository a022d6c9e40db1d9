import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from harness import Jitscope, need
from jvms import SOURCES, java_in

ROOT = Path(__file__).resolve().parents[2]
pytest.register_assert_rewrite("interpreters")


def pytest_addoption(parser):
    parser.addoption("--build", action="append", help="a build directory to test; may be repeated")
    parser.addoption("--unwind", help="the mode for tests that name none")
    parser.addoption("--every-case", action="store_true", help="in every build, not only the first")


def pytest_configure():
    # A shell's background job ignores these, and so would every program that a test signals.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def builds(config):
    return [Path(path).resolve() for path in config.getoption("build") or [ROOT / "build"]]


def pytest_generate_tests(metafunc):
    if "build" in metafunc.fixturenames:
        chosen = builds(metafunc.config)[: 1 if "one_build" in metafunc.fixturenames else None]
        metafunc.parametrize("build", chosen, ids=lambda path: path.name)


def pytest_collection_modifyitems(config, items):
    """Later builds run every test, but only a sixth of its cases, to keep CI within its time."""
    if config.getoption("every_case"):
        return
    first, seen, kept, left_out = builds(config)[0], Counter(), [], []
    for item in items:
        build = getattr(item, "callspec", None) and item.callspec.params.get("build")
        is_kept = build in (None, first) or seen[item.function, build] % 6 == 0
        seen[item.function, build] += 1
        (kept if is_kept else left_out).append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


@pytest.fixture
def js(build, request):
    # Not pytest's own directory, which another user could not enter.
    directory = Path(tempfile.mkdtemp(prefix="jitscope-test-"))
    directory.chmod(0o777)
    # Between them, the two builds take every test through both of the general modes.
    unwind = request.config.getoption("unwind") or (
        "dwarf" if build.name == "sanitized" else "auto"
    )
    jitscope = Jitscope(build, directory, unwind)
    yield jitscope
    jitscope.clean_up()
    shutil.rmtree(directory, ignore_errors=True)  # a child of a killed process may still write


@pytest.fixture
def root_only():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture
def one_build():
    """For a test that would show nothing more in the sanitised build."""


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter:
        count = {name: len(reports) for name, reports in reporter.stats.items()}
        failed = count.get("failed", 0) + count.get("error", 0)
        skipped = f", {count['skipped']} skipped" if "skipped" in count else ""
        print(f"{count.get('passed', 0)} passed, {failed} failed{skipped}")


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    need("javac")
    directory = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "--release", "8", "-d", directory, *SOURCES], check=True)
    return directory


@pytest.fixture(params=[17, 25])
def java(request, js, classes):
    return java_in(js, classes, request.param)
