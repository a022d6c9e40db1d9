"""The versions of Node that jitscope reads from outside, and their test programs."""

import os
import shutil
from pathlib import Path

import pytest
from harness import TESTS
from runtimes import conda

# JITSCOPE_TEST_NODE names another than the one on the PATH.
NODE = os.environ.get("JITSCOPE_TEST_NODE") or shutil.which("node") or "node"
VERSIONS = [18, 20, 22, 24, 26]
every_version = pytest.mark.parametrize("version", VERSIONS)
oldest_and_newest = pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])

TIERS = ["ignition", "sparkplug", "maglev", "turbofan"]


def flags_for(version, tier):
    """Those that make it the highest tier. Only Node 24 and 26 use Maglev."""
    no_maglev = ["--no-maglev"] if version >= 24 else []
    return {
        "ignition": ["--no-opt", *no_maglev, "--no-sparkplug"],
        "sparkplug": ["--no-opt", *no_maglev, "--always-sparkplug"],
        "maglev": ["--no-turbofan"],
        "turbofan": no_maglev,
    }[tier]


def node_of(version):
    return conda("nodejs" if version == VERSIONS[-1] else f"nodejs-{version}", "bin/node")


def node_program(js, name):
    """They need each other, so all are copied."""
    if not (js.directory / "node").exists():
        shutil.copytree(TESTS / "programs/node", js.directory / "node")
    return js.directory / "node" / name


def copy_of_node(js, version):
    """Returns the program and its library, which a test may change."""
    home, copy = node_of(version).parents[1], js.directory / "copy"
    (copy / "bin").mkdir(parents=True)
    (copy / "lib").mkdir()
    for path in (home / "lib").glob("*.so*"):
        (copy / "lib" / path.name).symlink_to(path)
    (library,) = (copy / "lib").glob("libnode.so.*")
    library.unlink()
    shutil.copy(home / "lib" / library.name, library)
    return Path(shutil.copy(node_of(version), copy / "bin")), library


def lines_of(js, *options):
    return js.json("report", "--group-by", "line", *options)["groups"]


def share_on_line(js, function, file, line):
    """Of the samples that the function itself takes."""
    rows = [row for row in lines_of(js) if row["function"] == function]
    on_line = sum(row["self"] for row in rows if (row["file"], row["line"]) == (str(file), line))
    total = sum(row["self"] for row in rows)
    assert total > 200
    return on_line / total
