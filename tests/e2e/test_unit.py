"""Runs each C unit test as a test of its own, so that one count covers everything."""

import subprocess

import pytest
from conftest import builds


def pytest_generate_tests(metafunc):
    listing = [builds(metafunc.config)[0] / "tests/unit_tests", "--list"]
    names = subprocess.check_output(listing, text=True).split()
    assert names
    metafunc.parametrize("name", names)


def test_unit(build, name):
    result = subprocess.run([build / "tests/unit_tests", name], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    if f"SKIPPED ] {name}" in result.stdout:
        pytest.skip(result.stdout.split(f"] {name}\n")[1].splitlines()[0])
    assert f"OK ] {name}" in result.stdout
